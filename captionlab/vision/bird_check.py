"""Tells photos of birds from others, by an ImageNet classifier's bird classes."""

import logging
from functools import cache

import torch
from PIL import Image
from safetensors.torch import load_file
from torch import nn

from captionlab.data.hub import hub_file
from captionlab.data.photos import Box, crop
from captionlab.vision.backbone import imagenet_pixels

NAME = "timm/resnet18.a1_in1k"
BIRD_CLASSES = [*range(7, 25), *range(80, 101), *range(127, 147)]
SIDE = 160
THRESHOLD = 0.1
NOTICE = "This does not look like a bird. The model knows only birds, so it describes it as one."


@cache
def load_classifier() -> nn.Module | None:
    """The classifier, or `None` where it cannot be had: captions do not depend on it."""
    from torchvision.models import resnet18

    try:
        path = hub_file(NAME, "model.safetensors")
    except OSError as error:
        logging.getLogger(__name__).warning("%s, so there is no bird check.", error)
        return None
    with torch.device("meta"):
        model: nn.Module = resnet18()
    model.load_state_dict(load_file(path), assign=True)
    return model.eval().requires_grad_(False)


def bird_probability(photo: Image.Image) -> float:
    """The probability that the classifier gives to all its birds together."""
    model = load_classifier()
    if model is None:
        return 1.0
    return float(model(imagenet_pixels([photo], SIDE)).softmax(-1)[0, BIRD_CLASSES].sum())


def bird_notice(photo: Image.Image, box: Box) -> str:
    """`NOTICE` if neither the box nor the whole photo shows a bird, and otherwise nothing."""
    views = (crop(photo, view) for view in dict.fromkeys([box, Box()]))
    return "" if any(bird_probability(view) >= THRESHOLD for view in views) else NOTICE
