"""The lines of a sweep's file, made from scores."""

import hashlib
import json
from collections.abc import Iterator, Sequence

from captionlab.data.dataset import Sample
from captionlab.data.digests import contents_digest
from captionlab.evaluation.baselines import Baseline, caption_key, training_captions
from captionlab.evaluation.frames import Row, Scored, metric_of, score_columns
from captionlab.evaluation.metrics.intervals import estimates, pack
from captionlab.evaluation.metrics.names import without_references
from captionlab.evaluation.metrics.statistic import Statistics
from captionlab.evaluation.models import plugins_digest
from captionlab.evaluation.scorer import Scorer
from captionlab.evaluation.sweeps.file import Sweep
from captionlab.evaluation.testbed import Testbed


def point_scores(result: Scored, stage: str) -> Row:
    """All of a point's line but its settings."""
    statistics = result.measure(stage)
    row = _scores(statistics, result.scorer)
    row |= {"resamples": pack(statistics), "captions": result.captions}
    return row | ({"photo_passes": result.passes} if result.passes else {})


def baseline_row(baseline: Baseline, photos: Sequence[str], scorer: Scorer) -> Row:
    """Captions that were copied from the dataset are not ours to store, so keys stand for them."""
    row = {
        "kind": "baseline",
        "name": baseline.name,
        "label": baseline.label,
        "note": baseline.note,
    }
    scores = _scores(baseline.scored(photos, scorer).statistics, scorer)
    if baseline.copied:
        return row | scores | {"caption_keys": list(map(caption_key, baseline.captions))}
    return row | scores | {"captions": baseline.captions}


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


def rescored(sweep: Sweep, testbed: Testbed, scorer: Scorer) -> Iterator[Row]:
    """Its lines. A score that `scorer` cannot give is kept, unless its references have changed."""
    references = references_digest(testbed.samples)
    same_references = references == sweep.header["references"]
    kept = set(sweep.metrics) if same_references else set(sweep.metrics) & without_references()
    header = sweep.header | scorer_columns(scorer, testbed) | {"references": references}
    header["photo_contents"] = contents_digest(testbed.samples, testbed.dataset.cropped)
    header["judge"] = judge = header["judge"] or sweep.header["judge"]
    header["unavailable"] = {k: why for k, why in scorer.unavailable.items() if k not in kept}
    yield header
    texts = {caption_key(text): text for text in training_captions(testbed.dataset)}
    done = 0
    for row in sweep.lines():
        if row["kind"] == "point" and row["captions"]:
            done += 1
            result = Scored(testbed.ids, row["captions"], scorer, row.get("photo_passes", ()))
            fresh = point_scores(result, f"Point {done} of {len(sweep.points)}")
        elif row["kind"] == "baseline":
            fresh = _baseline_scores(row, texts, testbed, scorer)
        else:
            yield row
            continue
        old = {key: value for key, value in row.items() if metric_of(key) in (None, *kept)}
        resamples = {key: text for key, text in old.pop("resamples", {}).items() if key in kept}
        if resamples := resamples | fresh.get("resamples", {}):
            fresh["resamples"] = resamples
        yield old | fresh | {"judge": judge}


def _baseline_scores(row: Row, texts: dict[str, str], testbed: Testbed, scorer: Scorer) -> Row:
    """Nothing, if this copy of the dataset lacks captions that the baseline copied."""
    keys = row.get("caption_keys", ())
    if any(key not in texts for key in keys):
        return {}
    captions = row.get("captions") or [texts[key] for key in keys]
    baseline = Baseline(row["name"], row["label"], row["note"], captions, "caption_keys" in row)
    return baseline_row(baseline, testbed.ids, scorer)


def _scores(statistics: Statistics, scorer: Scorer) -> Row:
    judge = scorer.judge.name if scorer.judge else None
    return {"judge": judge, **score_columns(estimates(statistics))}
