"""Puts photos into splits, and makes the splits that a dataset does not give."""

import hashlib
import re
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from captionlab.data.dataset import Dataset, Sample
from captionlab.data.digests import originals
from captionlab.data.layouts.index import PhotoIndex
from captionlab.data.names import SPLIT_NAMES

SHARE, MOST = 10, 5000  # a made split holds one photo in ten, and no more than Karpathy's do
MADE = "The dataset names no {} photos, so they were drawn by a hash of their names."
COPIES = "Photos that are copies of others: {:,} (kept in one split), as {} is of {}"


def split_named(*names: str) -> str:
    """The first split that one of `names` mentions, as in `captions_val2017`; else ""."""
    mentioned = re.findall("[a-z]+", " ".join(names).lower())
    return next((SPLIT_NAMES[word] for word in mentioned if word in SPLIT_NAMES), "")


def split_up(
    index: PhotoIndex, captions: Mapping[Path, Sequence[str]], stated: Mapping[Path, str]
) -> Dataset:
    """A photo with no `stated` split takes that of its folder, such as `val/` or `val2017/`."""
    splits: dict[str, list[Sample]] = {"train": [], "val": [], "test": [], "": []}
    for photo, texts in captions.items():
        name = index.name(photo)
        splits[stated.get(photo) or folder_split(name)].append(Sample(name, photo, tuple(texts)))
    train, val, test = splits["train"] + splits[""], splits["val"], splits["test"]
    if not _any_captioned(train):
        train, val = train + val, []  # Only COCO's val2017, say.
    dataset = Dataset(index.root, "", train, val, test, cropped=False)
    if _any_captioned(val):
        return dataset
    return hold_out(dataset, test=not _any_captioned(splits["train"] + test))


def hold_out(dataset: Dataset, test: bool) -> Dataset:
    """Move some training photos to validation, and as many to the test split if asked.

    They are those with the lowest and highest name hashes, so the choice ignores the order of rows
    and the folder's place, and new photos barely move it. A copy follows the first of its names.
    """
    usable = [s for s in dataset.train if any(s.captions) and s.has_file()]
    names = [sample.id for sample in usable]
    copies = originals(sorted(usable, key=lambda sample: sample.id))
    notes = [MADE.format("validation and test" if test else "validation")]
    if copies:
        notes.append(COPIES.format(len(copies), *min(copies.items())))
        dataset = replace(dataset, splits_by_name=_drawn(dataset, names, {}, test))
    train, val, tested = _drawn(dataset, names, copies, test)
    return replace(dataset, train=train, val=val, test=tested, notes=(*dataset.notes, *notes))


def _drawn(
    dataset: Dataset, names: Sequence[str], copies: Mapping[str, str], test: bool
) -> tuple[list[Sample], ...]:
    ranked = sorted((name for name in names if name not in copies), key=_hash)
    count = min(max(len(ranked) // SHARE, 1), MOST)
    train, val, tested = list[Sample](), list(dataset.val), list(dataset.test)
    homes = dict.fromkeys(ranked[:count] if len(ranked) > 1 else (), val)
    homes |= dict.fromkeys(ranked[-count:] if test and len(ranked) > 2 else (), tested)
    for sample in dataset.train:
        homes.get(copies.get(sample.id, sample.id), train).append(sample)
    return train, val, tested


def _any_captioned(samples: Sequence[Sample]) -> bool:
    return any(any(sample.captions) for sample in samples)


def folder_split(name: str) -> str:
    """The split that a folder in a photo's name stands for. `steam_train/` stands for none."""
    for folder in name.split("/")[:-1]:
        if re.fullmatch("[A-Za-z]+[0-9]*", folder) and (split := split_named(folder)):
            return split
    return ""


def _hash(name: str) -> bytes:
    text = unicodedata.normalize("NFC", name)
    return hashlib.sha256(text.encode("utf-8", "surrogateescape")).digest()
