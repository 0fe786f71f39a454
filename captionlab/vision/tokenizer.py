"""What every image tokenizer offers, and the table of them."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, Self

import torch
from PIL import Image
from torch import Tensor

from captionlab.data.dataset import Sample
from captionlab.data.photos import Box
from captionlab.data.store import CONFIG, find_checkpoint, read_config
from captionlab.errors import UserError
from captionlab.tables import TOKENIZERS


class Tokenizer(ABC):
    """Turns a photo into `grid`×`grid` codes, row by row, each below `len(vectors)`."""

    grid: int
    vectors: Tensor  # (K, D) on the CPU: the codebook
    fingerprint: str  # changes whenever the codes would

    @classmethod
    @abstractmethod
    def load(cls, folder: Path, config: Mapping[str, Any]) -> Self:
        """The inverse of `save`."""

    @abstractmethod
    def save(self, folder: Path) -> None:
        """Write a checkpoint folder whose config's `kind` is its name in `TOKENIZERS`."""

    @abstractmethod
    def encode(self, photos: Sequence[Image.Image]) -> Tensor:
        """(B, grid²) int64 codes on the CPU."""

    @abstractmethod
    def decode(self, codes: Tensor) -> Image.Image:
        """The square picture that one photo's (grid²,) codes keep."""

    def framed(self, photo: Image.Image, box: Box) -> Box:
        """The part of `box` that the codes of its crop describe."""
        return box

    def encode_samples(self, samples: Sequence[Sample]) -> Tensor:
        """`encode` for dataset photos, which a tokenizer may already have features of."""
        return self.encode([sample.load() for sample in samples])


def load_tokenizer(name: str | Path = "tokenizer") -> Tokenizer:
    """Load the shipped tokenizer, or a tokenizer's checkpoint or run folder."""
    folder = find_checkpoint(name, TOKENIZERS).resolve()
    return _load(folder, (folder / CONFIG).stat().st_mtime_ns)


@lru_cache(maxsize=4)
def _load(folder: Path, modified: int) -> Tokenizer:
    config = read_config(folder)
    if config.get("kind") not in TOKENIZERS:
        raise UserError(f"{folder} holds a {config.get('kind')} model, not a tokenizer.")
    # Whether it is cached must not change a seeded run.
    with torch.random.fork_rng(devices=[]):
        return TOKENIZERS.subclass(config["kind"], Tokenizer).load(folder, config)
