"""What the tab's terms mean, and what a sweep's curves show, in sentences."""

from collections.abc import Mapping, Sequence

from captionlab.evaluation.metrics.names import JUDGE_METRICS, METRICS
from captionlab.evaluation.sweeps.file import Row
from captionlab.evaluation.sweeps.table import Curve, curve_label

_MEANINGS = {
    **{f"bleu{n}": f"runs of up to {n} words shared with people's captions" for n in range(1, 5)},
    "meteor": "words and synonyms shared with people's captions",
    "rouge_l": "the longest sequence of words shared with a person's caption",
    "cider": "phrases shared with people's captions, with rare ones counting most",
    "spice": "objects and attributes shared with people's captions",
    "facts": "true (part, colour) claims in a caption, beyond what a blind guess gets",
    "right": "the share of (part, colour) claims that a person made too",
    "colour_f1": "how well the colours named agree with people's",
    "colour_precision": "the share of the colours named that people named too",
    "distinct": "the share of captions that differ from all others",
    "opening": "the share of captions that open in the commonest way",
    "flawed": "the share of captions that repeat a word, break off or contradict themselves",
    "length": "words in a caption",
}
_OF_A_JUDGE = (
    "how well a caption fits its photo, in the eyes of another model, the judge",
    "the judge's score, combined with likeness to people's captions",
    "the share of captions from which the judge picks out the right photo",
    "the share of captions for which the judge has the right photo in its top five",
)


def meaning(key: str) -> str:
    """Such as "BLEU-4: runs of up to 4 words shared with people's captions."."""
    judged = (_OF_A_JUDGE[keys.index(key)] for keys in JUDGE_METRICS.values() if key in keys)
    return f"{METRICS[key].label}: {_MEANINGS.get(key) or next(judged)}."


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
