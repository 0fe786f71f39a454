"""Sweeps that visitors start, one at a time, from the tab's form or through the API."""

import re
import secrets
import tempfile
import threading
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from captionlab.errors import UserError
from captionlab.evaluation.judges import AUTO, JUDGES
from captionlab.evaluation.sweeps import published
from captionlab.evaluation.sweeps.file import Sweep
from captionlab.evaluation.sweeps.grid import Grid, Point
from captionlab.evaluation.sweeps.run import run_sweep
from captionlab.evaluation.testbed import Testbed
from captionlab.models.captioner import Captioner
from captionlab.models.settings import GUIDANCE_MODES
from captionlab.ui.background import Job
from captionlab.ui.messages import labelled
from captionlab.ui.shared import Shared

MOST_PHOTOS, MOST_POINTS, MOST_STEPS = 500, 60, 100
KEPT = 100  # sweeps
SLOW_BASELINES = ("neighbours",)  # It encodes thousands of training photos, however few are swept.
GAMMAS = " ".join(f"{gamma:g}" for gamma in published.GAMMAS)
RATES = "0.1 0.8"
SPLITS = {"val": "Validation", "test": "Test"}
LABELS = {"gamma": "γ values", "mask_rate": "Mask rates", "guidance": "Guidance modes"}
LOST = "This sweep is lost: the server has restarted, or dropped it for newer ones. Start it again."
NO_DATASET = "A sweep needs photos with references: start the app with --data DIR."


@dataclass(frozen=True)
class OwnSweep:
    path: Path
    job: Job
    points: int  # that it will have
    remark: str


class Runner:
    """Only the visitor who started a sweep knows its id. The files go when the server does."""

    def __init__(self, shared: Shared) -> None:
        self.shared = shared
        self._folder = tempfile.TemporaryDirectory(prefix="captionlab-sweeps-")
        self._sweeps: dict[str, OwnSweep] = {}
        self._starting = threading.Lock()

    def start_sweep(
        self,
        photos: int = 50,
        gammas: str = GAMMAS,
        mask_rates: str = RATES,
        modes: list[str] | None = None,
        steps: int | str = 25,
        split: str = "val",
        judge: str = AUTO,
        model: str = "",
        mask: str = "",
        resumes: str = "",
    ) -> str:
        """Start a sweep on the server's dataset, and return its id. No `mask` is the model's.

        If the server still has the sweep whose id it `resumes`, that one goes on.
        """
        if (dataset := self.shared.dataset) is None:
            raise UserError(NO_DATASET)
        limit = _whole(photos, "Photos", MOST_PHOTOS)
        counts = [_whole(count, "Steps", MOST_STEPS) for count in _numbers(steps, "Steps")]
        if split not in list(SPLITS) or judge not in [AUTO, *JUDGES]:
            raise UserError(f"Split is val or test, and Judge is {' or '.join([AUTO, *JUDGES])}.")
        points = _points(GUIDANCE_MODES if modes is None else modes, gammas, mask_rates, counts)
        captioner = self.shared.model(model)
        settings = captioner.defaults.replace(steps=counts[0], samples=1, mask=mask or None)
        if remark := ignores_gamma(captioner):
            points = Grid(["none"]).points()

        with self._starting:
            if any(own.job.running for own in self._sweeps.values()):
                raise UserError("A sweep is already running on this server. Try again after it.")
            sweep_id = resumes if self._sweeps.pop(str(resumes), None) else secrets.token_hex(16)
            while len(self._sweeps) >= KEPT:
                self._sweeps.pop(next(iter(self._sweeps))).path.unlink(missing_ok=True)
            path = Path(self._folder.name) / f"{sweep_id}.jsonl"

            def work(job: Job) -> None:
                testbed = Testbed.choose(dataset, split, limit, progress=job)
                scorer = testbed.scorer(judge, java=False)
                models = {"": (captioner, settings)}
                run_sweep(path, models, points, testbed, scorer, skip_baselines=SLOW_BASELINES)

            self._sweeps[sweep_id] = OwnSweep(
                path, Job(self.shared.gate, work), len(points), remark
            )
        return sweep_id

    def sweep_status(self, sweep_id: str) -> dict[str, Any]:
        """The state (running, finished, cancelled or failed), the stage, and the points so far."""
        if not (own := self.get(sweep_id)):
            raise UserError("This server has no such sweep.")
        state = own.job.state  # Read first, so that a finished sweep has all its points.
        points = len(sweep.points) if (sweep := self.sweep(sweep_id)) else 0
        # `done` is a share of the whole sweep, in which the baselines count as one more point.
        done = 1.0 if state == "finished" else points / (own.points + 1)
        stage = own.job.cause or own.job.stage
        return {"state": state, "stage": stage, "done": done, "points": points}

    def cancel_sweep(self, sweep_id: str) -> None:
        """Stop a sweep. Its finished points stay."""
        if own := self.get(sweep_id):
            own.job.cancel()

    def get(self, sweep_id: object) -> OwnSweep | None:
        return self._sweeps.get(str(sweep_id))

    def sweep(self, sweep_id: str) -> Sweep | None:
        """What it has measured so far."""
        own = self.get(sweep_id)
        return Sweep.read(own.path) if own and own.path.exists() else None


def ignores_gamma(captioner: Captioner) -> str:
    """A note for a model that has no guidance, and otherwise nothing."""
    if captioner.network.guided:
        return ""
    return f"{captioner.name} writes without guidance, so γ changes nothing, and it has one point."


def _points(modes: Any, gammas: str, mask_rates: str, steps: list[int]) -> list[Point]:
    axes = _numbers(gammas, LABELS["gamma"]), _numbers(mask_rates, LABELS["mask_rate"])
    points = []
    if len(modes) <= MOST_POINTS and len(axes[0]) * len(axes[1]) * len(steps) <= MOST_POINTS:
        with labelled(LABELS):
            points = Grid(modes, *axes, vary={"steps": steps} if len(steps) > 1 else {}).points()
    if not 1 <= len(points) <= MOST_POINTS:
        raise UserError(
            "Choose Guidance modes, γ values, Mask rates and Steps that give "
            f"1 to {MOST_POINTS} points together."
        )
    return points


def _numbers(text: object, label: str) -> list[float]:
    """The numbers of a list that a person typed. "1,5" could be one number or two."""
    parts = [part for part in re.split(r",?[\s;]+|,$", str(text)[:1000].strip()) if part]
    try:
        return [float(part) for part in parts or [""]]
    except ValueError:
        raise UserError(f"{label} should be numbers with spaces between.") from None


def _whole(value: object, label: str, most: int) -> int:
    if not isinstance(value, int | float) or not 1 <= value <= most or value % 1:
        raise UserError(f"{label} should be a whole number from 1 to {most}.")
    return int(value)
