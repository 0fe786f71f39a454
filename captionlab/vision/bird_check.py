"""Tells photos of birds from others, by an ImageNet classifier's bird classes."""

import logging
from functools import cache

from PIL import Image

from captionlab.data.photos import Box, crop
from captionlab.errors import UserError
from captionlab.vision.resnet import class_probabilities, load_resnet

BIRD_CLASSES = [*range(7, 25), *range(80, 101), *range(127, 147)]
THRESHOLD = 0.1
NOTICE = "This does not look like a bird. The model knows only birds, so it describes it as one."


def bird_notice(photo: Image.Image, box: Box) -> str:
    """`NOTICE` if neither the box nor the whole photo shows a bird, and otherwise nothing."""
    if not _can_check():
        return ""
    views = (crop(photo, view) for view in dict.fromkeys([box, Box()]))
    chances = (class_probabilities(view)[BIRD_CLASSES].sum() for view in views)
    return "" if any(chance >= THRESHOLD for chance in chances) else NOTICE


@cache
def _can_check() -> bool:
    """Captions do not depend on the classifier, so a failed download is told once, and passed."""
    try:
        load_resnet()
    except UserError as error:
        logging.getLogger(__name__).warning("%s There is no bird check.", error)
        return False
    return True
