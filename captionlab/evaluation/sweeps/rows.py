"""The lines of a sweep's file, made from scores."""

import hashlib
import json
from collections.abc import Collection, Iterator, Sequence

from captionlab.data.dataset import Sample
from captionlab.evaluation import baselines
from captionlab.evaluation.frames import Row, score_columns
from captionlab.evaluation.metrics.intervals import estimates, pack
from captionlab.evaluation.metrics.statistic import Statistics, mean
from captionlab.evaluation.models import plugins_digest
from captionlab.evaluation.scorer import Scorer
from captionlab.evaluation.testbed import Captioned, Testbed
from captionlab.vision.encoder import Encoder


def point_scores(written: Captioned, scorer: Scorer, stage: str) -> Row:
    """All of a point's line but its settings."""
    statistics = scorer.measure(written.captions, stage)
    bulky: Row = {"captions": written.captions}
    if written.passes:
        statistics["passes"], bulky["photo_passes"] = mean(written.passes), written.passes
    return _scores(statistics, scorer) | {"resamples": pack(statistics)} | bulky


def baseline_row(baseline: baselines.Baseline, photos: Sequence[str], scorer: Scorer) -> Row:
    """Captions that were copied from the dataset are not ours to store, so keys stand for them."""
    row = {
        "kind": "baseline",
        "name": baseline.name,
        "label": baseline.label,
        "note": baseline.note,
    }
    scores = _scores(baseline.scored(photos, scorer).statistics, scorer)
    if baseline.copied:
        return row | scores | {"caption_keys": list(map(baselines.caption_key, baseline.captions))}
    return row | scores | {"captions": baseline.captions}


def missing_baselines(
    stored: Sequence[Row],
    testbed: Testbed,
    scorer: Scorer,
    encoder: Encoder | None,
    skip: Collection[str] = (),
) -> Iterator[Row]:
    """The lines of the baselines that are neither `stored` nor to `skip`, the quick ones first."""
    for baseline in baselines.baselines(
        testbed, encoder, {*skip, *(row["name"] for row in stored)}
    ):
        yield baseline_row(baseline, testbed.ids, scorer)


def scorer_columns(scorer: Scorer, testbed: Testbed) -> Row:
    """What a sweep's first line says of its scorer."""
    judge = scorer.judge.name if scorer.judge else None
    subject = scorer.references.subject.name
    return {
        "judge": judge,
        "unavailable": scorer.unavailable,
        "subject": subject,
        "scorer_code": testbed.known_by(plugins_digest({"judge": judge, "subject": subject})),
    }


def references_digest(samples: Sequence[Sample]) -> str:
    return hashlib.sha256(json.dumps([s.captions for s in samples]).encode()).hexdigest()[:16]


def _scores(statistics: Statistics, scorer: Scorer) -> Row:
    judge = scorer.judge.name if scorer.judge else None
    return {"judge": judge, **score_columns(estimates(statistics))}
