"""A sweep's points as named rows, and joined into curves that each follow one setting."""

import math
from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Sequence
from dataclasses import dataclass, replace
from numbers import Real
from operator import itemgetter
from statistics import fmean
from typing import Any

import numpy as np

from captionlab.evaluation.frames import Row, score_columns
from captionlab.evaluation.metrics.intervals import (
    Estimate,
    estimate,
    stored_draws,
)
from captionlab.evaluation.metrics.names import METRICS
from captionlab.evaluation.sweeps import published
from captionlab.evaluation.sweeps.file import Sweep
from captionlab.evaluation.sweeps.grid import SWEPT
from captionlab.evaluation.table import ENDS
from captionlab.models.guidance import RULES
from captionlab.models.settings import Settings

_INTERNAL = ("changes", "other_model", "weights", "settings", "code", "source", "ablation")
_OF_GUIDANCE = (*SWEPT, "mask")  # An unguided caption depends on none of these.
_SHORT_NAMES = {"gamma": "γ", "mask_rate": "rate"}


@dataclass(frozen=True, eq=False)
class CurvePoint:
    """The rows of one setting, a row for each seed."""

    seeds: Sequence[Row]

    def __contains__(self, key: str) -> bool:
        return all(key in row for row in self.seeds)

    def __getitem__(self, key: str) -> Any:
        """A setting, or a score's mean over the seeds."""
        return fmean(row[key] for row in self.seeds) if key in METRICS else self.seeds[0][key]

    def can_pair(self, key: str) -> bool:
        """Whether it has the resamples for a paired interval. A baseline has none."""
        return all(key in row.get("resamples", ()) for row in self.seeds)

    def estimate(self, key: str) -> Estimate:
        """A score with its own interval. Without resamples, the seeds' intervals are averaged."""
        if len(self.seeds) > 1 and self.can_pair(key):
            return estimate(stored_draws(self.seeds, key), int(self["photos"]))
        columns = (key + end for end in ("", *ENDS))  # A score may come without its interval.
        return Estimate(*(fmean(row.get(c, math.nan) for row in self.seeds) for c in columns))

    def scores(self, keys: Iterable[str]) -> Row:
        """Those of `keys` that it has, as a table's columns."""
        return score_columns({key: self.estimate(key) for key in keys if key in self})

    @property
    def is_unguided(self) -> bool:
        """A rule that declares no weights is taken to do nothing at γ 1, as Eq. 4.11 does."""
        weight = RULES[self["guidance"]].weight
        return bool(weight(self["gamma"]) == 0 if weight else self["gamma"] == 1)


@dataclass(frozen=True, eq=False)
class Curve:
    """Points in the order of the setting `along`. Changes are measured from `start`."""

    name: str
    along: str
    points: Sequence[CurvePoint]

    @property
    def rule(self) -> str:
        return str(self.points[-1]["guidance"])

    @property
    def mask_rate(self) -> float:
        return float(self.points[-1]["mask_rate"])

    @property
    def masks_as_thesis(self) -> bool:
        return published.masks_as_thesis(self.points[-1].seeds[0])

    @property
    def start(self) -> CurvePoint:
        """The unguided point of a curve over γ, and otherwise the first."""
        unguided = (point for point in self.points if self.along == "gamma" and point.is_unguided)
        return next(unguided, self.points[0])

    def label(self, point: CurvePoint) -> str:
        """Such as "γ 3" or "steps 8"."""
        if self.along == "gamma" and not RULES[point["guidance"]].uses_gamma:
            return "unguided"
        return in_words(self.along, point[self.along])

    def having(self, *keys: str) -> "Curve":
        """Only the points that have all of `keys`. A second judge may have scored just a few."""
        return replace(self, points=[p for p in self.points if all(key in p for key in keys)])

    def can_pair(self, key: str) -> bool:
        return all(point.can_pair(key) for point in self.points)

    def moved(self, point: CurvePoint, key: str) -> np.ndarray:
        """How a score differs from the start's, in the shape of `stored_draws`."""
        after, before = (stored_draws(one.seeds, key) for one in (point, self.start))
        return np.asarray(after - (before if len(before) == len(after) else before.mean(0)))

    def change(self, point: CurvePoint, key: str) -> Estimate:
        """`moved`, with its paired 95% interval."""
        return estimate(self.moved(point, key), point["photos"])


def sweep_rows(sweep: Sweep) -> list[Row]:
    """A varied setting gets a column, as `gamma` has. The seeds of a point share its name."""
    points = [
        {"kind": "point", "name": "", "model": row.get("other_model", sweep.header["model"])}
        | row.get("changes", {})
        | {key: value for key, value in row.items() if key not in _INTERNAL}
        for row in sweep.points
    ]
    for point, name in zip(points, _point_names(sweep), strict=True):
        point["name"] = f"{point['model']}, {point['label']}" if "label" in point else name
    return points + sweep.baselines


def point_rows(sweep: Sweep) -> list[Row]:
    """Its points as rows, each with its mask and with every setting that the sweep varies."""
    varied = {key for point in sweep.points for key in point.get("changes", {})}
    shared = {key: value for key, value in sweep.header["settings"].items() if key in varied}
    rows = [
        {"mask": (sweep.header | point)["settings"]["mask"]} | row
        for point, row in zip(sweep.points, sweep_rows(sweep), strict=False)
    ]
    # Where the sampler varies, a point holds just the settings that its sampler reads.
    return [row if "sampler" in row else shared | row for row in rows]


def settings_in(rows: Sequence[Row]) -> list[str]:
    """The columns that say how a caption was made, the model and the sampler first."""
    known = dict.fromkeys(["model", "sampler", "guidance", "mask", "mask_rate", *Settings.names()])
    return [key for key in known if any(key in row for row in rows)]


def curves_of(rows: Sequence[Row], axes: Collection[str] = ()) -> list[Curve]:
    """Each curve follows the setting that is among `axes`, or else the one that suits them."""
    settings = settings_in(rows)
    on_axis = next((key for key in axes if key in settings), None)
    points = [
        CurvePoint(sorted(seeds, key=lambda row: row["seed"]))
        for seeds in _grouped(rows, lambda row: _values(row, settings))
    ]
    kinds = [key for key in settings if key != on_axis and not _is_number(rows, key)]
    curves = []
    for family in _alike(points, kinds):
        along = on_axis or _followed(family, settings, "passes" in axes)
        family = [point for point in family if along in point]
        if _is_number(rows, along):
            family.sort(key=itemgetter(along))
        for found in _alike(family, [key for key in settings if key != along]):
            if along == "gamma" and not on_axis:
                found = _from_unguided(found, points, settings)
            curves.append(Curve("", along, found))
    return [replace(curve, name=_name(curve, curves, settings)) for curve in curves]


def in_words(key: str, value: object) -> str:
    if key in ("model", "sampler", "guidance", "mask"):
        return "unguided" if (key, value) == ("guidance", "none") else str(value)
    shown = f"{value:g}" if isinstance(value, float) else value
    return f"{_SHORT_NAMES.get(key, key)} {shown}"


def pareto_front(points: Sequence[CurvePoint], x: str, y: str) -> list[CurvePoint]:
    """The points that no other equals on one metric and beats on the other, in order of `x`."""

    def merit(point: CurvePoint) -> tuple[float, ...]:
        return tuple(point[key] * (1 if METRICS[key].higher_is_better else -1) for key in (x, y))

    front: list[CurvePoint] = []
    for point in sorted(points, key=merit, reverse=True):
        if not front or merit(point)[1] > merit(front[-1])[1]:
            front.append(point)
    return sorted(front, key=lambda point: point[x])


def _point_names(sweep: Sweep) -> list[str]:
    """Each point's model, with those of its settings that differ among that model's points."""
    settings = [
        {key: row[key] for key in ("guidance", "gamma", "mask_rate")} | row.get("changes", {})
        for row in sweep.points
    ]
    models = [row.get("other_model", sweep.header["model"]) for row in sweep.points]
    names = []
    for model, own in zip(models, settings, strict=True):
        siblings = [other for name, other in zip(models, settings, strict=True) if name == model]
        rule = RULES[own["guidance"]]
        unused = {"gamma": not rule.uses_gamma, "mask_rate": rule.mask_rate is not None}
        varied = [k for k in own if not unused.get(k) and any(s.get(k) != own[k] for s in siblings)]
        varied.sort(key=lambda key: key != "sampler")
        words = [in_words(key, own[key]) for key in varied]
        label = str(model)
        names.append(", ".join([label, *words] if len(set(models)) > 1 else words) or label)
    return names


def _followed(family: Sequence[CurvePoint], settings: Sequence[str], by_passes: bool) -> str:
    """γ where it varies, and otherwise the varied setting that changes the passes most."""

    def spread_of_passes(key: str) -> float:
        groups = _grouped([p for p in family if "passes" in p], lambda point: point[key])
        return float(np.ptp([fmean(p["passes"] for p in group) for group in groups] or [0]))

    common = [key for key in settings if all(key in point for point in family)]
    varied = [key for key in common if len({str(point[key]) for point in family}) > 1]
    others = [key for key in varied if key not in SWEPT]
    if others and (by_passes or "gamma" not in varied):
        return max(others, key=spread_of_passes)
    return "gamma"


def _from_unguided(
    found: list[CurvePoint], points: Sequence[CurvePoint], settings: Sequence[str]
) -> list[CurvePoint]:
    """A curve with no unguided point of its own starts at the sweep's, if it has one."""
    if any(point.is_unguided for point in found):
        return found
    rest = [key for key in settings if key not in _OF_GUIDANCE]
    wanted = _values(found[0].seeds[0], rest)
    starts = [p for p in points if p["guidance"] == "none" and _values(p.seeds[0], rest) == wanted]
    return [*starts[:1], *found]


def _name(curve: Curve, curves: Sequence[Curve], settings: Sequence[str]) -> str:
    """The settings that tell it from the other curves, and its mask from the thesis's."""
    own = _telling(curve, settings)
    others = [_telling(other, settings) for other in curves]
    always = ["guidance", "mask_rate"] if curve.along == "gamma" else []
    if always and own.get("mask") != published.MASK:
        always.append("mask")
    words = [
        in_words(key, value)
        for key, value in own.items()
        if key in always or any(other.get(key, value) != value for other in others)
    ]
    return ", ".join(words) or str(own.get("model", curve.along))


def _telling(curve: Curve, settings: Sequence[str]) -> Row:
    """Its fixed settings, without those that its rule ignores."""
    rule, row = RULES[curve.rule], curve.points[-1].seeds[0]
    ignored = {curve.along}
    if rule.mask_rate is not None:
        ignored |= {"mask", "mask_rate"}
    if not rule.uses_gamma:
        ignored.add("gamma")
    return {key: row[key] for key in settings if key in row and key not in ignored}


def _is_number(rows: Sequence[Row], key: str) -> bool:
    values = [row[key] for row in rows if key in row]
    return all(isinstance(value, Real) and not isinstance(value, bool) for value in values)


def _values(row: Row, keys: Sequence[str]) -> Hashable:
    return tuple(str(row.get(key)) for key in keys)


def _alike(points: Sequence[CurvePoint], keys: Sequence[str]) -> list[list[CurvePoint]]:
    return _grouped(points, lambda point: _values(point.seeds[0], keys))


def _grouped(items: Sequence[Any], by: Callable[[Any], Hashable]) -> list[list[Any]]:
    groups = defaultdict(list)
    for item in items:
        groups[by(item)].append(item)
    return list(groups.values())
