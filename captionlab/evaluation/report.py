"""What `score` and `evaluate` print: a system's scores beside a rival's and the baselines'."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from captionlab.evaluation.baselines import Baseline
from captionlab.evaluation.frames import Scored, frame, score_columns
from captionlab.evaluation.metrics.intervals import Difference, differences, estimates
from captionlab.evaluation.metrics.names import JUDGE_LABELS, METRICS
from captionlab.evaluation.metrics.statistic import Statistics
from captionlab.evaluation.table import ENDS, render

FORMAT = 1
FEW = 30  # photos
BY_REFERENCES = ("bleu4", "rouge_l", "cider")  # They rise with the number of references.

Named = tuple[str, Scored]


@dataclass(frozen=True)
class ScoreReport:
    system: Named
    rival: Named | None = None
    baselines: Sequence[Baseline] = ()
    notes: list[str] = field(default_factory=list)

    @cached_property
    def scores(self) -> pd.DataFrame:
        """A row for the system, for its rival, and for each baseline."""
        systems = filter(None, (self.system, self.rival))
        rows = [result.row("model", name) for name, result in systems]
        return frame(rows + [result.row("baseline", name) for name, result in self._baselines])

    def to_json(self) -> dict[str, Any]:
        result = self.system[1]
        judge = result.scorer.judge
        scores = _plain(result.statistics)  # Only now is it known whether Java works.
        unavailable = result.scorer.unavailable
        found: dict[str, Any] = {"format": FORMAT, "photos": len(result.photos)}
        found |= {"judge": judge and judge.name} | dict.fromkeys(unavailable) | scores
        found |= {"unavailable": unavailable, "notes": self._notes}
        found["baselines"] = {
            baseline.name: {"note": baseline.note, **_plain(scored.statistics)}
            for baseline, (_, scored) in zip(self.baselines, self._baselines, strict=True)
        }
        if self._equal_references:
            equal = found["equal_references"] = {}
            for name, statistics in self._equal_references:
                equal.setdefault(name, _plain(statistics))  # A rival may be of the same model.
        if self.rival:
            name, rival = self.rival
            gaps = {key: gap._asdict() for key, gap in self._gaps.items()}
            found["comparison"] = {"name": name, **_plain(rival.statistics), "differences": gaps}
        return found

    def text(self) -> str:
        """A column a system. Only the first one's intervals are shown, and the differences'."""
        scorer, photos = self.system[1].scorer, len(self.system[1].photos)
        first, *others = self.scores.to_dict("records")
        rows = [first, *(_without_intervals(row) for row in others)]
        if self.rival:
            p = {key: f"{gap.p:.3f}" for key, gap in self._gaps.items()}
            rows[2:2] = [{"name": "difference", **score_columns(self._gaps)}, {"name": "p", **p}]
        judged = f", judged by {JUDGE_LABELS[scorer.judge.name]}" if scorer.judge else ""
        lines = [f"{photos:,} photo{'s' * (photos != 1)}{judged}; 95% intervals in brackets"]
        lines += [_across(rows), ""]
        if self._equal_references:
            rows = [{"name": k, **_values(found)} for k, found in self._equal_references]
            lines += ["All against the same references as the person:", _across(rows), ""]
        lines += [f"{b.name}: {b.label}, {b.note}" for b in self.baselines]
        return "\n".join([*lines, *missing_metrics(scorer.unavailable), *self._notes]).rstrip()

    @cached_property
    def _baselines(self) -> list[Named]:
        _, result = self.system
        return [(b.name, b.scored(result.photos, result.scorer)) for b in self.baselines]

    @cached_property
    def _gaps(self) -> dict[str, Difference]:
        assert self.rival
        return differences(self.system[1].statistics, self.rival[1].statistics)

    @cached_property
    def _equal_references(self) -> list[tuple[str, Statistics]]:
        """A person has one reference fewer than the rest, which lowers these scores by itself."""
        if not any(result.scorer.is_persons for _, result in self._baselines):
            return []
        found: list[tuple[str, Statistics]] = []
        for name, result in filter(None, (self.system, self.rival, *self._baselines)):
            equal = result.beside_person()
            measured = equal.scorer.references.measure(equal.captions)
            found.append((name, {key: measured[key] for key in BY_REFERENCES}))
        return found

    @property
    def _notes(self) -> list[str]:
        notes = [*self.notes, *self.system[1].scorer.caveats]
        few = len(self.system[1].photos) < FEW
        return ["Intervals and p values mean little on so few photos."] * few + notes


def missing_metrics(unavailable: Mapping[str, str]) -> list[str]:
    """A line for each reason."""
    by_reason: dict[str, list[str]] = {}
    for key, reason in unavailable.items():
        by_reason.setdefault(reason, []).append(METRICS[key].label)
    return [f"No {' or '.join(labels)}. {reason}" for reason, labels in by_reason.items()]


def _plain(statistics: Statistics) -> dict[str, Any]:
    scores = estimates(statistics)
    keys = [key for key in METRICS if key in scores]
    intervals = {key: [scores[key].low, scores[key].high] for key in keys}
    return {key: scores[key].value for key in keys} | {"intervals": intervals}


def _values(statistics: Statistics) -> dict[str, float]:
    return {key: statistic.value for key, statistic in statistics.items()}


def _without_intervals(row: Mapping[Any, Any]) -> dict[Any, Any]:
    return {key: value for key, value in row.items() if not key.endswith(ENDS)}


def _across(rows: Sequence[Mapping[Any, Any]]) -> str:
    scores = pd.DataFrame(rows)
    columns = ["name", *filter(scores.__contains__, METRICS)]
    return render(scores, "text", columns, across=True)
