"""Two optional ways to give the noise a meaning before the GAN starts. Neither is on the slides.

A new generator all but ignores its noise, and a short adversarial run then hops from one sentence
to the next. So it first learns which noise stands for which sentence: as the decoder of a
conditional VAE, with `NoiseEncoder`, or from `Wordings`.
"""

import math

import torch
from torch import Tensor, nn

from captionlab.models.captionant.config import CaptionAntConfig
from captionlab.models.captionant.mapper import gaussian_kl
from captionlab.models.captionant.pulls import KnownPhrases


class NoiseEncoder(nn.Module):
    """q(z | caption, image)."""

    def __init__(self, config: CaptionAntConfig) -> None:
        super().__init__()
        inputs = config.length * config.word_size + config.views * config.view_size
        self.layers = nn.Sequential(
            nn.Linear(inputs, 2 * config.width),
            nn.GELU(),
            nn.Linear(2 * config.width, 2 * config.views * config.noise_size),
        )

    def forward(self, words: Tensor, features: Tensor, normal: Tensor) -> tuple[Tensor, Tensor]:
        """z, shaped as `normal` (rows, views, Z), and its mean KL divergence from the prior."""
        joined = torch.cat([words.flatten(1), features.flatten(1)], 1)
        mean, log_std = self.layers(joined).float().chunk(2, -1)
        z = mean + log_std.exp() * normal.flatten(1)
        return z.view_as(normal), gaussian_kl(mean, log_std).mean()


class Wordings(nn.Module):
    """The noise picks one of a few dozen sentence shapes.

    Continuous noise has borders between one sentence and the next, and noise that falls on a border
    mixes the two. Rounded to a few fixed vectors, it has no borders. In the warm start, each vector
    learns the shape of one training caption, its anchor, filled with phrases of the photo in hand.
    The most ordinary come first, so truncation keeps to ordinary sentences, as it should.
    """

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
