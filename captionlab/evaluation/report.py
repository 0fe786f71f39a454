"""One system's scores, beside a rival's and the baselines', as JSON or as a table."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from captionlab.evaluation.baselines import Baseline
from captionlab.evaluation.metrics.names import BASELINE_LABELS, JUDGE_LABELS, METRICS
from captionlab.evaluation.metrics.statistic import Difference, Estimate, differences, estimates
from captionlab.evaluation.scorer import Scorer

FORMAT = 1
FEW = 30  # photos

Scores = Mapping[str, Estimate]


@dataclass(frozen=True)
class Comparison:
    """`gaps` are the first system's scores minus those of the one called `name`."""

    name: str
    scores: Scores
    gaps: Mapping[str, Difference]


@dataclass(frozen=True)
class Report:
    name: str
    photos: int
    judge: str | None
    scores: Scores
    unavailable: Mapping[str, str]
    baselines: Sequence[tuple[Baseline, Scores]]
    comparison: Comparison | None
    notes: list[str]

    @classmethod
    def measure(
        cls,
        scorer: Scorer,
        system: tuple[str, Sequence[str]],
        rival: tuple[str, Sequence[str]] | None = None,
        baselines: Sequence[Baseline] = (),
    ) -> "Report":
        """A system is its name and its captions."""
        ours = scorer.measure(system[1])
        comparison = None
        if rival:
            theirs = scorer.measure(rival[1])
            comparison = Comparison(rival[0], estimates(theirs), differences(ours, theirs))
        measured = [(baseline, estimates(baseline.measure(scorer))) for baseline in baselines]
        judge = scorer.judge.name if scorer.judge else None
        photos = len(scorer.references)
        notes = ["Intervals and p values mean little on so few photos."] if photos < FEW else []
        scores = estimates(ours)
        return cls(
            system[0], photos, judge, scores, scorer.unavailable, measured, comparison, notes
        )

    def to_json(self) -> dict[str, Any]:
        found: dict[str, Any] = {"format": FORMAT, "photos": self.photos, "judge": self.judge}
        found |= dict.fromkeys(self.unavailable) | _plain(self.scores)
        found |= {"unavailable": self.unavailable, "notes": self.notes}
        found["baselines"] = {b.name: {"note": b.note, **_plain(s)} for b, s in self.baselines}
        if rival := self.comparison:
            gaps = {key: gap._asdict() for key, gap in rival.gaps.items()}
            found["comparison"] = {"name": rival.name, **_plain(rival.scores), "differences": gaps}
        return found

    def text(self) -> str:
        rival = self.comparison
        rows = [["", self.name, "95% interval", *(b.name for b, _ in self.baselines)]]
        rows[0] += [rival.name, "difference", "95% interval", "p"] if rival else []
        for key in filter(self.scores.__contains__, METRICS):
            show = METRICS[key].show
            value, low, high = map(show, self.scores[key])
            row = [METRICS[key].label, value, f"{low} to {high}"]
            row += [
                show(scores[key].value) if key in scores else "" for _, scores in self.baselines
            ]
            if rival and key in rival.gaps:
                value, low, high = (f"{n:+.{METRICS[key].digits}f}" for n in rival.gaps[key][:3])
                row += [show(rival.scores[key].value), value, f"{low} to {high}"]
                row += [f"{rival.gaps[key].p:.3f}"]
            rows.append(row)
        judged = f", judged by {JUDGE_LABELS[self.judge]}" if self.judge else ""
        lines = [f"{self.photos:,} photo{'s' * (self.photos != 1)}{judged}", *_aligned(rows), ""]
        lines += [f"{b.name}: {BASELINE_LABELS[b.name]}, {b.note}" for b, _ in self.baselines]
        return "\n".join([*lines, *missing_metrics(self.unavailable), *self.notes]).rstrip()


def missing_metrics(unavailable: Mapping[str, str]) -> list[str]:
    """A line for each reason."""
    by_reason: dict[str, list[str]] = {}
    for key, reason in unavailable.items():
        by_reason.setdefault(reason, []).append(METRICS[key].label)
    return [f"No {' or '.join(labels)}. {reason}" for reason, labels in by_reason.items()]


def _plain(scores: Scores) -> dict[str, Any]:
    keys = [key for key in METRICS if key in scores]
    intervals = {key: [scores[key].low, scores[key].high] for key in keys}
    return {key: scores[key].value for key in keys} | {"intervals": intervals}


def _aligned(rows: list[list[str]]) -> list[str]:
    widths = [max(len(row[i]) for row in rows if i < len(row)) for i in range(len(rows[0]))]
    return [
        "  ".join([row[0].ljust(widths[0]), *map(str.rjust, row[1:], widths[1:])]) for row in rows
    ]
