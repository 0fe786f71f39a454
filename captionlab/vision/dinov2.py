"""DINOv2-small, on the weights that Hugging Face publishes.

Importing transformers takes several times as long as a caption. This does the same operations in
the same order as its `Dinov2Model`, so that the features, and with them the codes, are the same.
"""

from collections.abc import Mapping

import torch
import torch.nn.functional as F
from torch import Tensor, nn

WIDTH, HEADS, BLOCKS, PATCH = 384, 6, 12, 14
# From the published names of the weights to ours, applied in this order.
RENAMED = {
    "embeddings.patch_embeddings.projection": "patches",
    "embeddings.position_embeddings": "places",
    "embeddings.": "",
    "encoder.layer": "blocks",
    "attention.attention.": "",
    "attention.output.dense": "out",
    "mlp.": "",
    ".lambda1": "",
}


class DinoBlock(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm1, self.norm2 = (nn.LayerNorm(WIDTH, eps=1e-6) for _ in range(2))
        self.query, self.key, self.value, self.out = (nn.Linear(WIDTH, WIDTH) for _ in range(4))
        self.fc1, self.fc2 = nn.Linear(WIDTH, 4 * WIDTH), nn.Linear(4 * WIDTH, WIDTH)
        self.layer_scale1, self.layer_scale2 = (nn.Parameter(torch.empty(WIDTH)) for _ in range(2))

    def forward(self, x: Tensor) -> Tensor:
        h = self.norm1(x)
        q, k, v = (
            layer(h).unflatten(-1, (HEADS, -1)).transpose(1, 2)
            for layer in (self.query, self.key, self.value)
        )
        h = F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2)
        x = self.out(h) * self.layer_scale1 + x
        out: Tensor = self.fc2(F.gelu(self.fc1(self.norm2(x)))) * self.layer_scale2 + x
        return out


class Dinov2(nn.Module):
    """For square pictures of `grid` × `grid` patches."""

    def __init__(self, grid: int) -> None:
        super().__init__()
        self.patches = nn.Conv2d(3, WIDTH, PATCH, stride=PATCH)
        self.cls_token = nn.Parameter(torch.empty(1, 1, WIDTH))
        self.places = nn.Parameter(torch.empty(1, 1 + grid**2, WIDTH))
        self.blocks = nn.Sequential(*(DinoBlock() for _ in range(BLOCKS)))
        self.layernorm = nn.LayerNorm(WIDTH, eps=1e-6)

    def forward(self, pixels: Tensor) -> Tensor:
        """(B, 1 + grid², WIDTH). The class token comes first."""
        x = self.patches(pixels).flatten(2).mT
        x = torch.cat([self.cls_token.expand(len(x), -1, -1), x], 1) + self.places
        features: Tensor = self.layernorm(self.blocks(x))
        return features


def from_published(weights: Mapping[str, Tensor], grid: int) -> Dinov2:
    """The model in float32, with its position embeddings resized to `grid`."""
    state = {_our_name(key): value.float() for key, value in weights.items()}
    state.pop("mask_token", None)  # Only pretraining uses it.
    first, places = state["places"][:, :1], state["places"][:, 1:]
    side = round(places.shape[1] ** 0.5)
    square = places.reshape(1, side, side, WIDTH).permute(0, 3, 1, 2)
    square = F.interpolate(square, (grid, grid), mode="bicubic", align_corners=False)
    state["places"] = torch.cat([first, square.flatten(2).mT], 1)
    with torch.device("meta"):
        model = Dinov2(grid)
    model.load_state_dict(state, assign=True)
    return model


def _our_name(key: str) -> str:
    for published, ours in RENAMED.items():
        key = key.replace(published, ours)
    return key
