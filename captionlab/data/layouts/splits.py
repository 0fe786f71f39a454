"""Gathers photos and captions into splits, and makes the splits that a dataset does not give."""

import hashlib
import re
import unicodedata
from collections.abc import Iterable, Sequence
from pathlib import Path

from captionlab.data.dataset import Dataset, Sample
from captionlab.data.layouts.index import PhotoIndex
from captionlab.data.text import without_debris
from captionlab.errors import UserError

SHARE, MOST = 10, 5000  # a made split holds one photo in ten, and no more than Karpathy's do
MADE = "The dataset names no {} photos, so they were drawn by a hash of their names."
NAMES = {
    "train": ("train", "training", "trainval", "restval"),
    "val": ("val", "valid", "validation", "dev", "eval"),
    "test": ("test", "testing"),
}


def split_named(*names: str) -> str:
    """The first split that one of `names` mentions, as in `captions_val2017`; else ""."""
    for name in names:
        for word in re.findall("[a-z]+", name.lower()):
            for split, spellings in NAMES.items():
                if word in spellings:
                    return split
    return ""


class Collector:
    """Joins the captions that a layout gives for each photo, in the order of first mention."""

    def __init__(self, index: PhotoIndex) -> None:
        self.index = index
        self._captions: dict[Path, list[str]] = {}
        self._splits: dict[Path, str] = {}
        self.ids: dict[str, str] = {}  # as in `Dataset`
        self.counted = False
        self.tables: list[Path] = []

    def add(self, photo: Path, captions: Iterable[str], split: str = "") -> None:
        """`split` is the stated one, if any."""
        cleaned = (" ".join(without_debris(text).split()) for text in captions)
        self._captions.setdefault(photo, []).extend(cleaned)
        if split and self._splits.setdefault(photo, split) != split:
            raise UserError(
                f"{self.index.name(photo)} is in both the {self._splits[photo]} and the {split} "
                "split. Keep all the captions of a photo in one."
            )

    def holds(self, photo: Path) -> bool:
        return photo in self._captions

    def add_uncaptioned(self) -> None:
        """Take in the folder's other photos, so that the check reports them."""
        for photo in self.index.photos:
            self._captions.setdefault(photo, [])

    def dataset(self, layout: str) -> Dataset:
        """A photo with no stated split takes that of its folder, such as `val/` or `val2017/`."""
        splits: dict[str, list[Sample]] = {"train": [], "val": [], "test": [], "": []}
        for photo, captions in self._captions.items():
            name = self.index.name(photo)
            split = self._splits.get(photo) or _folder_split(name)
            splits[split].append(Sample(name, photo, tuple(captions)))
        train, val, test = splits["train"] + splits[""], splits["val"], splits["test"]
        notes: tuple[str, ...] = ()
        if not _any_captioned(train):
            train, val = train + val, []  # Only COCO's val2017, say.
        if not any(map(_any_captioned, (splits["train"], val, test))):
            train, made, drawn = hold_out(train, test=True)
            val, test, notes = val + made, test + drawn, (MADE.format("validation and test"),)
        elif not _any_captioned(val):
            train, made, _ = hold_out(train, test=False)
            val, notes = val + made, (MADE.format("validation"),)
        sources = (self.ids, self.counted, tuple(self.tables))
        return Dataset(self.index.root, layout, train, val, test, False, notes, *sources)


def hold_out(
    samples: Sequence[Sample], test: bool
) -> tuple[list[Sample], list[Sample], list[Sample]]:
    """Training, validation and test photos: the last two have the lowest and highest name hashes.

    The choice ignores the order of rows and the folder's place, and new photos barely move it.
    """
    ranked = sorted((s.id for s in samples if any(s.captions) and _exists(s.path)), key=_hash)
    count = min(max(len(ranked) // SHARE, 1), MOST)
    to_val = set(ranked[:count]) if len(ranked) > 1 else set()
    to_test = set(ranked[-count:]) if test and len(ranked) > 2 else set()
    return (
        [s for s in samples if s.id not in to_val and s.id not in to_test],
        [s for s in samples if s.id in to_val],
        [s for s in samples if s.id in to_test],
    )


def _any_captioned(samples: Sequence[Sample]) -> bool:
    return any(any(sample.captions) for sample in samples)


def _exists(path: Path) -> bool:
    try:
        return path.is_file()
    except OSError:  # a name too long for this file system
        return False


def _folder_split(name: str) -> str:
    for folder in name.split("/")[:-1]:
        # The whole name must match: `steam_train/` is a subject.
        if re.fullmatch("[A-Za-z]+[0-9]*", folder) and (split := split_named(folder)):
            return split
    return ""


def _hash(name: str) -> bytes:
    text = unicodedata.normalize("NFC", name)
    return hashlib.sha256(text.encode("utf-8", "surrogateescape")).digest()
