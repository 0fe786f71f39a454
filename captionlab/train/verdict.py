"""Whether a run's best checkpoint is better, no better, or scored on too few photos to tell."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from captionlab.data.check import Report
from captionlab.data.dataset import Dataset
from captionlab.data.digests import originals

FEWEST = 10  # validation photos, for any verdict
ENOUGH = 100  # on so many, a gain within the noise is too small to count
CONFIDENCE = 0.95

Answer = Literal["better", "no better", "too few photos to tell"]


class Verdict(NamedTuple):
    """`reason` is a sentence or two with the figures."""

    answer: Answer
    reason: str

    def __str__(self) -> str:
        return f"{self.answer.capitalize()}. {self.reason}"


def weigh(scores: np.ndarray, rivals: Mapping[str, np.ndarray], tried: int) -> Verdict:
    """Compare a score for each photo with each rival's scores for the same photos.

    "Better" needs the paired interval of every gain to lie above 0. The checkpoint is the best of
    `tried`, so the intervals are widened by Bonferroni's rule.
    """
    photos = len(scores)
    if photos < FEWEST:
        return Verdict("too few photos to tell", _too_few(photos))
    intervals = {name: _interval(scores - theirs, tried) for name, theirs in rivals.items()}
    ahead = all(scores.mean() > theirs.mean() for theirs in rivals.values())
    closest = min(rivals, key=lambda name: intervals[name][0] if ahead else -rivals[name].mean())
    low, high = intervals[closest]
    against = ", ".join(f"{theirs.mean():.1f} for {name}" for name, theirs in rivals.items())
    reason = (
        f"It scores {scores.mean():.1f} on {photos:,} validation photos, against {against}. "
        f"Its gain over {closest} lies between {low:.1f} and {high:.1f}."
    )
    if low > 0:
        return Verdict("better", reason)
    return Verdict("too few photos to tell" if ahead and photos < ENOUGH else "no better", reason)


def witnesses(dataset: Dataset) -> list[int]:
    """The places of the validation photos that repeat neither a training photo nor each other."""
    copies = originals([*dataset.train, *dataset.val])
    return [place for place, sample in enumerate(dataset.val) if sample.id not in copies]


def with_verdict_warning(report: Report) -> Report:
    """A dataset's check, which says so if the dataset can train and is too small for a verdict."""
    photos = len(witnesses(report.usable))
    if photos >= FEWEST or not report.trainable:
        return report
    return replace(report, warnings=(*report.warnings, _too_few(photos)))


def _too_few(photos: int) -> str:
    return (
        f"A verdict on whether training helped needs {FEWEST} validation photos, and this has "
        f"{photos}, not counting copies. A dataset that names no splits needs {10 * FEWEST} "
        "photos for that."
    )


def _interval(gains: np.ndarray, tried: int) -> tuple[float, float]:
    """Student's interval for the mean. A bootstrap's is too narrow on ten photos."""
    from scipy.special import stdtrit

    reach = stdtrit(len(gains) - 1, 1 - (1 - CONFIDENCE) / (2 * tried))
    margin = reach * gains.std(ddof=1) / np.sqrt(len(gains))
    return float(gains.mean() - margin), float(gains.mean() + margin)
