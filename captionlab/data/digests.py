"""A photo is known by the bytes of its file, whatever it is called and wherever it lies."""

import hashlib
import os
from collections import Counter
from collections.abc import Sequence

import numpy as np

from captionlab.data.cache import Cache
from captionlab.data.dataset import Sample

_RECORD = np.dtype([("sha256", "V32")])


def contents_digest(samples: Sequence[Sample], cropped: bool) -> str:
    """A short name for all that a model is shown: these photos, in this order, and their framing.

    Whatever is stored and later resumed keeps it, so that it is never continued on other photos.
    """
    digest = hashlib.sha256(bytes([cropped]))
    for sample, content in zip(samples, _contents(samples), strict=True):
        digest.update(content + ascii(sample.box and tuple(sample.box)).encode())
    return digest.hexdigest()[:16]


def originals(samples: Sequence[Sample]) -> dict[str, str]:
    """For the id of each photo that repeats an earlier one of `samples`, the id of the first."""
    present = [s for s in samples if s.has_file() and os.access(s.path, os.R_OK)]
    sizes = [sample.path.stat().st_size for sample in present]
    counts = Counter(sizes)
    # A file whose size no other has is no copy, and need not be read.
    alike = [sample for sample, size in zip(present, sizes, strict=True) if counts[size] > 1]
    first: dict[bytes, str] = {}
    found = {}
    for sample, content in zip(alike, _contents(alike), strict=True):
        if first.setdefault(content, sample.id) != sample.id:
            found[sample.id] = first[content]
    return found


def _contents(samples: Sequence[Sample]) -> list[bytes]:
    def read(batch: Sequence[Sample]) -> np.ndarray:
        records = np.empty(len(batch), _RECORD)
        for row, sample in enumerate(batch):
            with sample.path.open("rb") as file:
                records[row] = (hashlib.file_digest(file, "sha256").digest(),)
        return records

    records = Cache("digests", "sha256", _RECORD).get(samples, read, batch_size=500)
    return list(records[:]["sha256"].tolist())
