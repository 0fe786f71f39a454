"""What a visitor has chosen in the tab, and the curves and the point that this comes to."""

import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from captionlab.errors import UserError
from captionlab.evaluation.metrics.names import JUDGE_METRICS, METRICS
from captionlab.evaluation.sweeps.curves import Curve, CurvePoint, curves_of, point_rows
from captionlab.evaluation.sweeps.figure import INTERVALS, LAYERS
from captionlab.evaluation.sweeps.file import Sweep
from captionlab.experiments.reproduce.claim import FREE, Conclusion, conclude, twin_curves
from captionlab.models.guidance import RULES
from captionlab.schema import Schema

MOST_AT_FIRST = 3  # curves over γ, which lie close together


class Choices(Schema):
    """The tab's one state, which the page holds. A blank or stale choice means the default."""

    sweep: str = ""  # a key of the shelf, or the id of the visitor's own sweep
    x: str = ""
    y: str = ""
    layers: tuple[str, ...] = (INTERVALS,)
    curves: tuple[str, ...] | None = None  # the names of those to draw
    curve: str = ""  # that of the chosen point
    point: str = ""  # its label on that curve, such as "γ 3"
    page: int = 0  # of its captions

    @classmethod
    def read(cls, text: str | None) -> Self:
        try:
            return cls.parse(json.loads(text or "{}"))
        except (ValueError, TypeError, UserError):
            return cls()


@dataclass(frozen=True)
class Selection:
    """`curves` hold only points that have both axes. `curve` and `point` are the chosen ones."""

    sweep: Sweep
    x: str
    y: str
    layers: Sequence[str]
    curves: Sequence[Curve]
    shown: Sequence[Curve]
    curve: Curve
    point: CurvePoint
    of_twins: bool

    @classmethod
    def of(cls, sweep: Sweep, choices: Choices, of_twins: bool = False) -> Self:
        """`sweep` must have a point."""
        x, y = _axes(sweep, choices)
        whole = _curves_of(sweep, of_twins, (x, y))
        curves = [curve for found in whole if (curve := found.having(x, y)).points]
        # The unguided point needs no line of its own where a curve starts at it.
        starts = {curve.start for curve in curves if len(curve.points) > 1}
        curves = [curve for curve in curves if len(curve.points) > 1 or curve.start not in starts]
        opening = _opening_curves(curves, y, of_twins)
        curves = [*opening, *(curve for curve in curves if curve not in opening)]
        shown = [curve for curve in curves if curve.name in (choices.curves or ())]
        if not shown and choices.curves != ():
            shown = opening
        curve = next((c for c in shown if c.name == choices.curve), (shown or curves)[0])
        labelled = (point for point in curve.points if curve.label(point) == choices.point)
        point = next(labelled, best_point(curve, y))
        layers = [name for name in LAYERS if name in choices.layers]
        return cls(sweep, x, y, layers, curves, shown, curve, point, of_twins)

    @property
    def is_about_guidance(self) -> bool:
        """Otherwise its curves follow steps or a sampler's option, unlike the thesis's."""
        return all(curve.along == "gamma" for curve in self.curves)

    def conclusion(self) -> Conclusion | None:
        """From all of the sweep's curves, so that hiding one cannot change the answer."""
        whole = _curves_of(self.sweep, self.of_twins)
        return conclude(whole, self.judged) if self.judged else None

    @property
    def judged(self) -> str | None:
        """The judge's score to test the claim by: the one on show, or else the sweep's first."""
        scores = judges_scores(self.sweep)
        return self.y if self.y in scores else next(iter(scores), None)


def judges_scores(sweep: Sweep) -> list[str]:
    """CLIPScore first, if the sweep has it."""
    return [keys[0] for keys in JUDGE_METRICS.values() if keys[0] in sweep.metrics]


def best_point(curve: Curve, key: str) -> CurvePoint:
    best = max if METRICS[key].higher_is_better else min
    return best(curve.points, key=lambda point: point[key])


def _curves_of(sweep: Sweep, of_twins: bool, axes: Sequence[str] = ()) -> list[Curve]:
    return twin_curves(sweep) if of_twins else curves_of(point_rows(sweep), axes)


def _axes(sweep: Sweep, choices: Choices) -> tuple[str, str]:
    """A judge's score by BLEU-4, or quality by passes where the steps vary and γ does not."""
    varies_gamma = len({point["gamma"] for point in sweep.points}) > 1
    by_passes = not varies_gamma and any("changes" in point for point in sweep.points)
    usual = ["cider"] * by_passes + [*judges_scores(sweep), "cider", "rouge_l"]
    x = choices.x if choices.x in sweep.metrics else "passes" if by_passes else "bleu4"
    y = next(key for key in (choices.y, *usual) if key in sweep.metrics)
    if any(x in point and y in point for point in sweep.points):
        return x, y
    return "bleu4", y


def _opening_curves(curves: Sequence[Curve], y: str, of_twins: bool) -> list[Curve]:
    """The thesis's two curves and then, but for twins, each other rule's best."""
    if of_twins and (two := [c for c in curves if c.rule == FREE or c.masks_as_thesis]):
        return sorted(two, key=lambda curve: curve.rule != FREE)
    if len(curves) <= MOST_AT_FIRST or any(curve.along != "gamma" for curve in curves):
        return sorted(curves, key=lambda curve: curve.rule != FREE)[: 2 * MOST_AT_FIRST]

    def rank(curve: Curve) -> tuple[int, float]:
        place = 0 if curve.rule == FREE else 1 if curve.masks_as_thesis else 2
        return place, -best_point(curve, y)[y]

    firsts: dict[str, Curve] = {}
    for curve in sorted(curves, key=rank):
        if RULES[curve.rule].uses_gamma:
            firsts.setdefault(curve.rule, curve)
    return list(firsts.values())[:MOST_AT_FIRST]
