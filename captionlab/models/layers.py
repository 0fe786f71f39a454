"""The transformer over the caption, which diffusion and the autoregressive baseline share."""

from dataclasses import dataclass
from typing import Self

import torch
import torch.nn.functional as F
from pydantic import Field, model_validator
from torch import Tensor, nn

from captionlab.models.code_reader import Condition, ReaderConfig
from captionlab.models.network import WIDEST
from captionlab.schema import Count


class TransformerConfig(ReaderConfig):
    """The size of a `TextTransformer`."""

    width: int = Field(192, ge=8, le=WIDEST)
    blocks: Count = 4
    heads: Count = 4
    expansion: int = Field(3, ge=1)
    shared_keys: bool = True  # every block attends to the same keys and values of the codes
    cross_every: int = Field(1, ge=1)  # only the middle one of so many blocks attends to the codes
    word_loss: float = Field(1.0, ge=0)  # the weight of `CodeReader.word_loss`

    @property
    def follows_style(self) -> bool:
        return True

    @model_validator(mode="after")
    def _divisible(self) -> Self:
        if self.width % self.heads or self.width % 4:
            raise ValueError("model.width should be a multiple of 4 and of model.heads.")
        if self.cross_every > self.blocks:
            raise ValueError("model.cross_every should be at most model.blocks.")
        return self


def attend(q: Tensor, k: Tensor, v: Tensor, bias: Tensor | None = None) -> Tensor:
    """Attention over (B, H, ·, D / H) heads, which are joined again: (B, L, D)."""
    if q.requires_grad and q.is_cpu:  # The fused kernel's backward pass is slow on a CPU.
        scores = (q * q.shape[-1] ** -0.5) @ k.mT
        mixed = (scores if bias is None else scores + bias).softmax(-1) @ v
    else:
        mixed = F.scaled_dot_product_attention(q, k, v, bias)
    return mixed.transpose(1, 2).flatten(2)


@dataclass
class Past:
    """One block's self-attention keys and values so far, (rows, H, positions, D / H) each."""

    keys: Tensor | None = None
    values: Tensor | None = None

    def extend(self, keys: Tensor, values: Tensor) -> tuple[Tensor, Tensor]:
        """Append new positions and return them all."""
        if self.keys is not None and self.values is not None:
            keys, values = torch.cat([self.keys, keys], 2), torch.cat([self.values, values], 2)
        self.keys, self.values = keys, values
        return keys, values


class Block(nn.Module):
    """Self-attention over a caption, cross-attention to single codes, and a feed-forward layer."""

    def __init__(self, config: TransformerConfig, timed: bool, cross: bool = True) -> None:
        super().__init__()
        width, self.heads, self.cross = config.width, config.heads, cross
        self.norms = nn.ModuleList(nn.LayerNorm(width) for _ in range(3))
        self.qkv = nn.Linear(width, 3 * width)
        self.self_out = nn.Linear(width, width)
        if cross:
            self.query = nn.Linear(width, width)
            self.cross_out = nn.Linear(width, width)
            self.key = nn.Identity() if config.shared_keys else nn.Linear(width, width)
            self.value = nn.Identity() if config.shared_keys else nn.Linear(width, width)
        self.up = nn.Linear(width, config.expansion * width)
        self.down = nn.Linear(config.expansion * width, width)
        self.modulate = nn.Linear(width, 4 * width) if timed else None

    def forward(
        self,
        x: Tensor,  # (B, C, L, D)
        condition: Condition,
        bias: Tensor,  # (H, L, positions)
        time: Tensor | None = None,  # (B, C, 1, D)
        past: Past | None = None,
        attention: list[Tensor] | None = None,  # receives the (B, H, C·L, N) cross-attention
    ) -> Tensor:
        timing = self.modulate(time).chunk(4, -1) if self.modulate else ()
        self_norm, cross_norm, feed_norm = self.norms
        x = x + self._attend_to_words(_timed(self_norm(x), timing[:2]), bias, past)
        if self.cross:
            x = x + self._attend_to_codes(_timed(cross_norm(x), timing[2:]), condition, attention)
        out: Tensor = x + self.down(F.gelu(self.up(feed_norm(x))))
        return out

    def _attend_to_words(self, x: Tensor, bias: Tensor, past: Past | None) -> Tensor:
        qkv = self.qkv(x).view(-1, x.shape[2], 3, self.heads, x.shape[3] // self.heads)
        q, k, v = qkv.permute(2, 0, 3, 1, 4).unbind()  # (B·C, H, L, D / H) each
        if past is not None:
            k, v = past.extend(k, v)
        out: Tensor = self.self_out(attend(q, k, v, bias[None].to(q.dtype)))
        return out.view(x.shape)

    def _attend_to_codes(
        self, x: Tensor, condition: Condition, attention: list[Tensor] | None
    ) -> Tensor:
        """All the captions of a photo attend as one long sequence, so its codes are not copied."""
        q = self._by_head(self.query(x).flatten(1, 2))
        k = self._by_head(self.key(condition.keys)).to(q.dtype)
        v = self._by_head(self.value(condition.values)).to(q.dtype)
        if attention is not None:
            attention.append((q @ k.mT * q.shape[-1] ** -0.5).softmax(-1))
        out: Tensor = self.cross_out(attend(q, k, v))
        return out.view(x.shape)

    def _by_head(self, x: Tensor) -> Tensor:
        """(B, n, D) → (B, H, n, D / H)."""
        return x.view(*x.shape[:2], self.heads, -1).transpose(1, 2)


def _timed(x: Tensor, timing: tuple[Tensor, ...]) -> Tensor:
    """Scale and shift `x` by the time, in a network that is told it."""
    if not timing:
        return x
    scale, shift = timing
    return x * (1 + scale) + shift


class TextTransformer(nn.Module):
    """Tokens and a condition in, a state for each position out; `logits` turns states into words.

    The id after the vocabulary's last is [MASK], or the start token when `causal`.
    """

    bias: Tensor

    def __init__(
        self, config: TransformerConfig, vocabulary_size: int, causal: bool, timed: bool = False
    ) -> None:
        super().__init__()
        width = config.width
        self.tokens = nn.Parameter(torch.randn(vocabulary_size, width) * width**-0.5)
        self.blank = nn.Parameter(torch.zeros(width))
        self.positions = nn.Parameter(0.3 * torch.randn(config.length, width))
        self.styles = nn.Parameter(torch.zeros(len(config.styles), width))
        every = config.cross_every
        self.blocks = nn.ModuleList(
            Block(config, timed, index % every == every // 2) for index in range(config.blocks)
        )
        self.norm = nn.LayerNorm(width)
        self.prior = nn.Parameter(torch.zeros(vocabulary_size))
        self.register_buffer("bias", _distance_bias(config, causal), persistent=False)

    def forward(
        self,
        tokens: Tensor,  # (B, C, L)
        style: Tensor,  # (B, C)
        condition: Condition,
        time: Tensor | None = None,
        past: list[Past] | None = None,  # one a block; `tokens` then holds only new positions
        attention: list[Tensor] | None = None,  # receives each block's cross-attention
    ) -> Tensor:
        size, width = self.tokens.shape
        first = past[0].keys.shape[2] if past and past[0].keys is not None else 0
        last = first + tokens.shape[-1]
        x = F.embedding(tokens.clamp(max=size - 1), self.tokens) * (0.5 * width**0.5)
        x = torch.where((tokens == size)[..., None], self.blank, x) + self.positions[first:last]
        x = x + (condition.summary[:, None] + F.embedding(style, self.styles))[:, :, None]
        bias = self.bias[:, first:last, :last]
        for index, block in enumerate(self.blocks):
            x = block(x, condition, bias, time, past[index] if past else None, attention)
        states: Tensor = self.norm(x)
        return states

    def logits(self, states: Tensor) -> Tensor:
        """(..., V), through the token embeddings."""
        return F.linear(states, self.tokens, self.prior).float()


def _distance_bias(config: TransformerConfig, causal: bool) -> Tensor:
    """(H, L, L). Heads start out looking left, right, nearby and everywhere, which saves a small
    model the many steps that it otherwise spends finding a word's neighbours."""
    places = torch.arange(config.length, device="cpu")
    offset = places[None] - places[:, None]
    habits = [(-1, 1.0), (0 if causal else 1, 1.0), (0, 0.25), (0, 0.0)]
    heads = [habits[h % len(habits)] for h in range(config.heads)]
    bias = torch.stack([-slope * (offset - centre).abs() for centre, slope in heads])
    return bias.masked_fill(offset > 0, -torch.inf) if causal else bias
