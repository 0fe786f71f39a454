"""`drawn-birds`: a built-in dataset whose truth is exact. It is drawn into the cache on first use.

Bird number n depends on n alone. Its references make every true (part, colour) claim and no other,
so the share of a caption's claims that they support is the share that is true.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from filelock import FileLock
from PIL import Image

from captionlab.data.cache import cache_home
from captionlab.data.dataset import Dataset, Sample
from captionlab.errors import UserError, reason
from captionlab.subjects.birds.drawn.bird import design
from captionlab.subjects.birds.drawn.captions import describe
from captionlab.subjects.birds.drawn.picture import draw, part_points

NAME = "drawn-birds"
VERSION = 1  # Raise it with any change to the pictures, so that no cache holds the old ones.
TRAIN, VAL, TEST = range(640), range(640, 740), range(740, 940)


def folder() -> Path:
    """Where the pictures are kept."""
    return (cache_home() / f"drawn-{VERSION}" / NAME).expanduser().resolve()


def read_drawn(path: Path, encoding: str) -> Dataset | None:
    """The built-in drawings. Any that are missing are drawn first."""
    root = folder()
    is_named = str(path) == NAME and not path.exists()  # A person's own folder comes first.
    if not is_named and path.expanduser().resolve() != root:
        return None
    train, val, test = ([_sample(root, n) for n in split] for split in (TRAIN, VAL, TEST))
    try:
        if not all(sample.path.exists() for sample in (*train, *val, *test)):
            _draw_missing(root, (*train, *val, *test))
    except OSError as error:
        raise UserError(
            f"{NAME} cannot be drawn into {root}: {reason(error)}. "
            "Set CAPTIONLAB_CACHE to another folder."
        ) from error
    return Dataset(root, NAME, train, val, test, cropped=True, subject=NAME)


def picture_of(number: int) -> Image.Image:
    """One bird, without the cache."""
    return draw(design(number))


def read_points(samples: Sequence[Sample]) -> dict[str, np.ndarray]:
    """Each picture's (15, 2) part points in pixels, numbered as CUB's are."""
    return {sample.id: part_points(design(_number(sample))) for sample in samples}


def _sample(root: Path, number: int) -> Sample:
    name = f"{number:04}.jpg"
    return Sample(name, root / name, describe(design(number), number))


def _number(sample: Sample) -> int:
    return int(sample.path.stem)


def _draw_missing(root: Path, samples: Sequence[Sample]) -> None:
    root.mkdir(parents=True, exist_ok=True)
    partial = root / ".partial.jpg"
    with FileLock(root / ".lock"):
        for sample in samples:
            if not sample.path.exists():
                picture_of(_number(sample)).save(partial, quality=92, subsampling=0)
                partial.replace(sample.path)
