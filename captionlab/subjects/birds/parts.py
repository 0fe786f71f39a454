"""The words for a bird's parts and broad kinds, and where CUB's annotators marked each part."""

import re
from collections.abc import Callable, Sequence
from typing import NamedTuple

import numpy as np
from PIL import Image

from captionlab.data.dataset import Dataset, Sample
from captionlab.data.photos import Box, photo_size
from captionlab.subjects.birds import cub, drawn


class Part(NamedTuple):
    """`points` are CUB's part ids, from 1."""

    nouns: str
    points: tuple[int, ...]


# In the order in which a detailed caption names them.
PARTS = {
    "crown": Part("crown head forehead cap crest hood", (5, 6)),
    "face": Part("face cheek cheeks eyebrow eyebrows superciliary superciliaries malar", (7, 11)),
    "eye": Part("eye eyes eyering eyerings", (7, 11)),
    "nape": Part("nape neck", (10,)),
    "throat": Part("throat chin", (15,)),
    "breast": Part("breast breasts chest", (4,)),
    "belly": Part("belly abdomen stomach underbelly underside vent side sides flank flanks", (3,)),
    "back": Part("back rump mantle", (1,)),
    "wing": Part("wing wings wingbar wingbars primaries secondaries covert coverts", (9, 13)),
    "tail": Part("tail rectrices retrices", (14,)),
    "leg": Part("leg legs feet foot tarsus tarsuses tarsi thigh thighs", (8, 12)),
    "beak": Part("beak bill", (2,)),
    "body": Part("bird body feathers plumage", ()),
}
PART_OF = {noun: name for name, part in PARTS.items() for noun in part.nouns.split()}
LOCATED = tuple(name for name, part in PARTS.items() if part.points)
TRUNK = ("breast", "belly", "back", "wing")
# What a person would paint over in one go.
REGIONS = {
    "head": ("crown", "face", "eye", "nape", "throat", "beak"),
    "wings": ("wing",),
    "belly and breast": ("belly", "breast"),
    "tail": ("tail",),
    "legs": ("leg",),
    "beak": ("beak",),
    "crown": ("crown",),
    "back and wings": ("back", "wing"),
}


def marked_pixels(dataset: Dataset, samples: Sequence[Sample]) -> dict[str, np.ndarray]:
    """The (15, 2) part points of the photos that have them, in pixels, by id."""
    if dataset.layout == drawn.NAME:
        return drawn.read_points(samples)
    return cub.read_points(dataset.root) if dataset.layout == "cub" else {}


def part_points(
    dataset: Dataset, samples: Sequence[Sample], framed: Callable[[Image.Image, Box], Box]
) -> np.ndarray | None:
    """(photos, 15, 2): x and y in fractions of what a tokenizer's `framed` keeps of each photo.

    A point that cannot be seen there is NaN. A dataset without part points gives None.
    """
    pixels = marked_pixels(dataset, samples)
    if not any(sample.id in pixels for sample in samples):
        return None
    points = np.full((len(samples), cub.POINTS, 2), np.nan, np.float32)
    for row, sample in zip(points, samples, strict=True):
        if sample.id in pixels:
            size = photo_size(sample.path)
            box = np.array(framed(Image.new("1", size), sample.box or Box()))
            row[:] = (pixels[sample.id] / size - box[:2]) / (box[2:] - box[:2])
    points[(np.abs(points - 0.5) > 0.55).any(-1)] = np.nan  # A box often just clips a beak's tip.
    return points.clip(0, 1 - 1e-6)


def describable(seen: np.ndarray) -> list[str]:
    """The parts that a caption may describe, given a flag for each of `LOCATED`.

    The body needs half of the trunk to show. With no part left to see, a caption guesses at all.
    """
    parts = [part for part, flag in zip(LOCATED, seen, strict=True) if flag] or list(LOCATED)
    return [*parts, "body"] if 2 * len(set(parts) & set(TRUNK)) >= len(TRUNK) else parts


def points_of(points: np.ndarray, parts: Sequence[str]) -> np.ndarray:
    """(n, 2): the visible points of these parts, among one photo's (15, 2)."""
    chosen = points[sorted({point - 1 for part in parts for point in PARTS[part].points})]
    return np.asarray(chosen[~np.isnan(chosen[:, 0])])


def box_around(points: np.ndarray, grid: int, margin: float) -> np.ndarray:
    """(grid²,) bool: the codes whose centres lie within `margin` codes of the points' box."""
    if not len(points):
        return np.zeros(grid * grid, bool)
    centres = np.arange(grid)[:, None] + 0.5
    low, high = points.min(0) * grid - margin, points.max(0) * grid + margin
    across, down = ((centres >= low) & (centres <= high)).T
    return np.asarray(np.outer(down, across).ravel())


# The kinds that most people can tell apart, each with the last words of its species' English names.
_FAMILIES = {
    "duck": "duck gadwall mallard merganser teal",
    "hummingbird": "hummingbird violetear",
    "kingfisher": "kingfisher",
    "seabird": "albatross auklet cormorant frigatebird fulmar guillemot gull jaeger kittiwake "
    "puffin tern",
    "songbird": "blackbird bobolink bunting cardinal catbird chat cowbird creeper finch flycatcher "
    "goldfinch grosbeak junco kingbird lark meadowlark mockingbird nuthatch oriole ovenbird pewee "
    "pipit redstart sayornis shrike sparrow starling swallow tanager thrasher towhee vireo warbler "
    "waterthrush waxwing wren yellowthroat",
    "waterbird": "grebe loon pelican",
    "woodpecker": "flicker woodpecker",
}
KINDS = tuple(_FAMILIES)
_KIND_OF = {family: kind for kind, families in _FAMILIES.items() for family in families.split()}


def kind_of(species: str) -> str:
    """The kind of a species such as "087.Mallard", or "bird" for any other name."""
    return _KIND_OF.get(re.split(r"[\W_]", species.lower())[-1], "bird")
