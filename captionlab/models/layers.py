"""The transformer over the caption, which diffusion and the autoregressive baseline share."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self, cast

import torch
import torch.nn.functional as F
from pydantic import Field, model_validator
from torch import Tensor, nn

from captionlab.models.code_reader import POOLS as POOLS  # The first release had these here.
from captionlab.models.code_reader import CodeReader as CodeReader
from captionlab.models.code_reader import Picture as Picture
from captionlab.models.network import NetworkConfig
from captionlab.models.settings import STYLES

PART_LOSS = 0.3  # the weight of each of `PartReader.losses`


class TransformerConfig(NetworkConfig):
    """The size of a `TextTransformer`."""

    width: int = Field(192, ge=8)
    blocks: int = Field(4, ge=1)
    heads: int = Field(4, ge=1)
    expansion: int = Field(3, ge=1)
    shared_keys: bool = True  # every block attends to the same keys and values of the codes
    cross_every: int = Field(1, ge=1)  # only the middle one of so many blocks attends to the codes
    word_loss: float = Field(1.0, ge=0)  # the weight of `CodeReader.word_loss`
    parts: bool = False  # find the bird's parts, if the dataset has part points to learn from
    dropout: float = Field(0.0, ge=0, lt=1)  # of the pooled codes, against learning photos by heart
    styles: int = Field(2, ge=2, le=len(STYLES))  # it knows the first so many of `STYLES`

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
        picture: Picture,
        bias: Tensor,  # (H, L, positions)
        time: Tensor | None = None,  # (B, C, 1, D)
        past: Past | None = None,
        attention: list[Tensor] | None = None,
    ) -> Tensor:
        return self.bind(picture)(x, bias, time, past, attention)

    def bind(self, picture: Picture) -> Callable[..., Tensor]:
        """`forward` for one picture, with all that does not depend on the caption done beforehand.

        On one short caption, looking weights up and calling modules would take as long as the sums.
        """
        heads, width, modulate = self.heads, self.qkv.in_features, self.modulate
        norms: list[Any] = [((width,), norm.weight, norm.bias) for norm in self.norms]
        layers = (self.qkv, self.self_out, self.up, self.down)
        qkv, self_out, up, down = ((one.weight, one.bias) for one in layers)
        if self.cross:
            query, cross_out = ((one.weight, one.bias) for one in (self.query, self.cross_out))
            keys, values = (
                part.unflatten(-1, (heads, -1)).transpose(1, 2)  # (B, H, N, D / H)
                for part in (self.key(picture.keys), self.value(picture.values))
            )

        def run(
            x: Tensor,
            bias: Tensor,
            time: Tensor | None,
            past: Past | None,
            attention: list[Tensor] | None,
        ) -> Tensor:
            shape, shifts = x.shape, modulate(time).chunk(4, -1) if modulate else ()
            h = torch.layer_norm(x, *norms[0])
            h = h * (1 + shifts[0]) + shifts[1] if shifts else h
            h = F.linear(h, *qkv).view(-1, shape[2], 3, heads, width // heads)
            q, k, v = h.permute(2, 0, 3, 1, 4).unbind()  # (B·C, H, L, D / H) each
            if past is not None:
                k, v = past.extend(k, v)
            h = attend(q, k, v, bias[None].to(q.dtype))
            x = x + F.linear(h, *self_out).view(shape)

            if self.cross:
                h = torch.layer_norm(x, *norms[1])
                h = h * (1 + shifts[2]) + shifts[3] if shifts else h
                q = F.linear(h, *query).view(shape[0], -1, heads, width // heads).transpose(1, 2)
                if attention is not None:  # (B, H, C·L, N)
                    attention.append((q @ keys.mT * q.shape[-1] ** -0.5).softmax(-1))
                h = attend(q, keys.to(q.dtype), values.to(q.dtype))
                x = x + F.linear(h, *cross_out).view(shape)
            return x + F.linear(F.gelu(F.linear(torch.layer_norm(x, *norms[2]), *up)), *down)

        return run


class TextTransformer(nn.Module):
    """Tokens and a picture in, a state for each position out; `logits` turns states into words.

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
        self.styles = nn.Parameter(torch.zeros(config.styles, width))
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
        picture: Picture,
        time: Tensor | None = None,
        past: list[Past] | None = None,  # one a block; `tokens` then holds only new positions
        attention: list[Tensor] | None = None,  # receives each block's cross-attention
    ) -> Tensor:
        return self.bind(style, picture)(tokens, time, past, attention)

    def bind(self, style: Tensor, picture: Picture) -> Callable[..., Tensor]:
        """`forward` for many captions of one picture, as sampling makes them. See `Block.bind`."""
        blocks = [cast(Block, block).bind(picture) for block in self.blocks]
        given = (picture.summary[:, None] + F.embedding(style, self.styles))[:, :, None]
        size, width = self.tokens.shape

        def run(
            tokens: Tensor,
            time: Tensor | None = None,
            past: list[Past] | None = None,
            attention: list[Tensor] | None = None,
        ) -> Tensor:
            first = past[0].keys.shape[2] if past and past[0].keys is not None else 0
            last = first + tokens.shape[-1]
            x = F.embedding(tokens.clamp(max=size - 1), self.tokens) * (0.5 * width**0.5)
            x = torch.where((tokens == size)[..., None], self.blank, x) + self.positions[first:last]
            x, bias = x + given, self.bias[:, first:last, :last]
            for index, block in enumerate(blocks):
                x = block(x, bias, time, past[index] if past else None, attention)
            states: Tensor = self.norm(x)
            return states

        return run

    def logits(self, states: Tensor) -> Tensor:
        """(..., V), through the token embeddings."""
        return F.linear(states, self.tokens, self.prior).float()


def _distance_bias(config: TransformerConfig, causal: bool) -> Tensor:
    """(H, L, L). Heads start out looking left, right, nearby and everywhere, which saves a small
    model the many steps that it otherwise spends finding a word's neighbours."""
    offset = torch.arange(config.length)[None] - torch.arange(config.length)[:, None]
    habits = [(-1, 1.0), (0 if causal else 1, 1.0), (0, 0.25), (0, 0.0)]
    heads = [habits[h % len(habits)] for h in range(config.heads)]
    bias = torch.stack([-slope * (offset - centre).abs() for centre, slope in heads])
    return bias.masked_fill(offset > 0, -torch.inf) if causal else bias
