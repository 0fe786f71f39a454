"""Caption and score the same photos at every point of guidance mode × γ × mask rate × seed."""

import hashlib
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock, Timeout

from captionlab import __version__
from captionlab.data.cache import cache_home
from captionlab.data.dataset import Sample
from captionlab.data.store import fingerprint, write_text
from captionlab.errors import UserError, reason
from captionlab.evaluation import baselines, published
from captionlab.evaluation.scorer import Scorer
from captionlab.evaluation.sweep_file import (
    FORMAT,
    Row,
    Sweep,
    append,
    drop_torn_line,
    score_columns,
)
from captionlab.evaluation.testbed import Testbed
from captionlab.models.captioner import Captioner
from captionlab.models.guidance import branch_mask_rate, branch_weights
from captionlab.models.settings import DEFAULT_SEED, GUIDANCE_MODES, Settings, checked_seed

# A sweep resumes only if these are unchanged.
IDENTITY = ("weights", "photos", "references", "ignore_boxes", "settings", "judge")
SWEPT = {"guidance", "gamma", "mask_rate"}


class Point(NamedTuple):
    guidance: str
    gamma: float
    mask_rate: float
    seed: int

    @classmethod
    def of(cls, row: Row) -> "Point":
        return cls(*(row[name] for name in cls._fields))

    def over(self, base: Settings) -> Settings:
        return base.replace(guidance=self.guidance, gamma=self.gamma, mask_rate=self.mask_rate)

    @property
    def effect(self) -> tuple[float, float, int]:
        """Points with equal effects give equal captions, as all unguided ones do."""
        settings = self.over(Settings.parse({}))
        weight, rate = branch_weights(settings)[1], branch_mask_rate(settings)
        return (weight, rate, self.seed) if weight else (0, 0, self.seed)


@dataclass(frozen=True)
class Grid:
    guidance: Sequence[str] = GUIDANCE_MODES
    gammas: Sequence[float] = published.GAMMAS
    mask_rates: Sequence[float] = (published.MASK_RATE,)
    seeds: Sequence[int] = (DEFAULT_SEED,)

    def points(self) -> list[Point]:
        """Each point once, with the mask rate and γ that its mode really uses."""
        found = []
        for seed, mode, rate, gamma in product(
            self.seeds, self.guidance, self.mask_rates, sorted(self.gammas)
        ):
            settings = Settings.parse({"guidance": mode, "gamma": gamma, "mask_rate": rate})
            gamma = 1.0 if mode == "none" else settings.gamma
            found.append(Point(mode, gamma, branch_mask_rate(settings), checked_seed(seed)))
        return list(dict.fromkeys(found))


def run_sweep(
    path: Path,
    captioner: Captioner,
    settings: Settings,
    points: Sequence[Point],
    testbed: Testbed,
    scorer: Scorer,
) -> None:
    """Add the baselines and those of `points` that the file at `path` lacks."""
    with _only_writer(path):
        sweep = _open(path, _header(captioner, settings, testbed, scorer))

        def add_baselines(found: Sequence[baselines.Baseline]) -> None:
            for baseline in found:
                if all(row["name"] != baseline.name for row in sweep.baselines):
                    append(path, baseline_row(baseline, scorer))

        add_baselines(baselines.blind(testbed) + baselines.person(scorer.references.texts))
        photos = testbed.encode(captioner.encoder)
        stored = {Point.of(row): row["offset"] for row in sweep.points}
        for number, point in enumerate(points, 1):
            if point in stored:
                continue
            stage = f"Point {number} of {len(points)}: {point.guidance}, γ {point.gamma:g}"
            if twins := [at for other, at in stored.items() if other.effect == point.effect]:
                row = sweep.whole({"offset": twins[0]}) | point._asdict()
            else:
                chosen = point.over(settings)
                captions = testbed.caption(captioner, photos, chosen, point.seed, stage)
                row = point_row(point, captions, scorer, stage)
            stored[point] = path.stat().st_size
            append(path, row)
        # Last, since it may have to encode many training photos.
        if all(row["name"] != "neighbours" for row in sweep.baselines):
            add_baselines(baselines.neighbours(testbed, captioner.encoder))


def point_row(point: Point, captions: Sequence[str], scorer: Scorer, stage: str) -> Row:
    scores = score_columns(scorer.measure(captions, stage))
    return {"kind": "point", **point._asdict(), **_judge(scorer), **scores, "captions": captions}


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
    return fingerprint(
        {k: v for k, v in network.state_dict().items() if not network.is_training_only(k)}
    )


def _judge(scorer: Scorer) -> Row:
    return {"judge": scorer.judge.name if scorer.judge else None}


def _header(captioner: Captioner, settings: Settings, testbed: Testbed, scorer: Scorer) -> Row:
    return {
        "kind": "sweep",
        "format": FORMAT,
        "captionlab": __version__,
        "model": captioner.name,
        "weights": weights_digest(captioner),
        "dataset": testbed.dataset.root.name,
        "split": testbed.split,
        "ignore_boxes": testbed.ignore_boxes,
        "references": references_digest(testbed.samples),
        "settings": settings.model_dump(mode="json", exclude=SWEPT),
        **scorer_columns(scorer),
        "photos": [sample.id for sample in testbed.samples],
    }


def _open(path: Path, header: Row) -> Sweep:
    if not path.exists() or not path.stat().st_size:
        write_text(path, json.dumps(header) + "\n")
    stored = Sweep.read(path).header
    if changed := [key for key in IDENTITY if stored.get(key) != header[key]]:
        raise UserError(
            f"{path} is a sweep that differs in its {' and '.join(changed).replace('_', ' ')}. "
            "Resume it with the options that started it, or write to another file."
        )
    drop_torn_line(path)
    return Sweep.read(path)


@contextmanager
def _only_writer(path: Path) -> Iterator[None]:
    name = hashlib.sha256(os.fsencode(path.resolve())).hexdigest()[:16]
    try:
        with FileLock(cache_home() / "locks" / f"sweep-{name}", timeout=0):
            yield
    except Timeout:
        raise UserError(f"Another sweep is writing to {path}.") from None
    except OSError as error:
        raise UserError(f"{path} cannot be written: {reason(error)}.") from None
