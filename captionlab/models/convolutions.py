"""Mixes neighbouring codes, for a tokenizer whose codes each know only a few pixels."""

from collections.abc import Sequence
from itertools import pairwise

import torch.nn.functional as F
from torch import Tensor, nn


class Convolutions(nn.Module):
    """Each level joins squares of 2×2 places, and level n then has n residual layers.

    One code of pixels can say "yellow". It takes many to say "a yellow belly".
    """

    def __init__(self, channels: Sequence[int], grid: int, outputs: int) -> None:
        """`channels` are those of the codes, and then of each level."""
        super().__init__()
        self.grid, self.stride = grid, 2 ** (len(channels) - 1)
        self.layers = nn.Sequential()
        for level, (before, after) in enumerate(pairwise(channels), 1):
            self.layers.append(nn.Conv2d(before, after, 2, stride=2))
            self.layers.extend(Residual(after) for _ in range(level))
        self.norm = nn.LayerNorm(channels[-1])
        self.out = nn.Linear(channels[-1], outputs)

    def forward(self, vectors: Tensor) -> Tensor:
        """(B, grid², channels[0]) → (B, (grid / stride)², outputs)."""
        square = self.layers(vectors.mT.unflatten(-1, (self.grid, self.grid)))
        mixed: Tensor = self.out(F.gelu(self.norm(square.flatten(2).mT)))
        return mixed

    def spread(self, weights: Tensor) -> Tensor:
        """Share the (..., places) weights of the last level among the codes under each place."""
        square = weights.unflatten(-1, (self.grid // self.stride, -1)) / self.stride**2
        wider = square.repeat_interleave(self.stride, -1)
        return wider.repeat_interleave(self.stride, -2).flatten(-2)


class Residual(nn.Module):
    """A 3×3 convolution that is added to its (B, C, H, W) input."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(channels)
        self.convolve = nn.Conv2d(channels, channels, 3, padding=1)

    def forward(self, x: Tensor) -> Tensor:
        added: Tensor = self.convolve(F.gelu(self.norm(x.movedim(1, -1))).movedim(-1, 1))
        return x + added
