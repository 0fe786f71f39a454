"""Score a sweep's captions again: with another judge, or against changed references."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from captionlab.data.dataset import Dataset
from captionlab.data.digests import contents_digest
from captionlab.data.migrations import split_as_begun, with_contents
from captionlab.data.names import some
from captionlab.data.output import Occupied, Output, unless_forced
from captionlab.data.store import bundled
from captionlab.errors import UserError
from captionlab.evaluation.baselines import Baseline, caption_key, training_captions
from captionlab.evaluation.frames import Row, metric_of
from captionlab.evaluation.metrics.names import without_references
from captionlab.evaluation.scorer import Scorer
from captionlab.evaluation.sweeps import rows
from captionlab.evaluation.sweeps.file import Sweep, as_line, sweep_output, write_lines
from captionlab.evaluation.testbed import Captioned, Testbed, usable
from captionlab.progress import Progress


def testbed_of(sweep: Sweep, dataset: Dataset, progress: Progress) -> Testbed:
    """The photos that `sweep` was made on."""
    dataset = split_as_begun(dataset, sweep.header)
    known = dataset.by_id()
    wanted: Sequence[str] = sweep.header["photos"]
    if not any(row["photos"] for row in sweep.points) and sweep.points:
        raise UserError(f"{sweep.path} holds no captions. Run the command that made it again.")
    samples = usable(dataset, [known[key] for key in wanted if key in known], progress)
    if missing := sorted(set(wanted) - {sample.id for sample in samples}):
        raise UserError(f"{dataset.root} lacks the sweep's photos {some(missing)}.")
    contents = contents_digest(samples, dataset.cropped)
    # A shipped sweep is of a public dataset, of which people hold copies in several sizes.
    is_shipped = sweep.path.resolve().is_relative_to(bundled("checkpoints"))
    if not is_shipped and with_contents(sweep.header, contents)["photo_contents"] != contents:
        raise UserError(
            f"The captions in {sweep.path} were written for other photos than {dataset.root} "
            "holds under those names. Give the photos as they were, or make a new sweep."
        )
    header = sweep.header
    testbed = Testbed(dataset, header["split"], samples, progress, header["ignore_boxes"])
    return replace(testbed, models_subject=header["subject"])


def rescore(
    sweep: Sweep, path: Path, testbed: Testbed, scorer: Scorer, baselines: bool = False
) -> None:
    """Write `sweep` to `path` with fresh scores. With `baselines`, add those that it lacks."""
    with sweep_output(path).locked() as output:
        sweep = Sweep.read(sweep.path)  # It may have grown before the lock was taken.
        require_replaceable(output, sweep)
        write_lines(output, rescored(sweep, testbed, scorer))
        if baselines:
            for row in rows.missing_baselines(sweep.baselines, testbed, scorer, None):
                output.append(as_line(row))


def require_replaceable(output: Output, sweep: Sweep) -> None:
    """A rescoring may replace only a file whose every caption it keeps."""

    def written(one: Sweep) -> set[tuple[str, ...]]:
        return {tuple(one.whole(point)["captions"]) for point in one.points}

    with unless_forced():
        if output.has_content() and not written(Sweep.read(output.path)) <= written(sweep):
            raise Occupied(f"{output.path} is another sweep.")


def rescored(sweep: Sweep, testbed: Testbed, scorer: Scorer) -> Iterator[Row]:
    """Its lines. A score that `scorer` cannot give is kept, unless its references have changed."""
    references = rows.references_digest(testbed.samples)
    same_references = references == sweep.header["references"]
    kept = set(sweep.metrics) if same_references else set(sweep.metrics) & without_references()
    header = sweep.header | rows.scorer_columns(scorer, testbed) | {"references": references}
    header["photo_contents"] = contents_digest(testbed.samples, testbed.dataset.cropped)
    header["judge"] = judge = header["judge"] or sweep.header["judge"]
    header["unavailable"] = {k: why for k, why in scorer.unavailable.items() if k not in kept}
    yield header
    texts = {caption_key(text): text for text in training_captions(testbed.dataset)}
    done = 0
    for row in sweep.lines():
        if row["kind"] == "point" and row["captions"]:
            done += 1
            written = Captioned(row["captions"], row.get("photo_passes", ()))
            fresh = rows.point_scores(written, scorer, f"Point {done} of {len(sweep.points)}")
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
    return rows.baseline_row(baseline, testbed.ids, scorer)
