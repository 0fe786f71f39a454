"""Where a code occurs in a dataset's training photos, and the words that go with it."""

import math
import random
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from PIL import Image, ImageDraw

from captionlab.data.dataset import Dataset, Sample, spread
from captionlab.data.photos import load_photo
from captionlab.data.pictures import to_url
from captionlab.data.text import words
from captionlab.errors import UserError
from captionlab.ui.background import Job
from captionlab.ui.gate import Gate
from captionlab.vision.encoder import Encoder

PHOTOS, PATCHES, WORDS = 1000, 8, 6
PATCH_SIDE, CONTEXT = 96, 5  # a patch is shown amid 5×5 cells


@dataclass(frozen=True)
class IndexedPhoto:
    """One indexed photo."""

    sample: Sample  # with the box that its codes describe
    codes: np.ndarray
    shares: dict[str, float]  # of its captions that use each word


class Index:
    """Filled by a background job, and usable while it fills."""

    def __init__(self, dataset: Dataset, encoder: Encoder, gate: Gate) -> None:
        self.entries: list[IndexedPhoto] = []
        self.totals: Counter[str] = Counter()
        samples = [sample for sample in spread(dataset.train, PHOTOS) if sample.captions]
        # A fixed shuffle makes any part of the index a fair sample of the dataset.
        random.Random(0).shuffle(samples)
        add = partial(self._add, encoder, dataset.cropped)
        self.job = Job(gate, lambda job: job.map("Indexing codes", add, samples, size=1))

    def _add(self, encoder: Encoder, cropped: bool, samples: Sequence[Sample]) -> None:
        for sample in samples:
            with suppress(UserError, OSError):  # `captionlab check` reports damaged photos.
                self.entries.append(entry := _entry(sample, encoder, cropped))
                self.totals.update(entry.shares)

    def describe(self, code: int) -> dict[str, Any]:
        found = [entry for entry in self.entries if (entry.codes == code).any()]
        return {
            "searched": len(self.entries),
            "finished": not self.job.running,
            "found": len(found),
            "patches": [_patch(entry, code) for entry in found[:PATCHES]],
            "words": telling_words(found, self.totals, len(self.entries)),
        }


def telling_words(
    found: list[IndexedPhoto], totals: Counter[str], photos: int
) -> list[dict[str, Any]]:
    """Words that captions of these photos use more than captions do overall, by p·log(p/q)."""
    sums: Counter[str] = Counter()
    support: Counter[str] = Counter()
    for entry in found:
        sums.update(entry.shares)
        support.update(entry.shares.keys())
    rows = [
        (word, total / len(found), totals[word] / photos)
        for word, total in sums.items()
        if word != "," and support[word] >= min(len(found), 3)
    ]
    rows.sort(key=lambda row: -row[1] * math.log(row[1] / row[2]))
    return [{"word": w, "here": p, "overall": q} for w, p, q in rows[:WORDS] if p > 1.1 * q]


def _entry(sample: Sample, encoder: Encoder, cropped: bool) -> IndexedPhoto:
    if encoder.subject.framing and not cropped and sample.box is None:
        sample = replace(sample, box=encoder.subject.frame(load_photo(sample.path)))
    codes = encoder.records([sample], cropped)[:]["codes"][0].copy()
    counts = Counter(word for caption in sample.captions for word in set(words(caption)))
    return IndexedPhoto(
        sample, codes, {word: n / len(sample.captions) for word, n in counts.items()}
    )


def _patch(entry: IndexedPhoto, code: int) -> dict[str, str]:
    grid = math.isqrt(len(entry.codes))
    row, column = divmod(int(np.flatnonzero(entry.codes == code)[0]), grid)
    span = min(CONTEXT, grid)
    left, top = (min(max(index - span // 2, 0), grid - span) for index in (column, row))
    photo = entry.sample.load()
    width, height = photo.size
    window = (left * width, top * height, (left + span) * width, (top + span) * height)
    x0, y0, x1, y1 = (edge / grid for edge in window)
    patch = photo.resize((PATCH_SIDE, PATCH_SIDE), Image.Resampling.BICUBIC, (x0, y0, x1, y1))
    cell = PATCH_SIDE / span
    x, y = (column - left) * cell, (row - top) * cell
    ImageDraw.Draw(patch).rectangle((x, y, x + cell, y + cell), outline="#ffc933", width=2)
    return {"image": to_url(patch, PATCH_SIDE), "name": entry.sample.id}
