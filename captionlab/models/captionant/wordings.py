"""Optional, and not on the slides: the noise picks one of a few dozen sentence shapes.

Continuous noise has borders between one sentence and the next, and noise that falls on a border
mixes the two. Rounded to a few fixed vectors, it has no borders. In the warm start, each vector
learns the shape of one training caption, its anchor, filled with the phrases of the photo in hand.
"""

import math

import torch
from torch import Tensor, nn

from captionlab.models.captionant.config import CaptionAntConfig
from captionlab.models.captionant.pulls import KnownPhrases


class Wordings(nn.Module):
    """The most ordinary come first, so truncation keeps to ordinary sentences, as it should."""

    vectors: Tensor

    def __init__(self, config: CaptionAntConfig) -> None:
        super().__init__()
        shape = (config.wordings, config.views, config.noise_size)
        self.register_buffer("vectors", torch.randn(shape))

    def choose(self, z: Tensor) -> Tensor:
        """(rows,): the wording of (rows, views, Z) noise. Under N(0, 1), all are as likely."""
        count = len(self.vectors)
        return (count * torch.erf(z[:, 0, 0].abs() / math.sqrt(2))).long().clamp(max=count - 1)

    def forward(self, z: Tensor) -> Tensor:
        return self.vectors[self.choose(z)]

    def anchors(self, targets: Tensor, known: KnownPhrases) -> Tensor:
        """(wordings, L): evenly spaced rows of the (rows, L) targets, the most ordinary first."""
        rows = torch.linspace(0, len(targets) - 1, len(self.vectors)).long()
        return targets[rows][known.rarest(targets[rows]).argsort(descending=True, stable=True)]
