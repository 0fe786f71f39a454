"""Scores as one pandas DataFrame, with a row a system and a column a metric.

A row's `result` is a `Scored`, which holds what a paired test or a pooling of seeds needs.
"""

import json
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import pandas as pd

from captionlab.evaluation.metrics.intervals import estimates
from captionlab.evaluation.metrics.names import METRICS, OF_THE_SET
from captionlab.evaluation.metrics.statistic import Statistic, mean
from captionlab.evaluation.scorer import Scorer
from captionlab.evaluation.table import ENDS
from captionlab.models.settings import Settings

Row = dict[str, Any]


@dataclass(frozen=True, eq=False, repr=False)
class Scored:
    """One caption for each of some photos, scored when first asked.

    Results of one `system`, such as a model with its settings, differ only in their `seed`.
    """

    photos: Sequence[str]
    captions: Sequence[str]
    scorer: Scorer
    passes: Sequence[int] = ()
    system: Hashable = None
    seed: int | None = None

    @cached_property
    def statistics(self) -> dict[str, Statistic]:
        return self.measure()

    def measure(self, stage: str = "Scoring") -> dict[str, Statistic]:
        """`statistics`, with its progress shown as `stage`."""
        found = self.scorer.measure(self.captions, stage)
        return found | ({"passes": mean(self.passes)} if self.passes else {})

    def beside_person(self) -> "Scored":
        """The same captions, against only the references that the person is scored against."""
        if self.scorer.is_persons:
            return self
        kept, _, scorer = self.scorer.person
        photos, captions = [self.photos[i] for i in kept], [self.captions[i] for i in kept]
        passes = [self.passes[i] for i in kept] if self.passes else ()
        return replace(self, photos=photos, captions=captions, scorer=scorer, passes=passes)

    def row(self, kind: str, name: str, **about: Any) -> Row:
        """Its row of a `frame`."""
        scores = score_columns(estimates(self.statistics))
        return {"kind": kind, "name": name, **about, **scores, "result": self}

    def by_photo(self) -> pd.DataFrame:
        """A row a photo. BLEU is that caption's own, and a share of nothing is NaN."""
        kept = {k: s for k, s in self.statistics.items() if k not in OF_THE_SET}
        scores = {key: kept[key].by_photo() for key in METRICS if key in kept}
        return pd.DataFrame({"photo": self.photos, "caption": self.captions, **scores})

    def __repr__(self) -> str:
        return f"<{len(self.captions)} captions>"


def system_of(weights: str, code: str, settings: Settings) -> Hashable:
    """A `Scored.system`, from the digests of a model's weights and plugins, and its settings."""
    return weights, code, json.dumps(settings.model_dump(mode="json"), sort_keys=True)


def score_columns(scores: Mapping[str, Sequence[float]]) -> Row:
    """Each metric with the ends of its 95% interval: `cider`, `cider_low`, `cider_high`."""
    return {
        key + end: round(number, 4)
        for key, estimate in scores.items()
        for end, number in zip(("", *ENDS), estimate[:3], strict=True)
    }


def metric_of(column: str) -> str | None:
    """The metric that a column holds, or holds an end of."""
    return next((k for end in ("", *ENDS) if (k := column.removesuffix(end)) in METRICS), None)


def headline(scores: pd.DataFrame) -> list[str]:
    """The metrics that a table shows unless it is asked for others."""
    return [key for key, metric in METRICS.items() if key in scores and not metric.minor]


def frame(rows: Sequence[Mapping[str, Any]], per_photo: bool = False) -> pd.DataFrame:
    """A row for each of `rows`, or with `per_photo` for each photo of those that have a result."""
    if per_photo:
        return pd.concat([_by_photo(row) for row in rows if row.get("result")], ignore_index=True)
    found = pd.DataFrame(rows)
    last = [*(key + end for key in METRICS for end in ("", *ENDS)), "resamples", "result"]
    return found[[*(c for c in found if c not in last), *(c for c in last if c in found)]]


def _by_photo(row: Mapping[str, Any]) -> pd.DataFrame:
    of_all_photos = {"resamples", "photos", *filter(metric_of, row)}
    about = {key: value for key, value in row.items() if key not in of_all_photos}
    photos = row["result"].by_photo()
    return pd.concat([pd.DataFrame([about] * len(photos)), photos], axis=1)
