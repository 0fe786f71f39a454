"""Score a sweep's captions again: with another judge, or against changed references."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from captionlab.data.dataset import Dataset
from captionlab.data.digests import contents_digest
from captionlab.data.migrations import split_as_begun, with_contents
from captionlab.data.names import some
from captionlab.data.output import Occupied, Output, unless_forced
from captionlab.data.store import bundled
from captionlab.errors import UserError
from captionlab.evaluation.scorer import Scorer
from captionlab.evaluation.sweeps.file import Sweep, sweep_output, write_lines
from captionlab.evaluation.sweeps.rows import rescored
from captionlab.evaluation.sweeps.run import SweepWriter
from captionlab.evaluation.testbed import Testbed, usable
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
            SweepWriter(output, testbed, scorer).add_baselines(None)


def require_replaceable(output: Output, sweep: Sweep) -> None:
    """A rescoring may replace only a file whose every caption it keeps."""

    def written(one: Sweep) -> set[tuple[str, ...]]:
        return {tuple(one.whole(point)["captions"]) for point in one.points}

    with unless_forced():
        if output.has_content() and not written(Sweep.read(output.path)) <= written(sweep):
            raise Occupied(f"{output.path} is another sweep.")
