"""What a dataset holds and what is wrong with it, by file name, before any training."""

import os
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import PIL

from captionlab.data.cache import Cache
from captionlab.data.dataset import Dataset, Sample
from captionlab.data.digests import originals
from captionlab.data.photos import PhotoError, verify_photo
from captionlab.data.scan import could_be_photo
from captionlab.data.text import BY_CHARACTER, is_unspaced, spaced, whole_words
from captionlab.errors import UserError

SPLITS = {"train": "training", "val": "validation", "test": "test"}
# Each kind of problem: what it is called, and what training does about it.
KINDS = {
    "missing": ("Captions whose photo is missing", "left out"),
    "broken": ("Photos that cannot be read", "left out"),
    "uncaptioned": ("Photos without a caption", "left out"),
    "empty": ("Photos with an empty caption among others", "the empty one is left out"),
    "overlong": ("Photos with a caption over {length} words", "it is shortened for training"),
}
CODE_PAGE = (
    "The photos' names and the names in the captions are spelt differently. A zip made on Windows "
    "stores names in a local code page, which garbles them: zip again with UTF-8 names (in 7-Zip, "
    "cu=on). If it is the table that is garbled, name its encoding with --encoding."
)


class Problem(NamedTuple):
    """One of `KINDS`, found in one file."""

    kind: str
    file: str
    detail: str = ""


@dataclass(frozen=True)
class Report:
    """`usable` is `dataset` without the photos and captions that `problems` leave out."""

    dataset: Dataset
    usable: Dataset
    problems: list[Problem]
    length: int
    warnings: tuple[str, ...] = ()  # about the dataset as a whole

    @property
    def trainable(self) -> bool:
        return bool(self.usable.train and self.usable.val)

    def counts(self) -> dict[str, dict[str, int]]:
        """For each split: the photos found, and the usable photos and captions."""
        return {
            split: {
                "found": len(getattr(self.dataset, split)),
                "photos": len(getattr(self.usable, split)),
                "captions": sum(len(sample.captions) for sample in getattr(self.usable, split)),
            }
            for split in SPLITS
        }

    def text(self, most: int | None = 10) -> str:
        """The report for people, naming at most `most` files for each kind of problem."""
        framing = "already cropped" if self.dataset.cropped else "whole"
        lines = [f"{self.dataset.root}: {self.dataset.layout} layout, photos {framing}"]
        for split, count in self.counts().items():
            if count["found"]:
                lost = count["found"] - count["photos"]
                lines.append(
                    f"  {SPLITS[split]:<11}{count['photos']:>8,} photos{count['captions']:>10,} "
                    + (f"captions  ({lost:,} left out)" if lost else "captions")
                )
        lines += self.dataset.notes
        by_kind = defaultdict(list)
        for problem in self.problems:
            by_kind[problem.kind].append(problem)
        for kind, (title, outcome) in KINDS.items():
            if found := by_kind[kind]:
                lines.append(f"{title.format(length=self.length)}: {len(found):,} ({outcome})")
                lines += [f"  {p.file}{p.detail and ': '}{p.detail}" for p in found[:most]]
                if most is not None and len(found) > most:
                    lines.append(f"  and {len(found) - most:,} more (`captionlab check --all`)")
        lines += [f"Warning: {warning}" for warning in self.warnings]
        sound = self.trainable and not self.problems and not self.warnings
        text = "\n".join([*lines, "No problems found."] if sound else lines)
        return text.encode("utf-8", "replace").decode()  # File names need not be valid Unicode.

    def require_trainable(self) -> None:
        """Refuse a dataset with nothing to train or to validate on."""
        for split in ("train", "val"):
            if not getattr(self.usable, split):
                raise UserError(
                    f"{self.dataset.root} has no usable {SPLITS[split]} photo. Training needs at "
                    "least two readable photos with captions; `captionlab check` says more."
                )


def check_dataset(dataset: Dataset, length: int) -> Report:
    """Decode every photo that is new since the last check, and count every caption's words.

    `length` is the most words that the model writes; 0 sets no limit.
    """
    problems: list[Problem] = []
    kept: dict[str, list[Sample]] = {split: [] for split in SPLITS}
    by_character = is_unspaced(text for s in dataset.by_id().values() for text in s.captions)
    for split, usable in kept.items():
        samples = getattr(dataset, split)
        for sample, readable in zip(samples, _readable(samples), strict=True):
            counts = [_count_words(spaced(c) if by_character else c) for c in sample.captions]
            found = [] if readable else _photo_problems(sample.path)
            found = found or _caption_problems(counts, length)
            if found:
                name = Path(os.path.relpath(sample.path, dataset.root)).as_posix()
                problems += [Problem(kind, name, detail) for kind, detail in found]
            if all(kind in ("empty", "overlong") for kind, _ in found):
                filled = tuple(text for text, n in zip(sample.captions, counts, strict=True) if n)
                usable.append(sample if all(counts) else replace(sample, captions=filled))
    if by_character:
        dataset = replace(dataset, notes=(*dataset.notes, BY_CHARACTER))
    usable_part = replace(dataset, train=kept["train"], val=kept["val"], test=kept["test"])
    foreign = {problem.kind for problem in problems if not problem.file.isascii()}
    warnings = (CODE_PAGE,) if {"missing", "uncaptioned"} <= foreign else ()
    return Report(dataset, usable_part, problems, length, (*warnings, *_leaks(usable_part)))


def _leaks(dataset: Dataset) -> list[str]:
    """A warning for each split that holds copies of training photos, as named splits can."""
    outcomes = {"val": "They take no part in a verdict.", "test": "They flatter a model's scores."}
    if not (dataset.val or dataset.test):
        return []
    copies = originals([*dataset.train, *dataset.val, *dataset.test])
    trained_on, warnings = {sample.id for sample in dataset.train}, []
    for split, outcome in outcomes.items():
        if found := [s.id for s in getattr(dataset, split) if copies.get(s.id) in trained_on]:
            warnings.append(
                f"{SPLITS[split].capitalize()} photos that are copies of training photos: "
                f"{len(found):,}, as {found[0]} is of {copies[found[0]]}. {outcome}"
            )
    return warnings


def _count_words(caption: str) -> int:
    """As the vocabulary counts them, commas too; but commas alone are no caption."""
    found = whole_words(caption)
    return 0 if all(word == "," for word in found) else len(found)


def _caption_problems(counts: list[int], length: int) -> list[tuple[str, str]]:
    if not any(counts):
        return [("uncaptioned", "")]
    found = [] if all(counts) else [("empty", "")]
    if 0 < length < max(counts):
        found.append(("overlong", f"{max(counts)} words"))
    return found


def _photo_problems(path: Path) -> list[tuple[str, str]]:
    # Path.exists would raise for a name that is too long.
    if not could_be_photo(path) or not os.path.exists(path):  # noqa: PTH110
        return [("missing", "")]
    try:
        verify_photo(path)
    except PhotoError as error:
        return [("broken", str(error).removeprefix(f"{path.name} ").removeprefix("is "))]
    return []


def _readable(samples: Sequence[Sample]) -> list[bool]:
    """Remembered by path, size and time. The caller looks again at those that failed."""
    dtype = np.dtype([("readable", "?")])
    # Decoders release the interpreter's lock. Few threads: a decoded photo can take 800 MB.
    with ThreadPoolExecutor(min(4, os.cpu_count() or 1)) as pool:

        def verdicts(batch: Sequence[Sample]) -> np.ndarray:
            faults = pool.map(_photo_problems, [sample.path for sample in batch])
            return np.array([(not fault,) for fault in faults], dtype)

        cache = Cache("check", f"pillow {PIL.__version__}", dtype)
        return list(cache.get(samples, verdicts, batch_size=500)[:]["readable"].tolist())
