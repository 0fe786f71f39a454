"""The default tokenizer: a VQ-VAE over DINOv2's patch features and each patch's colour."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, Self

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from pydantic import Field
from torch import Tensor, nn

from captionlab.data.dataset import Sample
from captionlab.data.store import fingerprint, load_weights, write_checkpoint
from captionlab.hardware import build_to_load
from captionlab.schema import Schema
from captionlab.vision.backbone import GRID, THUMBNAIL, WIDTH, cached_features, describe
from captionlab.vision.tokenizer import Tokenizer

COLOURS = 4  # lightness, two hue axes, and the contrast within the patch
PATCH = THUMBNAIL // GRID


class VqConfig(Schema):
    """The `[model]` table of a tokenizer's recipe."""

    codes: int = Field(2886, ge=2, le=65535)
    features: int = Field(64, ge=1, le=WIDTH)  # latent dimensions taken from the backbone
    colour_weight: float = Field(0.65, ge=0)  # colour's spread in the latent, against theirs
    background_weight: float = Field(0.15, gt=0, le=1)  # of a patch beside the subject
    commitment: float = Field(0.25, ge=0)  # β of Eq. 3.16
    decoder_width: int = Field(64, ge=4)


def unpack(records: np.ndarray) -> tuple[Tensor, Tensor]:
    """Backbone records as (B, N, WIDTH + COLOURS) patches and (B, 3, ·, ·) pixels in [0, 1]."""
    pixels = torch.from_numpy(records["thumbnail"].copy()).permute(0, 3, 1, 2) / 255
    return with_colours(torch.from_numpy(records["features"].copy()).float(), pixels), pixels


def with_colours(features: Tensor, pixels: Tensor) -> Tensor:
    """Each patch's features, and after them its colours in the thumbnail."""
    red, green, blue = pixels.unbind(1)
    light = 0.3 * red + 0.55 * green + 0.15 * blue
    planes = torch.stack([light, red - green, (red + green) / 2 - blue, light**2], 1)
    light, red_green, yellow_blue, square = F.avg_pool2d(planes, PATCH).flatten(2).unbind(1)
    contrast = (square - light**2).clamp(min=0).sqrt()
    # Dull hues, such as brown against grey, differ in name as much as vivid ones do.
    hues = [torch.asinh(12 * axis) / 3 for axis in (red_green, yellow_blue)]
    colours = torch.stack([light, *hues, contrast], -1)
    return torch.cat([features, colours], -1)


def nearest(latents: Tensor, codebook: Tensor) -> Tensor:
    """The index of each latent's closest code."""
    return torch.addmm(codebook.square().sum(1), latents, codebook.T, alpha=-2).argmin(1)


class VqVae(nn.Module):
    """A linear encoder, a codebook, and a convolutional decoder to a thumbnail."""

    basis: Tensor
    centre: Tensor

    def __init__(self, config: VqConfig) -> None:
        super().__init__()
        size, width = config.features + COLOURS, config.decoder_width
        self.register_buffer("centre", torch.zeros(WIDTH + COLOURS))
        self.register_buffer("basis", torch.zeros(WIDTH + COLOURS, size))
        self.adjust = nn.Parameter(torch.zeros(size, size))
        self.codebook = nn.Parameter(torch.zeros(config.codes, size))
        self.decoder = nn.Sequential(
            nn.Conv2d(size, width, 3, padding=1, padding_mode="replicate"),
            nn.GELU(),
            nn.Conv2d(width, width, 3, padding=1, padding_mode="replicate"),
            nn.GELU(),
            nn.Conv2d(width, 3 * PATCH**2, 3, padding=1, padding_mode="replicate"),
            nn.PixelShuffle(PATCH),
            nn.Sigmoid(),
        )

    def project(self, patches: Tensor) -> Tensor:
        """The principal components of the features, beside the weighted colours."""
        return (patches - self.centre) @ self.basis

    def encode(self, patches: Tensor) -> Tensor:
        """The latents. The learned part is damped, so that the codebook can keep up with it."""
        projected = self.project(patches)
        return projected + 0.02 * projected @ self.adjust

    def decode(self, latents: Tensor) -> Tensor:
        """(B, 3, THUMBNAIL, THUMBNAIL) from (B, N, ·)."""
        pixels: Tensor = self.decoder(latents.mT.unflatten(-1, (GRID, GRID)))
        return pixels


class DinoTokenizer(Tokenizer):
    """16×16 codes. It is small, so it stays on the CPU whatever runs the backbone."""

    grid = GRID

    def __init__(self, config: VqConfig, model: VqVae) -> None:
        self.config = config
        self.model = model
        self.vectors = model.codebook.detach()
        state = model.state_dict()
        self.fingerprint = fingerprint({k: state[k] for k in state if "decoder" not in k})

    @classmethod
    def load(cls, folder: Path, config: Mapping[str, Any]) -> Self:
        parsed = VqConfig.parse(config["model"], "model.")
        model = build_to_load(folder, lambda: VqVae(parsed))
        load_weights(folder, model)
        return cls(parsed, model.eval().requires_grad_(False))

    def save(self, folder: Path) -> None:
        config = {"kind": "dino-vq", "model": self.config.model_dump()}
        write_checkpoint(folder, config, self.model.state_dict())

    def encode(self, photos: Sequence[Image.Image]) -> Tensor:
        return self.quantise(describe(photos))

    def encode_samples(self, samples: Sequence[Sample]) -> Tensor:
        return self.quantise(cached_features(samples)[:])

    def decode(self, codes: Tensor) -> Image.Image:
        pixels = self.model.decode(self.vectors[codes][None])[0].permute(1, 2, 0)
        small = Image.fromarray((255 * pixels).round().byte().numpy())
        return small.resize((4 * THUMBNAIL, 4 * THUMBNAIL), Image.Resampling.BICUBIC)

    def quantise(self, records: np.ndarray) -> Tensor:
        """The codes of photos that the backbone has described already."""
        patches, _ = unpack(records)
        return torch.stack([nearest(self.model.encode(one), self.vectors) for one in patches])
