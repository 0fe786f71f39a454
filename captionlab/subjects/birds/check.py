"""Tells birds' portraits from other photos, by an ImageNet classifier and the locator."""

import logging
from functools import cache

import numpy as np
from PIL import Image

from captionlab.data.photos import Box, crop
from captionlab.errors import UserError
from captionlab.subjects.birds.locator import load_locator
from captionlab.vision.backbone import describe
from captionlab.vision.resnet import class_probabilities, load_resnet

BIRD_CLASSES = [*range(7, 25), *range(80, 101), *range(127, 147)]
# Summed chances of those classes. They were chosen on training and validation photos.
NO_TRACE = 0.005  # Below this in the whole photo, the locator is not asked.
POSSIBLE = 0.1  # enough to spare a photo the notice, when a person chose a bird model
LIKELY = 0.6  # enough to give a photo to the bird model
# A flock's patches lie in three pieces or more, and none has this share. A twig cuts a bird in two.
MAIN_PIECE = 2 / 3
A_PERSON = 30  # patches of 256. A hand that holds the bird has fewer.
NOTICE = "This does not look like a bird. The model knows only birds, so it describes it as one."


def shows_bird(photo: Image.Image) -> bool:
    """Whether it is a bird's portrait, with no flock around it and no person beside it.

    The classifier is asked about the whole photo, and then about the box that the locator finds.
    """
    if not _can_check() or (whole := _bird_chance(photo)) < NO_TRACE:
        return False
    locator, record = load_locator(), describe([photo])
    if not _is_alone(locator.foregrounds(record["features"])[0] > 0.5, record):
        return False
    box = locator.boxes(record["features"])[0]
    return whole >= LIKELY or _bird_chance(crop(photo, box)) >= LIKELY


def bird_notice(photo: Image.Image, box: Box) -> str:
    """`NOTICE` if neither the box nor the whole photo shows a bird, and otherwise nothing."""
    if not _can_check():
        return ""
    views = (crop(photo, view) for view in dict.fromkeys([box, Box()]))
    return "" if any(_bird_chance(view) >= POSSIBLE for view in views) else NOTICE


def _is_alone(bird: np.ndarray, record: np.ndarray) -> bool:
    """`bird` marks its patches. Most other photos never get here, and are spared these imports."""
    from scipy import ndimage

    from captionlab.subjects.everyday.things import where_people_are

    sizes = np.bincount(ndimage.label(bird)[0][bird])[1:]
    if not sizes.size or len(sizes) >= 3 and sizes.max() < MAIN_PIECE * sizes.sum():
        return False
    return bool((where_people_are(record) & ~bird).sum() < A_PERSON)


def _bird_chance(view: Image.Image) -> float:
    return float(class_probabilities(view)[BIRD_CLASSES].sum())


@cache
def _can_check() -> bool:
    """Captioning can go on without the classifier, so a failed download is only logged, once."""
    try:
        load_resnet()
    except UserError as error:
        logging.getLogger(__name__).warning(
            "%s No photo is recognised as a bird: name a bird model to use one.", error
        )
        return False
    return True
