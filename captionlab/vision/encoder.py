"""Photo → the subject's framing → tokenizer → code map."""

import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from captionlab.data.cache import Cache, Records
from captionlab.data.dataset import Sample
from captionlab.data.photos import Box, PhotoSource, crop, load_photo
from captionlab.faults import are_ids, guarded
from captionlab.subject import Subject, subject_named
from captionlab.vision.tokenizer import Tokenizer


@dataclass(frozen=True, eq=False)
class Encoded:
    """All that a captioner knows of a photo, and what the app draws beside it."""

    codes: Tensor  # (grid²,) int64, row by row
    key: int  # a checksum of the pixels: with the seed, it fixes this photo's random draws
    photo: Image.Image | None = None  # the whole upright photo; absent for cached dataset photos
    box: Box = Box()  # the part of it that the codes describe
    notice: str = ""  # set when the photo seems not to be of the model's subject

    @property
    def grid(self) -> int:
        return round(len(self.codes) ** 0.5)


@dataclass(frozen=True)
class Encoder:
    """A tokenizer, behind a subject's framing."""

    tokenizer: Tokenizer
    subject: Subject = subject_named("")

    @property
    def key(self) -> tuple[str, str]:
        """Two encoders with one key encode alike."""
        return self.tokenizer.fingerprint, self.subject.name

    def encode(self, source: PhotoSource, cropped: bool = False, belongs: bool = False) -> Encoded:
        """Encode one photo. A `cropped` one is not framed again.

        One that is known to belong to the subject is not checked for a notice.
        """
        photo = load_photo(source)
        box = Box() if cropped else self._frame(photo)
        codes = self._codes(self.tokenizer.encode, [crop(photo, box)])[0]
        notice = "" if belongs else self.subject.notice(photo, box)
        return Encoded(codes, _checksum(photo), photo, self.tokenizer.framed(photo, box), notice)

    def records(self, samples: Sequence[Sample], cropped: bool) -> Records:
        """The `codes` and `key` of dataset photos, computed once and kept on disk.

        A photo is cut to its own box if it has one, and otherwise framed unless `cropped`.
        """
        framing = "" if cropped else self.subject.framing
        dtype = np.dtype([("codes", "u2", (self.tokenizer.grid**2,)), ("key", "u4")])

        def compute(batch: Sequence[Sample]) -> np.ndarray:
            records = np.empty(len(batch), dtype)
            boxed = []
            for record, sample in zip(records, batch, strict=True):
                photo = load_photo(sample.path)
                record["key"] = _checksum(photo)
                needs_box = framing and sample.box is None
                boxed.append(replace(sample, box=self._frame(photo)) if needs_box else sample)
            records["codes"] = self._codes(self.tokenizer.encode_samples, boxed).numpy()
            return records

        producer = f"{self.tokenizer.fingerprint}|{framing or None}"
        return Cache("codes", producer, dtype).get(samples, compute)

    def encode_samples(self, samples: Sequence[Sample], cropped: bool) -> list[Encoded]:
        """`records`, ready for a captioner."""
        return [
            Encoded(torch.from_numpy(record["codes"].astype(np.int64)), int(record["key"]))
            for record in self.records(samples, cropped)[:]
        ]

    def _frame(self, photo: Image.Image) -> Box:
        box: Box = guarded(f"subject {self.subject.name}", self.subject.frame, _check_box)(photo)
        return box

    def _codes(self, encode: Callable[[Any], Tensor], photos: Sequence[Any]) -> Tensor:
        who = f"tokenizer {type(self.tokenizer).__name__}"
        codes: Tensor = guarded(who, encode, self._check_codes)(photos)
        return codes

    def _check_codes(self, codes: Any, photos: Sequence[Any]) -> str | None:
        shape, size = (len(photos), self.tokenizer.grid**2), len(self.tokenizer.vectors)
        wanted = f"codes of the shape {shape}, each below {size}"
        return None if are_ids(codes, shape, size) else wanted


def _check_box(box: Any, photo: Image.Image) -> str | None:
    is_box = isinstance(box, Box) and box.left <= box.right and box.top <= box.bottom
    return None if is_box else "a Box from frame"


def _checksum(photo: Image.Image) -> int:
    return zlib.crc32(photo.tobytes())
