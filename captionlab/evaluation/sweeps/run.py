"""Caption and score the same photos at every point of a grid."""

import hashlib
import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from captionlab.data.dataset import Sample
from captionlab.data.store import fingerprint, write_text
from captionlab.errors import UserError, reason
from captionlab.evaluation import baselines
from captionlab.evaluation.scorer import Scorer
from captionlab.evaluation.sweeps.file import (
    FORMAT,
    Row,
    Sweep,
    append,
    drop_torn_line,
    score_columns,
)
from captionlab.evaluation.sweeps.grid import SWEPT, Grid, Point
from captionlab.evaluation.testbed import Testbed
from captionlab.hardware import device_turn
from captionlab.models.captioner import Captioner
from captionlab.models.settings import Settings
from captionlab.version import __version__

__all__ = ["Grid", "Point", "entrants", "run_sweep"]
# A sweep resumes only if these are unchanged.
IDENTITY = ("weights", "photos", "references", "ignore_boxes", "settings", "judge")
Entrant = tuple[Captioner, Settings]


def entrants(captioners: Iterable[Captioner], changes: Mapping[str, Any]) -> dict[str, Entrant]:
    """Each model with `changes` over its own defaults, by `Point.other_model`: the first is ""."""
    found: dict[str, Entrant] = {}
    taken = set()
    for captioner in captioners:
        name = captioner.name
        while name in taken:  # Runs' checkpoints are all called best or last.
            name += "+"
        taken.add(name)
        found[name if found else ""] = captioner, captioner.defaults.replace(**changes)
    return found


def run_sweep(
    path: Path,
    captioner: Captioner,
    settings: Settings,
    points: Sequence[Point],
    testbed: Testbed,
    scorer: Scorer,
    others: Mapping[str, Entrant] | None = None,
) -> None:
    """Add the baselines and those of `points` that the file at `path` lacks.

    `others` holds the models that points name.
    """
    models = {**(others or {}), "": (captioner, settings)}
    for point in points:  # A point that cannot run should not wait for all before it.
        models[point.other_model][0].check(point.over(models[point.other_model][1]))
    identities = {name: _identity(*entrant) for name, entrant in models.items() if name}
    with _only_writer(path):
        sweep = _open(path, _header(captioner, settings, testbed, scorer))
        for row in sweep.points:
            if identity := identities.get(row.get("other_model", "")):
                _require_same(path, row, identity, ("weights", "settings"))

        def add_baselines(found: Sequence[baselines.Baseline]) -> None:
            for baseline in found:
                if all(row["name"] != baseline.name for row in sweep.baselines):
                    append(path, baseline_row(baseline, scorer))

        add_baselines(baselines.blind(testbed) + baselines.person(scorer.references.texts))
        photos = cache(lambda name: testbed.encode(models[name][0].encoder))
        stored = {Point.of(row): row["offset"] for row in sweep.points}
        for number, point in enumerate(points, 1):
            if point in stored:
                continue
            stage = f"Point {number} of {len(points)}: {point.guidance}, γ {point.gamma:g}"
            if twins := [at for other, at in stored.items() if other.effect == point.effect]:
                row = sweep.whole({"offset": twins[0]}) | point.columns()
            else:
                name = point.other_model
                model, chosen = models[name][0], point.over(models[name][1])
                captions = testbed.caption(model, photos(name), chosen, point.seed, stage)
                row = point_row(point, captions, scorer, stage) | identities.get(name, {})
            stored[point] = path.stat().st_size
            append(path, row)
        # Last, since it may have to encode many training photos.
        if all(row["name"] != "neighbours" for row in sweep.baselines):
            add_baselines(baselines.neighbours(testbed, captioner.encoder))


def point_row(point: Point, captions: Sequence[str], scorer: Scorer, stage: str) -> Row:
    scores = score_columns(scorer.measure(captions, stage))
    return {"kind": "point", **point.columns(), **_judge(scorer), **scores, "captions": captions}


def baseline_row(baseline: baselines.Baseline, scorer: Scorer) -> Row:
    """A baseline's captions are the dataset's, so the row holds only keys to them."""
    row = {"kind": "baseline", "name": baseline.name, "note": baseline.note, **_judge(scorer)}
    keys = [baselines.caption_key(caption) for caption in baseline.captions]
    return row | score_columns(baseline.measure(scorer)) | {"caption_keys": keys}


def scorer_columns(scorer: Scorer) -> Row:
    """What a sweep's first line says of its scorer."""
    return {**_judge(scorer), "unavailable": scorer.unavailable}


def references_digest(samples: Sequence[Sample]) -> str:
    return hashlib.sha256(json.dumps([s.captions for s in samples]).encode()).hexdigest()[:16]


def weights_digest(captioner: Captioner) -> str:
    """What only training uses is left out: a checkpoint lacks it, so it is random when loaded."""
    network = captioner.network
    kept = {k: v for k, v in network.state_dict().items() if not network.is_training_only(k)}
    with device_turn():
        return fingerprint(kept)


def _judge(scorer: Scorer) -> Row:
    return {"judge": scorer.judge.name if scorer.judge else None}


def _identity(captioner: Captioner, settings: Settings) -> Row:
    return {"weights": weights_digest(captioner), "settings": _unswept(settings)}


def _unswept(settings: Settings) -> Row:
    return settings.model_dump(mode="json", exclude=SWEPT)


def _header(captioner: Captioner, settings: Settings, testbed: Testbed, scorer: Scorer) -> Row:
    return {
        "kind": "sweep",
        "format": FORMAT,
        "captionlab": __version__,
        "model": captioner.name,
        **_identity(captioner, settings),
        "dataset": testbed.dataset.root.name,
        "split": testbed.split,
        "ignore_boxes": testbed.ignore_boxes,
        "references": references_digest(testbed.samples),
        **scorer_columns(scorer),
        "photos": [sample.id for sample in testbed.samples],
    }


def _open(path: Path, header: Row) -> Sweep:
    if not path.exists() or not path.stat().st_size:
        write_text(path, json.dumps(header) + "\n")
    _require_same(path, Sweep.read(path).header, header, IDENTITY)
    drop_torn_line(path)
    return Sweep.read(path)


def _require_same(path: Path, stored: Row, wanted: Row, keys: Sequence[str]) -> None:
    # A setting that is newer than the file is read as its default, which does what was done then.
    stored = stored | {"settings": _unswept(Settings.parse(stored.get("settings", {})))}
    if changed := [key for key in keys if stored.get(key) != wanted[key]]:
        raise UserError(
            f"{path} is a sweep that differs in its {' and '.join(changed).replace('_', ' ')}. "
            "Resume it with the options that started it, or write to another file."
        )


@contextmanager
def _only_writer(path: Path) -> Iterator[None]:
    real = path.resolve()
    try:
        with FileLock(real.with_name(f".{real.name}.lock"), timeout=0):
            yield
    except Timeout:
        raise UserError(f"Another sweep is writing to {path}.") from None
    except OSError as error:
        raise UserError(f"{path} cannot be written: {reason(error)}.") from None
