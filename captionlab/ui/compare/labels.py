"""Places a plot's point labels so that none covers another. Plotly has no such option."""

from collections.abc import Sequence
from itertools import starmap
from typing import NamedTuple

FONT_SIZE, MARKER_SIZE = 11, 9
LETTER_WIDTH, LINE_HEIGHT = 6.6, 15  # generous, in pixels, for any sans-serif font of that size
# Plotly's name for each place, and its direction from the point. y runs upwards. The corners come
# first, since error bars and lines cross the others.
PLACES = {
    "top left": (-1, 1),
    "bottom right": (1, -1),
    "top right": (1, 1),
    "bottom left": (-1, -1),
    "top center": (0, 1),
    "bottom center": (0, -1),
    "middle right": (1, 0),
    "middle left": (-1, 0),
}


class Box(NamedTuple):
    """Its centre and its size, in pixels."""

    x: float
    y: float
    width: float
    height: float

    def meets(self, other: "Box") -> bool:
        across, up = (self.width + other.width) / 2, (self.height + other.height) / 2
        return abs(self.x - other.x) < across and abs(self.y - other.y) < up


def place_labels(
    points: Sequence[tuple[float, float]], texts: Sequence[str], sizes: Sequence[tuple[int, int]]
) -> list[str | None]:
    """A place for each label that is free in a plot of each of the `sizes`, or None.

    `points` are shares of the axes. Longer labels choose first.
    """
    taken = {
        (w, h): [Box(x * w, y * h, MARKER_SIZE, MARKER_SIZE) for x, y in points] for w, h in sizes
    }

    def is_free(size: tuple[int, int], box: Box) -> bool:
        inside = box.width / 2 <= box.x <= size[0] - box.width / 2
        return inside and not any(map(box.meets, taken[size]))

    chosen: list[str | None] = [None] * len(points)
    for index, text in sorted(enumerate(texts), key=lambda pair: -len(pair[1])):
        for place, direction in PLACES.items():
            boxes = {size: _beside(taken[size][index], text, *direction) for size in sizes}
            if all(starmap(is_free, boxes.items())):
                chosen[index] = place
                for size, box in boxes.items():
                    taken[size].append(box)
                break
    return chosen


def _beside(marker: Box, text: str, right: int, up: int) -> Box:
    width, gap = LETTER_WIDTH * len(text), MARKER_SIZE / 2 + 1
    x, y = marker.x + right * (gap + width / 2), marker.y + up * (gap + LINE_HEIGHT / 2)
    return Box(x, y, width, LINE_HEIGHT)
