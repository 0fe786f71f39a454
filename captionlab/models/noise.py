"""Random numbers with one stream a row, so that a row never depends on its batch."""

from collections.abc import Iterable, Sequence
from copy import copy

import numpy as np
import torch
from torch import Tensor


class Noise:
    """Row `i` of every draw comes from `seeds[i]` alone, and is the same on every device."""

    def __init__(self, seeds: Iterable[Sequence[int]], device: torch.device | str = "cpu") -> None:
        self.streams = [np.random.default_rng(list(seed)) for seed in seeds]
        self.device = device

    def uniform(self, *shape: int) -> Tensor:
        """(rows, *shape) in [0, 1)."""
        return self._stack([stream.random(shape, np.float32) for stream in self.streams])

    def normal(self, *shape: int) -> Tensor:
        """(rows, *shape) from N(0, 1)."""
        return self._stack([stream.standard_normal(shape, np.float32) for stream in self.streams])

    def spawned(self) -> "Noise":
        """New streams for the same rows. They do not depend on how much has been drawn here."""
        other = copy(self)
        other.streams = [stream.spawn(1)[0] for stream in self.streams]
        return other

    def _stack(self, rows: list[np.ndarray]) -> Tensor:
        return torch.from_numpy(np.stack(rows)).to(self.device)
