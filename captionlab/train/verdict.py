"""Whether a run's best checkpoint is better, no better, or scored on too few photos to tell."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from captionlab.data.check import Report
from captionlab.data.dataset import Dataset
from captionlab.data.digests import originals
from captionlab.evaluation.metrics.intervals import CONFIDENCE, Uncertainty, student

FEWEST = 10  # validation photos, for any verdict
WORTHWHILE = 0.1  # a gain that counts, as a share of the rival's score

Answer = Literal["better", "no better", "too few photos to tell"]


class TrainingVerdict(NamedTuple):
    """`reason` is a sentence or two with the figures."""

    answer: Answer
    reason: str

    def __str__(self) -> str:
        return f"{self.answer.capitalize()}. {self.reason}"


def weigh(scores: np.ndarray, rivals: Mapping[str, np.ndarray], tried: int) -> TrainingVerdict:
    """Compare a score for each photo with each rival's scores for the same photos.

    "Better" needs the paired interval of every gain to lie above 0. "No better" needs one that
    does not, and that also rules out a worthwhile gain. The checkpoint is the best of `tried`, so
    the intervals are widened by Bonferroni's rule.
    """
    score, means = scores.mean(), {name: theirs.mean() for name, theirs in rivals.items()}
    closest_first = sorted(rivals, key=lambda name: abs(score - means[name]))
    intervals = {name: _interval(scores - rivals[name], tried) for name in closest_first}
    gains = "; ".join(
        f"{low:.1f} to {high:.1f} over {name}, at {means[name]:.1f}"
        for name, (low, high) in intervals.items()
    )
    figures = f"It scores {score:.1f} on {len(scores):,} validation photos. Its gain is {gains}."
    if not (unbeaten := [name for name, (low, _) in intervals.items() if low <= 0]):
        return TrainingVerdict("better", figures)
    for name in unbeaten:
        if intervals[name][1] <= (worthwhile := WORTHWHILE * abs(means[name])):
            ruled_out = f"That rules out a worthwhile gain, of {worthwhile:.1f}, over {name}."
            return TrainingVerdict("no better", f"{figures} {ruled_out}")
    undecided = f"Over {unbeaten[0]}, that allows both no gain and a worthwhile one."
    return TrainingVerdict("too few photos to tell", f"{figures} {undecided}")


def witnesses(dataset: Dataset) -> list[int]:
    """The places of the validation photos that repeat neither a training photo nor each other."""
    copies = originals([*dataset.train, *dataset.val])
    return [place for place, sample in enumerate(dataset.val) if sample.id not in copies]


def with_verdict_warning(report: Report) -> Report:
    """A dataset's check, which says so if the dataset can train and is too small for a verdict."""
    photos = len(witnesses(report.usable))
    if photos >= FEWEST or not report.trainable:
        return report
    return replace(report, warnings=(*report.warnings, too_few_photos(photos).reason))


def too_few_photos(photos: int) -> TrainingVerdict:
    """The verdict on fewer than `FEWEST` photos, whatever they score."""
    return TrainingVerdict(
        "too few photos to tell",
        f"A verdict on whether training helped needs {FEWEST} validation photos, and this has "
        f"{photos}, not counting copies. A dataset that names no splits needs {10 * FEWEST} "
        "photos for that.",
    )


def _interval(gains: np.ndarray, tried: int) -> tuple[float, float]:
    confidence = 1 - (1 - CONFIDENCE) / tried
    found = student(gains.mean(), Uncertainty.of_mean(gains), confidence=confidence)
    return found.low, found.high
