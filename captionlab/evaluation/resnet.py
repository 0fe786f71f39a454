"""The matcher's frozen ResNet-18. It shares nothing with the captioners' DINOv2."""

from collections.abc import Sequence
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import nn

from captionlab.data.cache import Cache, Records
from captionlab.data.dataset import Sample
from captionlab.errors import UserError
from captionlab.hardware import best_device
from captionlab.vision.backbone import imagenet_pixels

NAME = "timm/resnet18.a1_in1k"
SIDE, GRID = 160, 5
WIDTH = 64 + 128 + 256 + 512  # all four stages, since the early ones keep the colours
RECORD = np.dtype([("cells", "f2", (GRID * GRID, WIDTH))])


@cache
def load_resnet() -> nn.Module:
    """Load the weights from the hub's local cache, or else from the hub."""
    import timm

    from captionlab.data.hub import hub_file

    try:
        weights = hub_file(NAME, "model.safetensors")
    except OSError as error:
        raise UserError(f"The matcher's backbone {NAME} could not be downloaded.") from error
    with torch.random.fork_rng(devices=[]):  # Whether it is cached must not change a seeded run.
        model: nn.Module = timm.create_model("resnet18", checkpoint_path=weights)
    return model.to(best_device()).eval().requires_grad_(False)


@torch.no_grad()
def describe(photos: Sequence[Image.Image]) -> np.ndarray:
    """One `RECORD` a photo."""
    pixels = imagenet_pixels(photos, SIDE).to(best_device())
    stages = load_resnet().forward_intermediates(pixels, indices=4, intermediates_only=True)  # type: ignore[operator]
    cells = torch.cat([F.adaptive_avg_pool2d(stage, GRID) for stage in stages], 1)
    records = np.empty(len(photos), RECORD)
    records["cells"] = cells.flatten(2).mT.cpu().numpy()
    return records


def cached_cells(samples: Sequence[Sample]) -> Records:
    """`describe` for dataset photos, computed once: 48 kB a photo."""
    store = Cache("matcher", f"{NAME}|{SIDE}|bicubic", RECORD)
    return store.get(samples, lambda batch: describe([sample.load() for sample in batch]))
