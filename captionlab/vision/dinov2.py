"""DINOv2-small's forward pass, on the weights that Hugging Face publishes.

Importing transformers takes several times as long as a caption. This does the same operations in
the same order as its `Dinov2Model`, so that the features, and with them the codes, are the same.
"""

from collections.abc import Mapping
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

WIDTH, HEADS, BLOCKS, PATCH = 384, 6, 12, 14


class Output(NamedTuple):
    last_hidden_state: Tensor  # (B, 1 + patches, WIDTH); the class token comes first


class Dinov2(nn.Module):
    """For square pictures of `grid` × `grid` patches."""

    def __init__(self, weights: Mapping[str, Tensor], grid: int) -> None:
        super().__init__()
        places = weights["embeddings.position_embeddings"].float()
        side = round((places.shape[1] - 1) ** 0.5)
        square = places[:, 1:].reshape(1, side, side, WIDTH).permute(0, 3, 1, 2)
        square = F.interpolate(square, (grid, grid), mode="bicubic", align_corners=False)
        places = torch.cat([places[:, :1], square.flatten(2).mT], 1)
        self.weights = nn.ParameterDict()
        for key, value in {**weights, "embeddings.position_embeddings": places}.items():
            self.weights[key.replace(".", "/")] = nn.Parameter(value.float(), requires_grad=False)

    def forward(self, pixels: Tensor) -> Output:
        x = F.conv2d(pixels, *self._pair("embeddings/patch_embeddings/projection"), stride=PATCH)
        first = self.weights["embeddings/cls_token"].expand(len(x), -1, -1)
        x = torch.cat([first, x.flatten(2).mT], 1) + self.weights["embeddings/position_embeddings"]
        for index in range(BLOCKS):
            x = self._block(x, f"encoder/layer/{index}")
        return Output(self._norm(x, "layernorm"))

    def _block(self, x: Tensor, at: str) -> Tensor:
        h = self._norm(x, f"{at}/norm1")
        q, k, v = (
            F.linear(h, *self._pair(f"{at}/attention/attention/{name}"))
            .unflatten(-1, (HEADS, -1))
            .transpose(1, 2)
            for name in ("query", "key", "value")
        )
        h = F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        h = F.linear(h, *self._pair(f"{at}/attention/output/dense"))
        x = h.mul_(self.weights[f"{at}/layer_scale1/lambda1"]).add_(x)
        h = F.gelu(F.linear(self._norm(x, f"{at}/norm2"), *self._pair(f"{at}/mlp/fc1")))
        h = F.linear(h, *self._pair(f"{at}/mlp/fc2"))
        return h.mul_(self.weights[f"{at}/layer_scale2/lambda1"]).add_(x)

    def _norm(self, x: Tensor, name: str) -> Tensor:
        return F.layer_norm(x, (WIDTH,), *self._pair(name), eps=1e-6)

    def _pair(self, name: str) -> tuple[Tensor, Tensor]:
        return self.weights[f"{name}/weight"], self.weights[f"{name}/bias"]
