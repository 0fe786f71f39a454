"""A frozen ResNet-18, for subjects' checks and judges. No captioner sees its features."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import BatchNorm2d

from captionlab.data.cache import Cache, Records
from captionlab.data.dataset import Sample
from captionlab.data.hub import hub_file
from captionlab.data.store import WEIGHTS
from captionlab.errors import UserError
from captionlab.hardware import best_device, to_device
from captionlab.vision.backbone import imagenet_pixels

NAME = "timm/resnet18.a1_in1k"
SIDE, GRID = 160, 5
WIDTH = 64 + 128 + 256 + 512  # all four stages, since the early ones keep the colours
RECORD = np.dtype([("cells", "f2", (GRID * GRID, WIDTH))])


class _Block(nn.Module):
    def __init__(self, given: int, width: int) -> None:
        super().__init__()
        stride = width // given
        self.conv1, self.bn1 = nn.Conv2d(given, width, 3, stride, 1, bias=False), BatchNorm2d(width)
        self.conv2, self.bn2 = nn.Conv2d(width, width, 3, 1, 1, bias=False), BatchNorm2d(width)
        shrink = [nn.Conv2d(given, width, 1, stride, bias=False), BatchNorm2d(width)]
        self.downsample = nn.Sequential(*shrink if stride > 1 else ())

    def forward(self, x: Tensor) -> Tensor:
        return F.relu(self.bn2(self.conv2(F.relu(self.bn1(self.conv1(x))))) + self.downsample(x))


class _ResNet18(nn.Module):
    """With timm's names. Importing timm or torchvision would take longer than a whole caption."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1, self.bn1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False), BatchNorm2d(64)
        self.relu, self.maxpool, self.fc = nn.ReLU(), nn.MaxPool2d(3, 2, 1), nn.Linear(512, 1000)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(_Block(given, width), _Block(width, width))
            for given, width in ((64, 64), (64, 128), (128, 256), (256, 512))
        )

    def stages(self, pixels: Tensor) -> list[Tensor]:
        found = [self.maxpool(self.relu(self.bn1(self.conv1(pixels))))]
        for layer in (self.layer1, self.layer2, self.layer3, self.layer4):
            found.append(layer(found[-1]))
        return found[1:]

    def forward(self, pixels: Tensor) -> Tensor:
        logits: Tensor = self.fc(self.stages(pixels)[-1].mean((2, 3)))
        return logits


@cache
def load_resnet() -> Any:
    """Load the weights from the hub's local cache, or else from the hub."""
    try:
        weights = hub_file(NAME, WEIGHTS)
    except OSError as error:
        raise UserError(
            f"The image model {NAME} could not be downloaded. "
            "Check that huggingface.co can be reached, and try again."
        ) from error
    with torch.device("meta"):
        model = _ResNet18()
    model.load_state_dict(load_file(weights), assign=True)
    return to_device(model)


def class_probabilities(photo: Image.Image) -> Tensor:
    """(1000,): ImageNet's classes."""
    logits: Tensor = load_resnet()(imagenet_pixels([photo], SIDE).to(best_device()))
    return logits[0].softmax(-1)


@torch.no_grad()
def describe(photos: Sequence[Image.Image]) -> np.ndarray:
    """One `RECORD` a photo."""
    stages = load_resnet().stages(imagenet_pixels(photos, SIDE).to(best_device()))
    cells = torch.cat([F.adaptive_avg_pool2d(stage, GRID) for stage in stages], 1)
    records = np.empty(len(photos), RECORD)
    records["cells"] = cells.flatten(2).mT.cpu().numpy()
    return records


def cached_cells(samples: Sequence[Sample]) -> Records:
    """`describe` for dataset photos, computed once: 48 kB a photo."""
    store = Cache("matcher", f"{NAME}|{SIDE}|bicubic", RECORD)
    return store.get(samples, lambda batch: describe([sample.load() for sample in batch]))
