"""Quality against latency. A race is a sweep whose points also have a label and a latency."""

import hashlib
import platform
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import torch

from captionlab.data.dataset import spread
from captionlab.data.store import bundled, find_checkpoint
from captionlab.errors import UserError
from captionlab.evaluation.frames import Row, frame
from captionlab.evaluation.metrics.names import JUDGE_METRICS, subjects_merits
from captionlab.evaluation.models import load_named, weights_digest
from captionlab.evaluation.sweeps.curves import CurvePoint, point_rows
from captionlab.evaluation.sweeps.file import Sweep
from captionlab.evaluation.sweeps.grid import Point
from captionlab.evaluation.sweeps.run import writing_sweep
from captionlab.evaluation.testbed import Testbed
from captionlab.experiments.latency import racing_ms
from captionlab.models.captioner import Captioner
from captionlab.models.settings import Settings

TIMED_PHOTOS = 10
STEPS = (1, 2, 4, 8, 16, 32, 100)
# Laid over a model's defaults, with one sample. A kind that is not listed gets one point.
VARIANTS: dict[str, dict[str, dict[str, Any]]] = {
    "diffusion": {f"{n} step{'s' * (n > 1)}": {"steps": n} for n in STEPS},
    "autoregressive": {
        "beam 1": {"search": "greedy"},
        "beam 3": {"search": "beam", "beams": 3},
    },
    "captionant": {"one pass": {}},
}


def run_race(
    testbed: Testbed, sources: Sequence[str], path: Path, retime: bool = False, judge: str = "none"
) -> Sweep:
    """The points of the models at `sources`, after measuring those that `path` lacks.

    Times of different moments do not compare, so if any point is new, or with `retime`, all are
    timed. Other models' points stay as they are.
    """
    if len(testbed.samples) < 2:
        raise UserError("CIDEr needs at least two photos.")
    with writing_sweep(path, testbed, testbed.scorer(judge, java=False)) as writer:
        models: dict[str, Captioner] = {}
        columns: dict[Point, Row] = {}
        entered = list(writer.sweep.points)
        for source in sources:
            model = load_named(source)
            origin = {"source": _folder_digest(source), "weights": weights_digest(model)}
            name = _free_name(model.name, origin, entered)
            models[name] = model
            entered.append(origin | {"other_model": name})
            for label, settings in variants(model).items():
                columns[Point.at(settings, model.defaults, name)] = origin | {"label": label}
        points = list(columns)
        writer.measure({name: (model, model.defaults) for name, model in models.items()}, points)
        writer.add_baselines(None, skip=["neighbours"])  # They need thousands of training photos.
        if retime or any("latency_ms" not in row for row in writer.sweep.at(points).points):
            for point, timing in zip(points, _timings(points, models, testbed), strict=True):
                columns[point] |= timing
        writer.annotate(columns)
    return writer.sweep.at(points)


def variants(captioner: Captioner) -> dict[str, Settings]:
    """The settings of a model's points. Defaults that draw several samples get one more."""
    defaults = captioner.defaults
    listed = VARIANTS.get(captioner.kind, {"defaults": {}})
    found = {label: defaults.replace(samples=1, **changes) for label, changes in listed.items()}
    return found | ({f"best of {defaults.samples}": defaults} if defaults.samples > 1 else {})


def race_metrics() -> list[str]:
    """The scores that a race's table and plot show."""
    judged = (keys[0] for keys in JUDGE_METRICS.values())
    return [*subjects_merits(), "cider", "bleu4", "distinct", "flawed", "repeats", *judged]


def race_frame(race: Sweep) -> pd.DataFrame:
    """A row a point."""
    return frame(
        [
            {"name": row["name"], "ms": row["latency_ms"], "passes": row["passes"]}
            | CurvePoint([row]).scores(race_metrics())
            for row in point_rows(race)
        ]
    )


def _free_name(name: str, origin: Row, entered: Sequence[Row]) -> str:
    """`name`, marked if another folder's other weights have points under it."""
    taken = {
        row["other_model"]
        for row in entered
        if row.get("source", "") not in ("", origin["source"])
        and row["weights"] != origin["weights"]
    }
    while name in taken:
        name += "+"
    return name


def _folder_digest(source: str) -> str:
    """A digest, since a race is handed on and should not tell how its author's disk is laid out."""
    folder = find_checkpoint(source).resolve()
    if folder.parent == bundled("checkpoints"):
        return "shipped"
    return hashlib.blake2b(ascii(folder).encode(), digest_size=6).hexdigest()


def _timings(
    points: Sequence[Point], models: Mapping[str, Captioner], testbed: Testbed
) -> list[Row]:
    """Only the few photos that are timed are encoded, so that timing again is quick."""
    few = replace(testbed, samples=spread(testbed.samples, TIMED_PHOTOS))
    photos = {encoder: few.encode(encoder) for encoder in {m.encoder for m in models.values()}}
    runs = [
        (model := models[point.other_model], point.over(model.defaults), photos[model.encoder])
        for point in points
    ]
    return [
        {"latency_ms": round(time, 3), "machine": _machine(model.device)}
        for (model, _, _), time in zip(runs, racing_ms(runs), strict=True)
    ]


def _machine(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.is_file() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    name, threads = next(names, platform.machine()), torch.get_num_threads()
    return f"{name}, {threads} thread{'s' * (threads > 1)}" if device.type == "cpu" else str(device)
