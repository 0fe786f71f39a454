"""The one way to get an interval: Student's t, on the errors of the photos and of the seeds.

The photos' error comes from a bootstrap, since a metric such as BLEU is no mean over photos. Every
bootstrap draws the same photos, so the difference of two systems in each resample is paired.

*Draws* are a (seeds, 1 + resamples) array: a score on all the photos, and then in each resample.
"""

import math
from base64 import b64decode, b64encode
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np

from captionlab.evaluation.metrics.statistic import Statistic, Statistics

CONFIDENCE = 0.95
RESAMPLES = 1000
KEPT = 200  # the resamples that a file keeps, which give a standard error that is good to 5%
_AT_ONCE = 50

Seeds = Statistics | Sequence[Statistics]  # one result, or a system's results under several seeds


class Estimate(NamedTuple):
    """A score with its 95% interval."""

    value: float
    low: float
    high: float


class Difference(NamedTuple):
    """One system's score minus another's, with its 95% interval and a two-sided p."""

    value: float
    low: float
    high: float
    p: float


class Uncertainty(NamedTuple):
    """What one source of chance adds to an estimate: a squared standard error."""

    variance: float
    freedom: int  # degrees of freedom

    @classmethod
    def of_mean(cls, values: Sequence[float] | np.ndarray) -> "Uncertainty":
        """That of the mean of independent values. A single value shows none."""
        count = len(values)
        return cls(float(np.var(values, ddof=1)) / count if count > 1 else 0.0, count - 1)

    @classmethod
    def of_photos(cls, draws: np.ndarray, photos: int) -> "Uncertainty":
        """A bootstrap's variance is too small by (photos − 1) / photos, which this undoes."""
        variance = float(draws[:, 1:].mean(0).var(ddof=1))
        return cls(variance * photos / (photos - 1) if photos > 1 else 0.0, photos - 1)


def student(value: float, *parts: Uncertainty, confidence: float = CONFIDENCE) -> Difference:
    """The interval around `value`, and its p against 0.

    The degrees of freedom are Welch and Satterthwaite's, so they are few when a few seeds cause
    most of the variance. With the uncertainties of two means, this is Welch's test.
    """
    from scipy.special import stdtr, stdtrit  # Most commands start without scipy.

    value, variance = float(value), sum(part.variance for part in parts)
    if not variance:
        is_certain = value != 0 and any(part.freedom for part in parts)
        return Difference(value, value, value, 0.0 if is_certain else 1.0)
    freedom = 1 / sum((p.variance / variance) ** 2 / p.freedom for p in parts if p.variance)
    error = math.sqrt(variance)
    reach = float(stdtrit(freedom, (1 + confidence) / 2)) * error
    p = 2 * float(stdtr(freedom, -abs(value) / error))
    return Difference(value, value - reach, value + reach, p)


def estimate(draws: np.ndarray, photos: int) -> Estimate:
    """The mean over seeds of some draws, or of anything that is computed from them."""
    parts = Uncertainty.of_photos(draws, photos), Uncertainty.of_mean(draws[:, 0])
    return Estimate(*student(draws[:, 0].mean(), *parts)[:3])


def estimates(statistics: Seeds) -> dict[str, Estimate]:
    """Each metric's score. Several seeds give their mean."""
    seeds, found = _listed(statistics), {}
    for name, draws in _draws(seeds).items():
        value, low, high = estimate(draws, _photos(seeds[0]))
        least, most = _bounds([seed[name] for seed in seeds])
        found[name] = Estimate(value, min(value, max(low, least)), max(value, min(high, most)))
    return found


def differences(first: Seeds, second: Seeds) -> dict[str, Difference]:
    """`first` minus `second` on the same photos. Equally many seeds are paired too, in order."""
    ours, theirs = _draws(_listed(first)), _draws(_listed(second))
    photos, found = _photos(_listed(first)[0]), {}
    for name in filter(theirs.__contains__, ours):
        one, other = ours[name], theirs[name]
        gaps = (one.mean(0) - other.mean(0))[None]
        sides = [one - other] if len(one) == len(other) else [one, other]
        of_seeds = (Uncertainty.of_mean(side[:, 0]) for side in sides)
        found[name] = student(gaps[0, 0], Uncertainty.of_photos(gaps, photos), *of_seeds)
    return found


def pack(statistics: Statistics) -> dict[str, str]:
    """For a file: how far each of a metric's resamples lies from its score, as float16 in Base64.

    A sweep then gives paired intervals without its photos or references.
    """
    packed = {}
    for key, (draws,) in _draws([statistics], KEPT).items():
        packed[key] = b64encode((draws[1:] - draws[0]).astype("<f2").tobytes()).decode()
    return packed


def stored_draws(seeds: Sequence[Mapping[str, Any]], key: str) -> np.ndarray:
    """The inverse of `pack`, for rows of a sweep that differ only in their seed."""
    gaps = [np.frombuffer(b64decode(row["resamples"][key]), "<f2") for row in seeds]
    scores = np.array([[row[key]] for row in seeds], float)
    return np.asarray(scores + np.pad(np.array(gaps, float), ((0, 0), (1, 0))))


def _listed(statistics: Seeds) -> Sequence[Statistics]:
    return [statistics] if isinstance(statistics, Mapping) else statistics


def _photos(statistics: Statistics) -> int:
    return len(next(iter(statistics.values())).rows)


def _bounds(seeds: Sequence[Statistic]) -> tuple[float, float]:
    """Where an interval is cut: at 0 if no photo scores less, and at 1 if that is their best."""
    scores = np.concatenate([seed.by_photo() for seed in seeds])
    if (scores < 0).any():
        return -math.inf, math.inf
    return 0.0, 1.0 if np.nanmax(scores, initial=0) == 1 else math.inf


def _draws(seeds: Sequence[Statistics], resamples: int = RESAMPLES) -> dict[str, np.ndarray]:
    """The draws of each metric that every seed has."""
    shared = [name for name in seeds[0] if all(name in seed for seed in seeds)]
    parts = {name: [np.array([[seed[name].value] for seed in seeds])] for name in shared}
    for counts in _resamples(_photos(seeds[0]), resamples):
        for name, found in parts.items():
            found.append(np.stack([seed[name].reduce(counts @ seed[name].rows) for seed in seeds]))
    return {name: np.concatenate(found, 1) for name, found in parts.items()}


def _resamples(photos: int, resamples: int) -> Iterator[np.ndarray]:
    """How often each photo is drawn. The fixed seed is what pairs two systems, and two files."""
    rng = np.random.default_rng(0)
    for _ in range(resamples // _AT_ONCE):
        drawn = rng.integers(photos, size=(_AT_ONCE, photos))
        yield np.array([np.bincount(row, minlength=photos) for row in drawn], float)
