"""A training run as Admin sees it: a run folder, and the process that trains in it."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal

from captionlab.data.store import find_checkpoint, read_config
from captionlab.errors import UserError
from captionlab.train.run import Run
from captionlab.train.summary import Verdict, verdict
from captionlab.ui.admin.process import (
    FORMAT,
    GRACE_SECONDS,
    MARK,
    PASSWORD,
    Process,
    child_environment,
    shell_command,
    tail,
)

__all__ = ["FORMAT", "MARK", "PASSWORD", "Job", "Status", "child_environment", "shell_command"]

State = Literal["running", "stopping", "finished", "stopped", "failed", "imported"]


@dataclass(frozen=True)
class Status:
    """`steps` is 0 until the trainer has written its recipe."""

    state: State
    step: int
    steps: int
    seconds: float
    cause: str = ""

    @property
    def active(self) -> bool:
        return self.state in ("running", "stopping")

    @property
    def seconds_left(self) -> float | None:
        return self.seconds / self.step * (self.steps - self.step) if self.step else None


def train_arguments(recipe: str, data: Path, out: Path, overrides: Sequence[str]) -> list[str]:
    """What follows `captionlab` on the command line."""
    settings = ["--set", *overrides] if overrides else []
    return ["train", recipe, "--data", str(data), "--out", str(out), *settings]


class Job(Process):
    """A run that was begun in a shell can be watched and resumed too."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, "train.log")
        self.name, self.run = folder.name, Run(folder)
        self._metrics = folder / "metrics.jsonl"

    def exists(self) -> bool:
        return self._record.is_file() or self._metrics.is_file()

    def kind(self) -> str:
        """That of its checkpoint; nothing until it has one."""
        try:
            return str(read_config(find_checkpoint(self.folder)).get("kind"))
        except UserError:
            return ""

    def stop(self, grace: float = GRACE_SECONDS) -> None:
        super().stop(grace)
        if self.run.is_training():
            raise UserError(f"{self.name} was started in a shell. Press Ctrl-C there.")

    def status(self) -> Status:
        """A damaged folder is a failed run, so that it cannot hide the others."""
        alive = False
        try:
            record = self.record()
            if record.get("imported"):
                return Status("imported", 0, 0, 0.0)
            # Asked first: a trainer that ends meanwhile has then written all its steps.
            alive = self.is_alive() or self.run.is_training()
            lines = tail(self._metrics).split("\n")[:-1]
            last = self.run.parse_record(lines[-1], "The last line") if lines else {}
            steps = self.run.recipe().train.steps if (self.folder / "recipe.toml").exists() else 0
            progress = (last.get("step", 0), steps, last.get("seconds", 0.0))
            ended = self.ending()
        except (UserError, OSError) as error:
            return Status("running" if alive else "failed", 0, 0, 0.0, str(error))
        if alive:
            return Status("stopping" if record.get("stopped") else "running", *progress)
        fault = ended.get("cause", "")
        if 0 < steps == progress[0] and not fault:
            return Status("finished", *progress)
        if not record or record.get("stopped") or ended.get("state") == "stopped":
            return Status("stopped", *progress)
        silent = "The trainer was killed, perhaps for lack of memory or by a restart. See its log."
        return Status("failed", *progress, fault or silent)

    def ending(self) -> dict[str, Any]:
        """What the latest start reported, unless the run has gone on since, in a shell."""
        if not (self._outcome.exists() and self._metrics.exists()):
            return super().ending()
        stale = self._metrics.stat().st_mtime > self._outcome.stat().st_mtime
        return {} if stale else super().ending()

    def is_resumable(self, status: Status) -> bool:
        """A run that was refused before it saved anything would only be refused again."""
        if status.state == "failed" and not self.run.can_resume():
            return not self._outcome.exists()
        return status.state in ("stopped", "failed")

    def verdict(self) -> Verdict:
        """Whether training has helped. It reads every metric, so ask once the run has ended."""
        try:
            return _verdict(self.folder, self._metrics.stat().st_mtime_ns)
        except (UserError, OSError):
            return Verdict()


@lru_cache(maxsize=256)
def _verdict(folder: Path, modified: int) -> Verdict:
    run = Run(folder)
    return verdict(run.info(), run.metrics())
