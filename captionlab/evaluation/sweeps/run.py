"""The one resumable store of measurements: the same photos, captioned and scored at each point.

Sweeps, races, ablations and the thesis's tables all keep their points through a `SweepWriter`.
"""

import sys
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from captionlab.data.dataset import Dataset
from captionlab.data.digests import contents_digest
from captionlab.data.migrations import resumed_lines, split_as_begun
from captionlab.data.output import Occupied, Output, unless_forced
from captionlab.evaluation.baselines import baselines as find_baselines
from captionlab.evaluation.frames import Row
from captionlab.evaluation.models import Model, encoder_of, weights_digest
from captionlab.evaluation.outside import OutsideModel
from captionlab.evaluation.scorer import Scorer
from captionlab.evaluation.sweeps import rows
from captionlab.evaluation.sweeps.file import FORMAT, Sweep, as_line, sweep_output, write_lines
from captionlab.evaluation.sweeps.grid import SWEPT, Point
from captionlab.evaluation.testbed import Testbed
from captionlab.models.settings import DEFAULT_SEED, Settings
from captionlab.version import __version__
from captionlab.vision.encoder import Encoder

# A file resumes only if these are unchanged.
OF_MODEL = ("weights", "settings")
OF_PHOTOS = ("photos", "photo_contents", "references", "ignore_boxes")
# By `Point.other_model`: a model, with the settings that its points are laid over.
NamedModels = Mapping[str, tuple[Model, Settings]]


def named_models(models: Iterable[Model], changes: Mapping[str, Any]) -> NamedModels:
    """Each model with `changes` over its own defaults. The first has the empty name."""
    found: dict[str, tuple[Model, Settings]] = {}
    taken = set()
    for model in models:
        name = model.name
        while name in taken:
            name += "+"
        taken.add(name)
        found[name if found else ""] = model, model.defaults.replace(**changes)
    return found


def dataset_to_resume(path: Path, dataset: Dataset) -> Dataset:
    """`dataset`, split as it was when the sweep at `path` was begun, if there is one."""
    is_begun = sweep_output(path).has_content()
    return split_as_begun(dataset, Sweep.read(path).header) if is_begun else dataset


def run_sweep(
    path: Path,
    models: NamedModels,
    points: Sequence[Point],
    testbed: Testbed,
    scorer: Scorer,
    baselines: bool = True,
    skip_baselines: Collection[str] = (),
) -> Sweep:
    """Measure those of `points` that the file at `path` lacks, and return all of `points`.

    The file may hold more than is returned.
    """
    points = list(dict.fromkeys(_as_run(point, models) for point in points))
    for point in points:  # A point that cannot run should not wait for all before it.
        model, settings = models[point.other_model]
        model.check(point.over(settings))
    with writing_sweep(path, testbed, scorer, models) as writer:
        writer.measure(models, points)
        if baselines:  # Last, since the neighbours may have to encode many training photos.
            writer.add_baselines(encoder_of(models[""][0]), skip_baselines)
    return replace(writer.sweep.at(points), baselines=writer.sweep.baselines if baselines else [])


class SweepWriter:
    """A file that is locked, and is of these photos. `sweep` is always what it holds."""

    def __init__(self, output: Output, testbed: Testbed, scorer: Scorer) -> None:
        self._output, self._testbed, self._scorer = output, testbed, scorer
        self.sweep = Sweep.read(output.path)

    def measure(self, models: NamedModels, points: Sequence[Point]) -> None:
        """Caption and score those of `points` that the file lacks."""
        identities = {name: _identity(*model) for name, model in models.items()}
        self._set_aside_outdated(models, identities, points)
        if not _is_scored_by(self.sweep, self._scorer, self._testbed):
            self._rewrite(rows.rescored(self.sweep, self._testbed, self._scorer))
        stored = {Point.of(row): row["offset"] for row in self.sweep.points}
        for number, point in enumerate(points, 1):
            if point in stored:
                continue
            name, stage = point.other_model, f"Point {number} of {len(points)}"
            about = {"kind": "point", **point.columns(), "code": self._code(point, models)}
            if twins := [at for other, at in stored.items() if other.effect == point.effect]:
                scores = self.sweep.whole({"offset": twins[0]})
            else:
                model, settings = models[name]
                settings = point.over(settings)
                result = self._testbed.result(model, settings, point.seed, self._scorer, stage)
                scores = rows.point_scores(result, stage)
            stored[point] = self._output.path.stat().st_size
            self._output.append(
                as_line(about | scores | about | (identities[name] if name else {}))
            )
        self.sweep = Sweep.read(self._output.path)

    def annotate(self, columns: Mapping[Point, Row]) -> None:
        """Store more about some points, such as their latency."""
        lines = [
            row | columns.get(Point.of(row), {}) if row["kind"] == "point" else row
            for row in self.sweep.lines()
        ]
        self._rewrite([self.sweep.header, *lines])

    def add_baselines(self, encoder: Encoder | None, skip: Collection[str] = ()) -> None:
        """Those that the file lacks. The neighbours are found by the codes of `encoder`."""
        stored = (row["name"] for row in self.sweep.baselines)
        found = find_baselines(self._testbed, encoder, {*skip, *stored})
        self.add_lines(rows.baseline_row(one, self._testbed.ids, self._scorer) for one in found)

    def add_lines(self, lines: Iterable[Row]) -> None:
        for row in lines:
            self._output.append(as_line(row))
        self.sweep = Sweep.read(self._output.path)

    def _rewrite(self, lines: Iterable[Row]) -> None:
        write_lines(self._output, lines)
        self.sweep = Sweep.read(self._output.path)

    def _code(self, point: Point, models: NamedModels) -> str:
        model, settings = models[point.other_model]
        return self._testbed.code_of(model, point.over(settings))

    def _set_aside_outdated(
        self, models: NamedModels, identities: Mapping[str, Row], points: Sequence[Point]
    ) -> None:
        """Such points stay in the file as `superseded`, which nothing reads.

        A file without a first model holds, for each name, only what was last measured under it.
        """

        def is_outdated(row: Row) -> bool:
            if row["kind"] != "point" or (name := row.get("other_model", "")) not in models:
                return False
            point = Point.of(row)
            if "" not in models and (point not in points or _changed(row, identities[name])):
                return True
            return bool(row["code"] != self._code(point, models))

        if count := sum(map(is_outdated, self.sweep.points)):
            note = f"{count} of its points may be out of date, and are set aside."
            print(f"{self._output.path}: {note}", file=sys.stderr)
            lines = (
                r | {"kind": "superseded"} if is_outdated(r) else r for r in self.sweep.lines()
            )
            self._rewrite([self.sweep.header, *lines])


@contextmanager
def writing_sweep(
    path: Path, testbed: Testbed, scorer: Scorer, models: NamedModels | None = None, **fixed: str
) -> Iterator[SweepWriter]:
    """Resume the file at `path`, or begin it. It is refused if it is of other photos.

    A sweep is also refused if its `models` have changed. A race and an ablation give none, as their
    models come and go. `fixed` are further columns of the first line that may not change.
    """
    identities = {name: _identity(*model) for name, model in (models or {}).items()}
    first = {"model": models[""][0].name, **identities[""]} if models else {}
    header = _header(first | fixed, testbed, scorer)
    with sweep_output(path).locked() as output:
        is_resumed = False
        with unless_forced():
            if output.has_content():
                _resume(output, header, identities, testbed, [*OF_MODEL, *OF_PHOTOS, *fixed])
                is_resumed = True
        if not is_resumed:
            write_lines(output, [header])
        yield SweepWriter(output, testbed, scorer)


def _resume(
    output: Output, header: Row, identities: Mapping[str, Row], testbed: Testbed, keys: list[str]
) -> None:
    """Refuse a file that differs in any of `keys`, and bring one that fits up to date."""
    sweep = Sweep.read(output.path)
    lines = resumed_lines([sweep.header, *sweep.lines()], header, testbed.samples)
    changed = _changed(lines[0], header, keys)
    for row in sweep.points:
        if not changed and row.get("other_model") in identities:
            changed = _changed(row, identities[row["other_model"]])
    if changed:
        raise Occupied(
            f"{output.path} is a sweep that differs in its "
            f"{' and '.join(changed).replace('_', ' ')}, and resumes only with the photos and "
            "options that started it."
        )
    is_torn = not output.path.read_bytes().endswith(b"\n")  # by a kill, within its last line
    if is_torn or lines[0] != sweep.header:
        write_lines(output, lines)


def _changed(stored: Row, wanted: Row, keys: Sequence[str] = OF_MODEL) -> list[str]:
    # Parsing gives a setting that either side lacks its default.
    stored, wanted = (
        row | {"settings": _unswept(Settings.parse(row.get("settings", {})))}
        for row in (stored, wanted)
    )
    return [key for key in keys if stored.get(key) != wanted.get(key)]


def _as_run(point: Point, models: NamedModels) -> Point:
    """An outside model ignores settings and seeds, and so has one point."""
    if isinstance(models[point.other_model][0], OutsideModel):
        return Point("none", 1.0, 0.0, DEFAULT_SEED, (), point.other_model)
    return point


def _identity(model: Model, settings: Settings) -> Row:
    own = model.defaults if isinstance(model, OutsideModel) else settings
    return {"weights": weights_digest(model), "settings": _unswept(own)}


def _unswept(settings: Settings) -> Row:
    return settings.model_dump(mode="json", exclude=SWEPT)


def _header(own: Row, testbed: Testbed, scorer: Scorer) -> Row:
    return {
        "kind": "sweep",
        "format": FORMAT,
        "captionlab": __version__,
        "model": "",
        "weights": "",
        "settings": {},
        **own,
        "dataset": testbed.dataset.root.name,
        "split": testbed.split,
        "ignore_boxes": testbed.ignore_boxes,
        "references": rows.references_digest(testbed.samples),
        "photo_contents": contents_digest(testbed.samples, testbed.dataset.cropped),
        "copies_together": True,
        **rows.scorer_columns(scorer, testbed),
        "photos": testbed.ids,
    }


def _is_scored_by(sweep: Sweep, scorer: Scorer, testbed: Testbed) -> bool:
    """Whether the stored scores are those that `scorer` would give, so that new ones can join."""
    columns = rows.scorer_columns(scorer, testbed)
    same_judge = columns["judge"] in (None, sweep.header["judge"])
    if not same_judge or sweep.header["scorer_code"] != columns["scorer_code"]:
        return False
    return all(scorer.metrics <= row.keys() for row in sweep.points if row["photos"])
