"""Caption and score the same photos at every point of a grid."""

import sys
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from captionlab.data.dataset import Dataset
from captionlab.data.digests import contents_digest
from captionlab.data.migrations import split_as_begun, with_contents
from captionlab.data.output import Occupied, Output, unless_forced
from captionlab.evaluation.code import model_code
from captionlab.evaluation.frames import Row
from captionlab.evaluation.models import Model, encoder_of, weights_digest
from captionlab.evaluation.outside import OutsideModel
from captionlab.evaluation.scorer import Scorer
from captionlab.evaluation.sweeps import rows
from captionlab.evaluation.sweeps.file import FORMAT, Sweep, as_line, sweep_output, write_lines
from captionlab.evaluation.sweeps.grid import SWEPT, Point
from captionlab.evaluation.sweeps.rescore import rescored
from captionlab.evaluation.testbed import Testbed
from captionlab.models.settings import DEFAULT_SEED, Settings
from captionlab.version import __version__

# A sweep resumes only if these are unchanged.
IDENTITY = ("weights", "photos", "photo_contents", "references", "ignore_boxes", "settings")
Entrant = tuple[Model, Settings]


def entrants(models: Iterable[Model], changes: Mapping[str, Any]) -> dict[str, Entrant]:
    """Each model with `changes` over its own defaults, by `Point.other_model`: the first is ""."""
    found: dict[str, Entrant] = {}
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
    model: Model,
    settings: Settings,
    points: Sequence[Point],
    testbed: Testbed,
    scorer: Scorer,
    others: Mapping[str, Entrant] | None = None,
    baselines: bool = True,
    skip_baselines: Collection[str] = (),
) -> Sweep:
    """Measure those of `points` that the file at `path` lacks, and return all of `points`.

    `others` holds the models that points name. The file may hold more than is returned.
    """
    models = {**(others or {}), "": (model, settings)}
    points = list(dict.fromkeys(_as_run(point, models) for point in points))
    for point in points:  # A point that cannot run should not wait for all before it.
        models[point.other_model][0].check(point.over(models[point.other_model][1]))
    identities = {name: _identity(*entrant) for name, entrant in models.items()}
    codes = {point: _code(point, models) for point in points}  # before running changes any state
    header = _header(model.name, identities[""], testbed, scorer)
    with sweep_output(path).locked() as output:
        sweep = _resume(output, header, identities)
        sweep = _set_aside_edited(output, sweep, models)
        if not _is_scored_by(sweep, scorer):
            write_lines(output, rescored(sweep, testbed, scorer))
            sweep = Sweep.read(output.path)
        stored = {Point.of(row): row["offset"] for row in sweep.points}
        for number, point in enumerate(points, 1):
            if point in stored:
                continue
            name, stage = point.other_model, f"Point {number} of {len(points)}"
            if twins := [at for other, at in stored.items() if other.effect == point.effect]:
                scores = sweep.whole({"offset": twins[0]})
            else:
                written = testbed.write(
                    models[name][0], point.over(models[name][1]), point.seed, stage
                )
                scores = rows.point_scores(written, scorer, stage)
            about = {"kind": "point", **point.columns(), "code": codes[point]}
            stored[point] = output.path.stat().st_size
            output.append(as_line(about | scores | about | (identities[name] if name else {})))
        if baselines:  # Last, since the neighbours may have to encode many training photos.
            missing = rows.missing_baselines(
                sweep.baselines, testbed, scorer, encoder_of(model), skip_baselines
            )
            for row in missing:
                output.append(as_line(row))
        sweep = Sweep.read(output.path)
    found = {Point.of(row): row for row in sweep.points}
    beside = sweep.baselines if baselines else []
    return replace(sweep, points=[found[point] for point in points], baselines=beside)


def _as_run(point: Point, models: Mapping[str, Entrant]) -> Point:
    """An outside model ignores settings and seeds, and so has one point."""
    if isinstance(models[point.other_model][0], OutsideModel):
        return Point("none", 1.0, 0.0, DEFAULT_SEED, (), point.other_model)
    return point


def _code(point: Point, models: Mapping[str, Entrant]) -> str:
    model, settings = models[point.other_model]
    return model_code(model, point.over(settings))


def _identity(model: Model, settings: Settings) -> Row:
    own = model.defaults if isinstance(model, OutsideModel) else settings
    return {"weights": weights_digest(model), "settings": _unswept(own)}


def _unswept(settings: Settings) -> Row:
    return settings.model_dump(mode="json", exclude=SWEPT)


def _header(name: str, identity: Row, testbed: Testbed, scorer: Scorer) -> Row:
    return {
        "kind": "sweep",
        "format": FORMAT,
        "captionlab": __version__,
        "model": name,
        **identity,
        "dataset": testbed.dataset.root.name,
        "split": testbed.split,
        "ignore_boxes": testbed.ignore_boxes,
        "references": rows.references_digest(testbed.samples),
        "photo_contents": contents_digest(testbed.samples, testbed.dataset.cropped),
        "copies_together": True,
        **rows.scorer_columns(scorer),
        "photos": testbed.ids,
    }


def _resume(output: Output, header: Row, identities: Mapping[str, Row]) -> Sweep:
    """The stored sweep, if it is of the same models, settings and photos; or else a new one."""
    with unless_forced():
        if output.has_content():
            return _stored(output, header, identities)
    write_lines(output, [header])
    return Sweep.read(output.path)


def _stored(output: Output, header: Row, identities: Mapping[str, Row]) -> Sweep:
    sweep = Sweep.read(output.path)
    stored = with_contents(sweep.header, header["photo_contents"])
    _require_same(output.path, stored, header, IDENTITY)
    for row in sweep.points:
        if row.get("other_model") in identities:
            _require_same(output.path, row, identities[row["other_model"]], ("weights", "settings"))
    is_torn = not output.path.read_bytes().endswith(b"\n")  # by a kill, within its last line
    if is_torn or stored != sweep.header:
        write_lines(output, [stored, *sweep.lines()])
        return Sweep.read(output.path)
    return sweep


def _require_same(path: Path, stored: Row, wanted: Row, keys: Sequence[str]) -> None:
    # A setting that is newer than the file is read as its default, which does what was done then.
    stored = stored | {"settings": _unswept(Settings.parse(stored.get("settings", {})))}
    if changed := [key for key in keys if stored.get(key) != wanted[key]]:
        raise Occupied(
            f"{path} is a sweep that differs in its {' and '.join(changed).replace('_', ' ')}, "
            "and resumes only with the photos and options that started it."
        )


def _set_aside_edited(output: Output, sweep: Sweep, models: Mapping[str, Entrant]) -> Sweep:
    """Points that other code wrote stay in the file as `superseded`, which nothing reads."""

    def is_edited(row: Row) -> bool:
        if row["kind"] != "point" or row.get("other_model", "") not in models:
            return False
        return bool(row.get("code", "") != _code(Point.of(row), models))

    if not (count := sum(map(is_edited, sweep.points))):
        return sweep
    print(f"{output.path}: {count} of its points came from code that has changed.", file=sys.stderr)
    lines = (row | {"kind": "superseded"} if is_edited(row) else row for row in sweep.lines())
    write_lines(output, [sweep.header, *lines])
    return Sweep.read(output.path)


def _is_scored_by(sweep: Sweep, scorer: Scorer) -> bool:
    """Whether the stored scores are those that `scorer` would give, so that new ones can join."""
    columns = rows.scorer_columns(scorer)
    same_judge = columns["judge"] in (None, sweep.header["judge"])
    if not same_judge or sweep.header.get("scorer_code") != columns["scorer_code"]:
        return False
    return not sweep.points or all(scorer.metrics <= row.keys() for row in sweep.points)
