"""CLIPScore against BLEU-4, as published and as measured, laid out for the lesson's two SVGs.

The Trade-off tab draws the same curves with Plotly, whose script outweighs the whole static page.
"""

import math
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from captionlab.evaluation.metrics.names import METRICS
from captionlab.evaluation.sweeps import published
from captionlab.evaluation.sweeps.curves import Curve, CurvePoint, in_words
from captionlab.evaluation.sweeps.figure import PAIRED, Look, bars_note, look_of
from captionlab.experiments.reproduce.claim import Conclusion
from captionlab.plotting import PLACES, Range, padded, place_labels
from captionlab.ui.tradeoff.selection import Choices, Selection
from captionlab.ui.tradeoff.shelf import shelf

X, Y = "bleu4", "clipscore"
WIDTH, HEIGHT = 290, 220  # inside the axes, in the SVG's units
MOST_TICKS = 6


class Score(NamedTuple):
    """One γ of a curve. `reach` is half of the 95% interval along each axis."""

    label: str  # such as "γ 3"
    x: float
    y: float
    reach: tuple[float, float] = (0, 0)


class Mark(NamedTuple):
    """A score in the SVG's units, in which y runs downwards."""

    score: Score
    x: float
    y: float
    reach: tuple[float, float]
    label: str  # empty where there is no room for it
    side: tuple[int, int]  # the label's direction from the mark: to the right, and up


class Panel(NamedTuple):
    lines: list[tuple[str, Look, list[Mark]]]  # for each guidance rule
    x_ticks: dict[str, float]  # where each label stands
    y_ticks: dict[str, float]
    width: int = WIDTH
    height: int = HEIGHT


class TradeOff(NamedTuple):
    published: Panel
    measured: Panel
    judged: str  # the name of the measured panel's vertical score
    photos: int
    bars: str  # what the measured intervals are
    conclusion: Conclusion | None


def trade_off() -> TradeOff:
    """The curves and the answer that the Trade-off tab opens on."""
    sweep = shelf()["thesis"].sweep
    selection = Selection.of(sweep, Choices(x=X, y=Y), of_twins=True)
    printed = {
        rule: [Score(in_words("gamma", gamma), row[X], row[Y]) for gamma, row in table.items()]
        for rule, table in published.CURVES.items()
    }
    bars = bars_note(selection.shown, X, selection.y)
    measured = {
        curve.rule: _scores(curve, selection.y, bars == PAIRED) for curve in selection.shown
    }
    judged, photos = METRICS[selection.y].label, selection.point["photos"]
    return TradeOff(panel(printed), panel(measured), judged, photos, bars, selection.conclusion())


def _scores(curve: Curve, y: str, is_paired: bool) -> list[Score]:
    def reach(point: CurvePoint, key: str) -> float:
        found = curve.change(point, key) if is_paired else point.estimate(key)
        return found.high - found.value

    return [Score(curve.label(p), p[X], p[y], (reach(p, X), reach(p, y))) for p in curve.points]


def panel(curves: Mapping[str, Sequence[Score]]) -> Panel:
    """Fit the curves, by rule, and their intervals into the axes."""
    scores = [score for curve in curves.values() for score in curve]
    across = padded([score.x + sign * score.reach[0] for score in scores for sign in (-1, 1)])
    up = padded([score.y + sign * score.reach[1] for score in scores for sign in (-1, 1)])
    x_scale, y_scale = WIDTH / (across[1] - across[0]), HEIGHT / (up[1] - up[0])
    points, texts = [(s.x, s.y) for s in scores], [s.label for s in scores]
    labels = iter(place_labels(points, texts, (across, up), [(WIDTH, HEIGHT)]))

    def x_of(value: float) -> float:
        return round((value - across[0]) * x_scale, 1)

    def y_of(value: float) -> float:
        return round((up[1] - value) * y_scale, 1)

    def mark(score: Score) -> Mark:
        label, place = next(labels)
        reach = round(score.reach[0] * x_scale, 1), round(score.reach[1] * y_scale, 1)
        return Mark(score, x_of(score.x), y_of(score.y), reach, label, PLACES[place])

    return Panel(
        [(rule, look_of(rule), list(map(mark, curve))) for rule, curve in curves.items()],
        {f"{tick:g}": x_of(tick) for tick in _ticks(across)},
        {f"{tick:g}": y_of(tick) for tick in _ticks(up)},
    )


def _ticks(span: Range) -> list[float]:
    """The multiples of a round step that lie in `span`."""
    low, high = span
    least = (high - low) / MOST_TICKS
    power = 10 ** math.floor(math.log10(least))
    step = next(power * factor for factor in (1, 2, 5, 10) if power * factor >= least)
    return list(step * np.arange(math.ceil(low / step), math.floor(high / step) + 1))
