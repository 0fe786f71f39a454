"""The transformer block of the mapper, the generator and the discriminator."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captionlab.models.captionant.config import CaptionAntConfig
from captionlab.models.layers import attend


class Attention(nn.Module):
    """Multi-head attention between two sequences of one length. Heads differ in their reach."""

    bias: Tensor

    def __init__(self, width: int, config: CaptionAntConfig, causal: bool = False) -> None:
        super().__init__()
        self.heads = config.heads
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.out = nn.Linear(width, width)
        places = torch.arange(config.length, device="cpu")
        offset = places[None] - places[:, None]
        slopes = 2.0 * 4.0 ** -torch.arange(config.heads, device="cpu")
        bias = -slopes[None, :, None, None] * offset.abs()
        bias = bias.masked_fill(offset > 0, -torch.inf) if causal else bias
        self.register_buffer("bias", bias, persistent=False)

    def forward(self, x: Tensor, source: Tensor) -> Tensor:
        """(rows, L, D) attends to (rows, L, D)."""
        rows, length, _ = x.shape
        q = self.query(x).view(rows, length, self.heads, -1).transpose(1, 2)
        k, v = self.key_value(source).view(rows, length, 2, self.heads, -1).permute(2, 0, 3, 1, 4)
        out: Tensor = self.out(attend(q, k, v, self.bias.to(q.dtype)))
        return out


class DependencyFeedForward(nn.Module):
    """DFFN: o(i) = s(i−1)·Wa + s(i)·Wb + b, so every word depends on the one before it."""

    def __init__(self, width: int, expansion: int) -> None:
        super().__init__()
        self.up = nn.Linear(width, expansion * width)
        self.previous = nn.Linear(expansion * width, width, bias=False)
        self.current = nn.Linear(expansion * width, width)

    def forward(self, x: Tensor) -> Tensor:
        s = F.gelu(self.up(x))
        out: Tensor = self.current(s) + F.pad(self.previous(s), (0, 0, 1, -1))
        return out


class PostNormBlock(nn.Module):
    """ĥ = LN(MHA(h) + h), then LN(DFFN(ĥ) + ĥ)."""

    def __init__(self, width: int, config: CaptionAntConfig, causal: bool) -> None:
        super().__init__()
        self.attention = Attention(width, config, causal)
        self.attention_norm = nn.LayerNorm(width)
        self.dffn = DependencyFeedForward(width, config.expansion)
        self.dffn_norm = nn.LayerNorm(width)

    def forward(self, h: Tensor) -> Tensor:
        h = self.attention_norm(self.attention(h, h) + h)
        out: Tensor = self.dffn_norm(self.dffn(h) + h)
        return out


def stack(blocks: int, width: int, config: CaptionAntConfig, causal: bool = False) -> nn.Sequential:
    """Blocks over (rows, L, width)."""
    return nn.Sequential(*(PostNormBlock(width, config, causal) for _ in range(blocks)))
