"""The mapper turns words into the continuous representations that the GAN works in, and back."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captionlab.models.captionant.blocks import stack
from captionlab.models.captionant.config import CaptionAntConfig


def corrupt(tokens: Tensor, rate: float, size: int, uniform: Tensor) -> Tensor:
    """Mask (id `size`) 80% of a share `rate` of the tokens, and replace the other 20% at random.

    `uniform` has two numbers a token, on its last axis.
    """
    fate, word = uniform.unbind(-1)
    replaced = torch.where(fate < rate, (word * size).long().clamp(max=size - 1), tokens)
    return replaced.masked_fill(fate < 0.8 * rate, size)


def gaussian_kl(mean: Tensor, log_std: Tensor) -> Tensor:
    """KL(N(μ, σ²) ‖ N(0, 1)), summed over the last axis."""
    return (0.5 * (mean.square() + (2 * log_std).exp() - 1) - log_std).sum(-1)


class WordEmbedding(nn.Module):
    """Emb(x) + pos. The id after the vocabulary's last is a mask, and keeps only its position."""

    def __init__(self, vocabulary_size: int, length: int, width: int) -> None:
        super().__init__()
        # Small weights and a large factor, so that rare words move far enough in a short run.
        self.tokens = nn.Parameter(0.1 * torch.randn(vocabulary_size, width))
        self.positions = nn.Parameter(0.02 * torch.randn(length, width))

    def forward(self, tokens: Tensor) -> Tensor:
        size = len(self.tokens)
        words = F.embedding(tokens.clamp(max=size - 1), self.tokens) * (tokens < size)[..., None]
        return 10 * (words + self.positions)


class Mapper(nn.Module):
    """A masked language model with a Gaussian bottleneck at every word."""

    def __init__(self, config: CaptionAntConfig, vocabulary_size: int) -> None:
        super().__init__()
        self.config = config
        self.encoder = nn.Sequential(
            WordEmbedding(vocabulary_size, config.length, config.mapper_width),
            stack(config.mapper_blocks, config.mapper_width, config),
            nn.Linear(config.mapper_width, 2 * config.word_size),
        )
        self.head = nn.Linear(config.word_size, vocabulary_size)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """μ and log σ, (rows, L, R) each."""
        mean, log_std = self.encoder(tokens).float().chunk(2, -1)
        return mean, log_std

    def losses(self, tokens: Tensor, uniform: Tensor, normal: Tensor) -> dict[str, Tensor]:
        """L_A for (rows, L) tokens, given (rows, L, 2) uniform and (rows, L, R) normal numbers."""
        size = self.head.out_features
        mean, log_std = self(corrupt(tokens, self.config.mapper_corruption, size, uniform))
        logits = self.head(mean + log_std.exp() * normal).float()
        recovery = F.cross_entropy(logits.flatten(0, 1), tokens.flatten())
        kl = gaussian_kl(mean, log_std).mean()
        return {"loss": recovery + self.config.mapper_kl * kl, "recovery": recovery, "kl": kl}
