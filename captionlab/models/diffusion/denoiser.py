"""The transformer that predicts the clean caption: p(x_0 | x_t, y)."""

import math
from typing import Self

import torch
from pydantic import Field, model_validator
from torch import Tensor, nn

from captionlab.models.code_reader import Condition, build_reader, dropper
from captionlab.models.diffusion.schedules import ScheduleName
from captionlab.models.layers import TextTransformer, TransformerConfig
from captionlab.models.network import Batch
from captionlab.models.noise import Noise


class DiffusionConfig(TransformerConfig):
    """The `[model]` table of a diffusion recipe."""

    timesteps: int = Field(100, ge=1)  # T in training; sampling may take any number
    schedule: ScheduleName = "linear"
    final_mask: float = Field(0.9, gt=0, le=1)
    final_replace: float = Field(0.1, ge=0, lt=1)
    loss: str = "thesis"  # an entry of `LOSSES`, which only training looks up
    stutter: float = Field(0.0, ge=0, le=1)  # the share of noisy captions that repeat themselves
    cross_entropy: float = Field(1.0, ge=0)  # λ of Eq. 4.10
    # The masks already tell the time. Without it, a prediction holds until a token changes.
    timed: bool = False
    # In the first so many steps, the code reader learns alone from the word loss. It needs many
    # more photos than the denoiser does, and its steps cost a tenth as much.
    reading_steps: int = Field(0, ge=0)

    @model_validator(mode="after")
    def _masses(self) -> Self:
        if self.final_mask + self.final_replace > 1 + 1e-9:
            raise ValueError("model.final_mask and model.final_replace should sum to at most 1.")
        if self.reading_steps and not self.word_loss:
            raise ValueError("model.reading_steps needs a model.word_loss above 0.")
        return self


class Denoiser(nn.Module):
    """`read` the codes once, then call it for any number of noisy captions."""

    def __init__(
        self, config: DiffusionConfig, vocabulary_size: int, code_vectors: Tensor, grid: int
    ) -> None:
        super().__init__()
        self.config, self.timed = config, config.timed
        words = vocabulary_size if config.word_loss else 0
        self.read = build_reader(config, code_vectors, grid, config.width, words)
        self.text = TextTransformer(config, vocabulary_size, causal=False, timed=config.timed)
        if config.timed:
            self.clock = nn.Sequential(nn.Linear(config.width, config.width), nn.SiLU())

    def read_batch(self, batch: Batch, noise: Noise) -> tuple[Condition, Tensor, dict[str, Tensor]]:
        """The condition of a training batch, the code reader's own loss, and that loss's terms."""
        y, terms = self.read.read_batch(batch, dropper(noise, self.config.dropout))
        loss = sum(terms.values(), y.summary.new_zeros((), dtype=torch.float))
        if self.config.word_loss:
            terms["words"] = self.read.word_loss(y.summary, batch.word_shares)
            loss = loss + self.config.word_loss * terms["words"]
        return y, loss, terms

    def states(
        self,
        xt: Tensor,  # (B, C, L)
        t: Tensor,  # (B, C) in [0, 1]
        style: Tensor,  # (B, C)
        condition: Condition,
        attention: list[Tensor] | None = None,
    ) -> Tensor:
        """(B, C, L, D), for `self.text.logits`."""
        states: Tensor = self.text(xt, style, condition, self._time(t), attention=attention)
        return states

    def forward(self, xt: Tensor, t: Tensor, style: Tensor, condition: Condition) -> Tensor:
        """(B, C, L, K) logits of x_0."""
        return self.text.logits(self.states(xt, t, style, condition))

    def _time(self, t: Tensor) -> Tensor | None:
        return self.clock(_waves(t, self.config.width))[:, :, None] if self.timed else None


def _waves(t: Tensor, width: int) -> Tensor:
    angles = t[..., None] * torch.linspace(0, math.log(300), width // 2, device=t.device).exp()
    return torch.cat([angles.sin(), angles.cos()], -1)
