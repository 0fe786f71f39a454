"""What a sweep's curves show, in sentences."""

from collections.abc import Mapping, Sequence

from captionlab.evaluation.metrics.names import METRICS
from captionlab.evaluation.sweeps.file import Row
from captionlab.evaluation.sweeps.table import Curve, curve_label


def findings(found: Mapping[Curve, Sequence[Row]], x: str, y: str) -> list[str]:
    """A sentence for each curve: how both scores move, up to the γ that changes `y` most."""
    told = []
    for curve, points in found.items():
        first = min(points, key=lambda point: abs(point["gamma"] - 1))
        if later := [point for point in points if point["gamma"] > first["gamma"]]:
            last = max(later, key=lambda point: abs(point[y] - first[y]))
            moves = " and ".join(_move(first, last, key) for key in dict.fromkeys([y, x]))
            span = f"from γ {first['gamma']:g} to {last['gamma']:g}"
            told.append(f"Under {curve_label(*curve)}, {span}, {moves}.")
    return told


def _move(first: Row, last: Row, key: str) -> str:
    """A change that stays inside the first point's 95% interval is not called one."""
    label, show = METRICS[key].label, METRICS[key].show
    if first[f"{key}_low"] <= last[key] <= first[f"{key}_high"]:
        return f"{label} stays within its noise ({show(first[key])} to {show(last[key])})"
    verb = "rises" if last[key] > first[key] else "falls"
    return f"{label} {verb} from {show(first[key])} to {show(last[key])}"
