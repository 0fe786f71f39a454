"""Quality against latency: the file that `captionlab race` writes and the Compare tab plots."""

import hashlib
import platform
import sys
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import mean
from typing import Any, NamedTuple

import pandas as pd
import torch

from captionlab.data.dataset import spread
from captionlab.data.digests import contents_digest
from captionlab.data.migrations import with_contents
from captionlab.data.output import Occupied, Output, unless_forced
from captionlab.data.store import bundled, find_checkpoint, read_stored
from captionlab.errors import UserError
from captionlab.evaluation.baselines import best_constant, training_captions
from captionlab.evaluation.code import model_code
from captionlab.evaluation.frames import frame, score_columns
from captionlab.evaluation.metrics.intervals import Estimate, estimates
from captionlab.evaluation.metrics.names import JUDGE_METRICS
from captionlab.evaluation.models import load_named, weights_digest
from captionlab.evaluation.scorer import Scorer
from captionlab.evaluation.testbed import Testbed
from captionlab.experiments.latency import racing_ms
from captionlab.models.captioner import Captioner
from captionlab.models.settings import DEFAULT_SEED, Settings
from captionlab.schema import Schema

FORMAT = 1
SHIPPED_FILE = bundled("checkpoints") / "race.json"
SCORES = ("facts", "cider", "colour_f1", "bleu4", "distinct", "flawed", "repeats")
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


class RacePoint(Schema):
    """One model at one setting."""

    model: str
    label: str
    checkpoint: str  # the model's `weights_digest`
    scores: dict[str, Estimate]
    passes: float
    latency_ms: float
    machine: str
    settings: dict[str, Any] = {}  # those that differ from `Settings()`
    code: str = ""  # a digest of the plugins that they name
    source: str = ""  # tells two folders of one name apart


class Race(Schema):
    """All points share the same photos, whose names and captions `sample` is a digest of."""

    format: int = FORMAT
    dataset: str
    split: str
    photos: int
    sample: str
    photo_contents: str = ""
    constant: dict[str, Estimate] = {}  # the scores of the best constant caption
    points: tuple[RacePoint, ...] = ()

    def with_point(self, new: RacePoint) -> "Race":
        """Points of the same model's earlier weights are dropped."""
        kept = {
            (point.model, point.label): point
            for point in (*self.points, new)
            if point.model != new.model or point.checkpoint == new.checkpoint
        }
        return self.model_copy(update={"points": tuple(kept.values())})

    def point_of(self, variant: "Variant") -> RacePoint | None:
        """Its stored point, if that has the same weights, settings and plugins."""
        identity = variant.identity(self)
        return next((p for p in self.points if p.model_dump(include={*identity}) == identity), None)

    def name_for(self, name: str, source: str, digest: str) -> str:
        """`name`, marked if another folder's other weights have points under it."""
        others = (p for p in self.points if p.source not in ("", source) and p.checkpoint != digest)
        taken = {point.model for point in others}
        while name in taken:
            name += "+"
        return name


class Variant(NamedTuple):
    """One model at one setting, before it is measured."""

    model: Captioner
    source: str
    digest: str
    label: str
    settings: Settings
    code: str

    def identity(self, race: Race) -> dict[str, Any]:
        """The fields of its point that say what was measured."""
        return {
            "model": race.name_for(self.model.name, self.source, self.digest),
            "label": self.label,
            "checkpoint": self.digest,
            "settings": self.settings.model_dump(mode="json", exclude_defaults=True),
            "code": self.code,
        }


def read_race(path: Path) -> Race:
    stored = read_stored(path, FORMAT)
    try:
        return Race.parse(stored)
    except UserError as fault:
        raise UserError(f"{path} is not a file of `captionlab race`: {fault}") from None


def race_output(path: Path) -> Output:
    """Where a race is to be written: a new file, or a race, which `read_race` may yet refuse."""
    return Output(
        path, "a race", lambda path: {"sample", "points"} <= read_stored(path, sys.maxsize).keys()
    )


def run_race(
    testbed: Testbed, models: Sequence[str], path: Path, retime: bool = False, judge: str = "none"
) -> Iterator[RacePoint]:
    """Yield each point of `models`, measuring and saving those that `path` lacks.

    A point without the `judge`'s score is scored again. Times of different moments do not compare,
    so if any point is new, or with `retime`, all are timed. Other models' points stay as they are.
    """
    if len(testbed.samples) < 2:
        raise UserError("CIDEr needs at least two photos.")
    with race_output(path).locked() as output:
        race, scorer = _open(output, testbed), testbed.scorer(judge, java=False)
        judged = JUDGE_METRICS[scorer.judge.name][:1] if scorer.judge else ()
        keys = [key for key in (*SCORES, *judged) if key in scorer.metrics]
        if keys - race.constant.keys() and (pool := training_captions(testbed.dataset)):
            same = [best_constant(pool, testbed.dataset)] * race.photos
            race = race.model_copy(update={"constant": race.constant | _scores(scorer, same, keys)})
        entered = [variant for name in models for variant in _variants_of(name)]
        is_timed = not retime and all(map(race.point_of, entered))
        timings = [{}] * len(entered) if is_timed else _timings(entered, testbed)
        for variant, timing in zip(entered, timings, strict=True):
            stored = race.point_of(variant)
            found: dict[str, Any] = stored.model_dump() if stored else {"scores": {}}
            found |= variant.identity(race) | timing | {"source": variant.source}
            if keys - found["scores"].keys():
                written = testbed.write(
                    variant.model, variant.settings, DEFAULT_SEED, variant.label
                )
                found["scores"] |= _scores(scorer, written.captions, keys)
                found["passes"] = round(mean(written.passes), 2)
            race = race.with_point(point := RacePoint.parse(found))
            output.write(race.model_dump_json(indent=1) + "\n")
            yield point


def variants(captioner: Captioner) -> dict[str, Settings]:
    """The settings of a model's points. Defaults that draw several samples get one more."""
    defaults = captioner.defaults
    listed = VARIANTS.get(captioner.kind, {"defaults": {}})
    found = {label: defaults.replace(samples=1, **changes) for label, changes in listed.items()}
    return found | ({f"best of {defaults.samples}": defaults} if defaults.samples > 1 else {})


def race_frame(points: Sequence[RacePoint]) -> pd.DataFrame:
    """A row a point."""
    return frame(
        [
            {"name": f"{p.model}, {p.label}", "ms": p.latency_ms, "passes": p.passes}
            | score_columns(p.scores)
            for p in points
        ]
    )


def _open(output: Output, testbed: Testbed) -> Race:
    sample = _digest(repr([(s.id, s.captions) for s in testbed.samples]))
    contents = contents_digest(testbed.samples, testbed.dataset.cropped)
    with unless_forced():
        if output.has_content():
            found = Race.parse(with_contents(read_race(output.path).model_dump(), contents))
            if (found.sample, found.photo_contents) != (sample, contents):
                raise Occupied(
                    f"{output.path} holds other photos ({found.photos:,} {found.split} photos of "
                    f"{found.dataset}), and resumes only on those, as they were then."
                )
            return found
    name, photos = testbed.dataset.root.name, len(testbed.samples)
    return Race(
        dataset=name, split=testbed.split, photos=photos, sample=sample, photo_contents=contents
    )


def _scores(scorer: Scorer, captions: Sequence[str], keys: Sequence[str]) -> dict[str, Estimate]:
    measured = scorer.measure(captions)
    found = estimates({key: measured[key] for key in keys})
    return {key: Estimate(*(round(x, 4) for x in estimate)) for key, estimate in found.items()}


def _variants_of(name: str) -> list[Variant]:
    model = load_named(name)
    source, digest = _source(name), weights_digest(model)
    return [
        Variant(model, source, digest, label, settings, model_code(model, settings))
        for label, settings in variants(model).items()
    ]


def _timings(entered: Sequence[Variant], testbed: Testbed) -> list[dict[str, Any]]:
    """Only the few photos that are timed are encoded, so that timing again is quick."""
    few = replace(testbed, samples=spread(testbed.samples, TIMED_PHOTOS))
    photos = {encoder: few.encode(encoder) for encoder in {one.model.encoder for one in entered}}
    times = racing_ms([(one.model, one.settings, photos[one.model.encoder]) for one in entered])
    return [
        {"latency_ms": round(time, 3), "machine": _machine(one.model.device)}
        for one, time in zip(entered, times, strict=True)
    ]


def _source(name: str) -> str:
    """A digest, since a race is handed on and should not tell how its author's disk is laid out."""
    folder = find_checkpoint(name).resolve()
    return "shipped" if folder.parent == bundled("checkpoints") else _digest(ascii(folder))


def _digest(text: str) -> str:
    return hashlib.blake2b(text.encode(), digest_size=6).hexdigest()


def _machine(device: torch.device) -> str:
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    info = Path("/proc/cpuinfo")
    lines = info.read_text().splitlines() if info.is_file() else []
    names = (line.partition(":")[2].strip() for line in lines if line.startswith("model name"))
    name, threads = next(names, platform.machine()), torch.get_num_threads()
    return f"{name}, {threads} thread{'s' * (threads > 1)}" if device.type == "cpu" else str(device)
