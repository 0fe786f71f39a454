"""The frozen DINOv2 encoder, whose patch features feed the tokenizer and the locator."""

import os
from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
from PIL import Image
from torch import Tensor, nn

from captionlab.data.cache import Cache, Records
from captionlab.data.dataset import Sample
from captionlab.errors import UserError
from captionlab.hardware import best_device, has_fast_bf16

NAME = "facebook/dinov2-small"
SIDE, GRID, WIDTH = 224, 16, 384
THUMBNAIL = 64  # 4×4 pixels a patch: the colour that the tokenizer sees and decodes
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
RECORD = np.dtype(
    [("features", "f2", (GRID * GRID, WIDTH)), ("thumbnail", "u1", (THUMBNAIL, THUMBNAIL, 3))]
)


@cache
def load_backbone() -> nn.Module:
    """Load DINOv2 from `CAPTIONLAB_BACKBONE`, the hub's local cache or the hub, in that order."""
    from transformers import Dinov2Model
    from transformers.utils import logging

    logging.disable_progress_bar()
    source = os.environ.get("CAPTIONLAB_BACKBONE") or NAME
    for local_only in (True, False):
        try:
            model: nn.Module = Dinov2Model.from_pretrained(source, local_files_only=local_only)
        except Exception as error:  # The hub client raises many unrelated types.
            failure = error
            continue
        dtype = torch.bfloat16 if has_fast_bf16(best_device()) else torch.float32
        return model.to(best_device(), dtype).eval().requires_grad_(False)
    raise UserError(
        f"The image backbone {source} could not be loaded or downloaded. Copy config.json and "
        f"model.safetensors from huggingface.co/{NAME} into a folder, and set "
        "CAPTIONLAB_BACKBONE to that folder."
    ) from failure


def squash(photo: Image.Image, side: int) -> np.ndarray:
    """Resize to a square without cropping, so that no beak or tail is lost."""
    return np.array(photo.resize((side, side), Image.Resampling.BICUBIC))


def imagenet_pixels(photos: Sequence[Image.Image], side: int = SIDE) -> Tensor:
    """(B, 3, side, side), normalised as ImageNet models expect."""
    pixels = torch.from_numpy(np.stack([squash(photo, side) for photo in photos])) / 255
    return ((pixels - torch.tensor(MEAN)) / torch.tensor(STD)).permute(0, 3, 1, 2)


@torch.no_grad()
def describe(photos: Sequence[Image.Image]) -> np.ndarray:
    """One `RECORD` a photo."""
    model = load_backbone()
    pixels = imagenet_pixels(photos).to(next(model.parameters()))
    # Kernels round differently at different batch sizes, which could flip a code. One photo at a
    # time keeps a photo's codes independent of its neighbours, and costs a CPU nothing.
    features = torch.cat([model(one).last_hidden_state[:, 1:] for one in pixels.split(1)])
    records = np.empty(len(photos), RECORD)
    records["features"] = features.float().cpu().numpy()
    records["thumbnail"] = [squash(photo, THUMBNAIL) for photo in photos]
    return records


@cache
def _feature_cache(home: str | None) -> Cache:
    return Cache("features", f"{NAME}|{SIDE}|bicubic", RECORD)


def feature_cache() -> Cache:
    """The store of `RECORD`s: 200 kB a photo."""
    return _feature_cache(os.environ.get("CAPTIONLAB_CACHE"))


def cached_features(samples: Sequence[Sample]) -> Records:
    """`describe` for dataset photos, computed once."""
    return feature_cache().get(samples, lambda batch: describe([s.load() for s in batch]))
