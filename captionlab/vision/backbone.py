"""The frozen DINOv2 encoder, whose patch features feed the tokenizer and a subject's framing."""

import os
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import numpy as np
import torch
from PIL import Image
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor, nn

from captionlab.data.cache import Cache, Records, cache_home
from captionlab.data.dataset import Sample
from captionlab.data.hub import hub_file
from captionlab.data.store import WEIGHTS
from captionlab.errors import UserError
from captionlab.hardware import to_device
from captionlab.vision.dinov2 import from_published

NAME = "facebook/dinov2-small"
SIDE, GRID, WIDTH = 224, 16, 384
THUMBNAIL = 64  # 4×4 pixels a patch: the colour that the tokenizer sees and decodes
MEAN, STD = (0.485, 0.456, 0.406), (0.229, 0.224, 0.225)
RECORD = np.dtype(
    [("features", "f2", (GRID * GRID, WIDTH)), ("thumbnail", "u1", (THUMBNAIL, THUMBNAIL, 3))]
)


@cache
def load_backbone() -> nn.Module:
    """Load DINOv2 from `CAPTIONLAB_BACKBONE`, the hub's local cache or the hub, in that order.

    It stays in float32 on every device: bfloat16 would change some codes, and with them captions.
    """
    source = os.environ.get("CAPTIONLAB_BACKBONE") or NAME
    try:
        folder = Path(source).expanduser()
        weights = load_file(folder / WEIGHTS if folder.is_dir() else hub_file(source, WEIGHTS))
        return to_device(from_published(weights, GRID))
    except (OSError, SafetensorError, KeyError, RuntimeError) as error:
        raise UserError(
            f"The image backbone {source} could not be loaded or downloaded. Copy {WEIGHTS} from "
            f"huggingface.co/{NAME} into a folder, and set CAPTIONLAB_BACKBONE to that folder."
        ) from error


def squash(photo: Image.Image, side: int) -> np.ndarray:
    """Resize to a square without cropping, so that nothing at the edges is lost."""
    return np.array(photo.resize((side, side), Image.Resampling.BICUBIC))


def imagenet_pixels(photos: Sequence[Image.Image], side: int = SIDE) -> Tensor:
    """(B, 3, side, side), normalised as ImageNet models expect."""
    return normalised(torch.from_numpy(np.stack([squash(photo, side) for photo in photos])))


def normalised(pixels: Tensor) -> Tensor:
    """`imagenet_pixels` of (B, side, side, 3) bytes."""
    return ((pixels / 255 - torch.tensor(MEAN)) / torch.tensor(STD)).permute(0, 3, 1, 2)


@torch.no_grad()
def describe(photos: Sequence[Image.Image]) -> np.ndarray:
    """One `RECORD` a photo."""
    model = load_backbone()
    pixels = imagenet_pixels(photos).to(next(model.parameters()))
    # Kernels round differently at different batch sizes, which could flip a code. One photo at a
    # time keeps a photo's codes independent of its neighbours, and costs a CPU nothing.
    features = torch.cat([model(one)[:, 1:] for one in pixels.split(1)])
    records = np.empty(len(photos), RECORD)
    records["features"] = features.float().cpu().numpy()
    records["thumbnail"] = [squash(photo, THUMBNAIL) for photo in photos]
    return records


@cache
def _feature_cache(home: Path) -> Cache:
    """The store of `RECORD`s, 200 kB a photo. It is kept, since its index is slow to read."""
    return Cache("features", f"{NAME}|{SIDE}|bicubic", RECORD)


def cached_features(samples: Sequence[Sample]) -> Records:
    """`describe` for dataset photos, computed once."""
    store = _feature_cache(cache_home())
    return store.get(samples, lambda batch: describe([sample.load() for sample in batch]))
