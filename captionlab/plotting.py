"""One look for every Plotly figure, in light and in dark, with labels that cover no other."""

from collections.abc import Sequence
from itertools import starmap
from typing import NamedTuple

import plotly.graph_objects as go

# Okabe and Ito's colours, which readers with any common colour blindness tell apart.
COLOURS = ("#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#D55E00")
# The server cannot know a page's theme, so lines are a grey that shows on both.
MUTED, GRID = "#7c8490", "rgba(124, 132, 144, 0.22)"
CLEAR = "rgba(0, 0, 0, 0)"
FONTS = ("system-ui", "-apple-system", "Segoe UI", "Roboto", "Helvetica Neue", "sans-serif")
_UNUSED = ("select", "lasso")  # tools of the toolbar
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

Range = tuple[float, float]


def styled(figure: go.Figure) -> go.Figure:
    """Give `figure` the app's look. The page's CSS then colours its text for the current theme."""
    axes: dict[str, object]
    axes = {"gridcolor": GRID, "linecolor": GRID, "zerolinecolor": GRID, "automargin": True}
    axes |= {"title": {"font_size": 14, "standoff": 8}}
    layout = go.Layout(
        colorway=COLOURS,
        font={"family": ", ".join(FONTS), "size": 13, "color": MUTED},
        xaxis=axes,
        yaxis=axes,
        modebar={"color": MUTED, "activecolor": COLOURS[0], "bgcolor": CLEAR, "remove": _UNUSED},
        margin={"l": 10, "r": 10, "t": 40, "b": 10},
    )
    return figure.update_layout(
        template={"layout": layout}, paper_bgcolor=CLEAR, plot_bgcolor=CLEAR
    )


class Rectangle(NamedTuple):
    """Its centre and its size, in pixels."""

    x: float
    y: float
    width: float
    height: float

    def meets(self, other: "Rectangle") -> bool:
        across, up = (self.width + other.width) / 2, (self.height + other.height) / 2
        return abs(self.x - other.x) < across and abs(self.y - other.y) < up


def padded(values: Sequence[float]) -> Range:
    """An axis's range that leaves room for labels beside the outermost `values`."""
    margin = 0.09 * (max(values) - min(values)) or 0.5
    return min(values) - margin, max(values) + margin


def place_labels(
    points: Sequence[tuple[float, float]],
    texts: Sequence[str],
    ranges: tuple[Range, Range],
    areas: Sequence[tuple[int, int]],
) -> list[tuple[str, str]]:
    """Each point's `text` and `textposition`. A label that finds no room is left empty.

    A place must be free in a plot of each of the `areas`, which are the sizes inside the axes, in
    pixels. Longer labels choose first. On a log axis, give the logarithms. Plotly has no
    option that does this.
    """
    (left, right), (bottom, top) = ranges
    shares = [((x - left) / (right - left), (y - bottom) / (top - bottom)) for x, y in points]
    taken = {
        (w, h): [Rectangle(x * w, y * h, MARKER_SIZE, MARKER_SIZE) for x, y in shares]
        for w, h in areas
    }

    def is_free(area: tuple[int, int], box: Rectangle) -> bool:
        inside = box.width / 2 <= box.x <= area[0] - box.width / 2
        return inside and not any(map(box.meets, taken[area]))

    placed = [("", "top center")] * len(points)
    for index, text in sorted(enumerate(texts), key=lambda pair: -len(pair[1])):
        for place, direction in PLACES.items() if text else ():
            boxes = {area: _beside(taken[area][index], text, *direction) for area in areas}
            if all(starmap(is_free, boxes.items())):
                placed[index] = text, place
                for area, box in boxes.items():
                    taken[area].append(box)
                break
    return placed


def _beside(marker: Rectangle, text: str, right: int, up: int) -> Rectangle:
    width, gap = LETTER_WIDTH * len(text), MARKER_SIZE / 2 + 1
    x, y = marker.x + right * (gap + width / 2), marker.y + up * (gap + LINE_HEIGHT / 2)
    return Rectangle(x, y, width, LINE_HEIGHT)
