"""The frozen ResNet-18 of the bird check and the matcher. No captioner sees its features."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor

from captionlab.data.cache import Cache, Records
from captionlab.data.dataset import Sample
from captionlab.data.hub import hub_file
from captionlab.data.store import WEIGHTS
from captionlab.errors import UserError
from captionlab.hardware import best_device
from captionlab.vision.backbone import imagenet_pixels

NAME = "timm/resnet18.a1_in1k"
SIDE, GRID = 160, 5
WIDTH = 64 + 128 + 256 + 512  # all four stages, since the early ones keep the colours
RECORD = np.dtype([("cells", "f2", (GRID * GRID, WIDTH))])


@cache
def load_resnet() -> Any:
    """Load the weights from the hub's local cache, or else from the hub."""
    from torchvision.models import resnet18  # Its keys are timm's, and it imports sooner.

    try:
        weights = hub_file(NAME, WEIGHTS)
    except OSError as error:
        raise UserError(f"The image model {NAME} could not be downloaded.") from error
    with torch.device("meta"):
        model = resnet18()
    model.load_state_dict(load_file(weights), assign=True)
    return model.to(best_device()).eval().requires_grad_(False)


def class_probabilities(photo: Image.Image) -> Tensor:
    """(1000,): ImageNet's classes."""
    logits: Tensor = load_resnet()(imagenet_pixels([photo], SIDE).to(best_device()))
    return logits[0].softmax(-1)


@torch.no_grad()
def describe(photos: Sequence[Image.Image]) -> np.ndarray:
    """One `RECORD` a photo."""
    model, pixels = load_resnet(), imagenet_pixels(photos, SIDE).to(best_device())
    stages = [model.layer1(model.maxpool(model.relu(model.bn1(model.conv1(pixels)))))]
    for layer in (model.layer2, model.layer3, model.layer4):
        stages.append(layer(stages[-1]))
    cells = torch.cat([F.adaptive_avg_pool2d(stage, GRID) for stage in stages], 1)
    records = np.empty(len(photos), RECORD)
    records["cells"] = cells.flatten(2).mT.cpu().numpy()
    return records


def cached_cells(samples: Sequence[Sample]) -> Records:
    """`describe` for dataset photos, computed once: 48 kB a photo."""
    store = Cache("matcher", f"{NAME}|{SIDE}|bicubic", RECORD)
    return store.get(samples, lambda batch: describe([sample.load() for sample in batch]))
