"""A metric as sums over photos, which is all that a bootstrap needs."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike


@dataclass(frozen=True, eq=False)
class Statistic:
    """`rows` has a row of counts a photo; `reduce` turns (..., K) sums of rows into scores."""

    rows: np.ndarray
    reduce: Callable[[np.ndarray], np.ndarray]

    @property
    def value(self) -> float:
        return float(self.reduce(self.rows.sum(0)))

    def by_photo(self) -> np.ndarray:
        """Each photo's own score; NaN for one that does not count."""
        return np.where(self.rows.any(1), self.reduce(self.rows), np.nan)

    def on(self, photos: Sequence[int]) -> "Statistic":
        """The score of only some photos."""
        return Statistic(self.rows[list(photos)], self.reduce)


Statistics = Mapping[str, Statistic]


def mean(values: ArrayLike, counted: ArrayLike = 1.0) -> Statistic:
    """The mean of one value a photo, over the photos that are `counted`."""
    values, counted = np.broadcast_arrays(np.asarray(values, float), np.asarray(counted, float))
    return Statistic(np.stack([values * counted, counted], 1), _ratio)


def _ratio(sums: np.ndarray) -> np.ndarray:
    return sums[..., 0] / np.maximum(sums[..., 1], 1e-12)
