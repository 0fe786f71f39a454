"""What every dataset layout is read into."""

import os
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import zip_longest
from pathlib import Path

from PIL import Image

from captionlab.data.photos import Box, crop, load_photo


@dataclass(frozen=True, slots=True)
class Sample:
    """One photo with its reference captions."""

    id: str
    path: Path
    captions: tuple[str, ...]
    group: str = ""  # its class, where the layout has one
    box: Box | None = None

    def has_file(self) -> bool:
        # Path.is_file would raise for a name that is too long.
        return os.path.isfile(self.path)  # noqa: PTH113

    def load(self) -> Image.Image:
        """The photo, cut to its box if it has one."""
        photo = load_photo(self.path)
        return crop(photo, self.box) if self.box else photo


@dataclass(frozen=True)
class Dataset:
    """Three disjoint splits. `cropped` says that the photos need no framing."""

    root: Path
    layout: str
    train: Sequence[Sample]
    val: Sequence[Sample]
    test: Sequence[Sample]
    cropped: bool
    notes: tuple[str, ...] = ()  # what the reader decided or left out; the check prints them
    ids: Mapping[str, str] = field(default_factory=dict)  # the files' own ids, to `Sample.id`
    counted: bool = False  # whether those ids only count the rows
    tables: Mapping[Path, Sequence[str]] = field(default_factory=dict)  # their captions' columns
    subject: str = ""  # the name of its subject, where the layout tells
    # Where splits were drawn around copies: the three as names alone give them, for `migrations`.
    splits_by_name: tuple[Sequence[Sample], ...] | None = None

    def by_id(self) -> dict[str, Sample]:
        """The photos of all three splits."""
        return {sample.id: sample for sample in (*self.train, *self.val, *self.test)}


def spread(samples: Sequence[Sample], limit: int | None) -> list[Sample]:
    """A fixed sample of `limit` photos, taken from every group in turn, in dataset order."""
    if limit is None or limit >= len(samples):
        return list(samples)
    groups: dict[str, list[int]] = defaultdict(list)
    for index, sample in enumerate(samples):
        groups[sample.group].append(index)
    if len(groups) == 1:
        return [samples[i * len(samples) // limit] for i in range(limit)]
    turns = [index for turn in zip_longest(*groups.values()) for index in turn if index is not None]
    return [samples[index] for index in sorted(turns[:limit])]
