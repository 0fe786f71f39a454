"""The processes that Admin starts: a training run in its folder, and a dataset's download."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal, NamedTuple

from captionlab.data.store import CONFIG, find_checkpoint, read_config
from captionlab.errors import UserError
from captionlab.subject import PublicDataset
from captionlab.train.run import RunFolder
from captionlab.ui.admin.process import GRACE_SECONDS, Process, tail

State = Literal["running", "stopping", "finished", "stopped", "failed", "imported"]
DownloadState = Literal["absent", "running", "cancelled", "failed", "ready"]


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


class Checkpoint(NamedTuple):
    """`best` or `last`. An imported model's step is 0."""

    folder: Path
    step: int


class TrainingJob(Process):
    """A run that was begun in a shell can be watched and resumed too."""

    def __init__(self, folder: Path) -> None:
        super().__init__(folder, "train.log")
        self.name, self.run = folder.name, RunFolder(folder)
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
        """Whether it has saved its state, or was cut off so early that it can begin again."""
        if status.state not in ("stopped", "failed"):
            return False
        if self.run.can_resume():
            return True
        with suppress(UserError):  # Its folder holds weights that would be lost, or is damaged.
            self.run.require_free()
            return bool(self.record().get("arguments") or self.info()) and not self._has_failed()
        return False

    def was_refused(self) -> bool:
        """Whether the trainer ended its first start with a fault, before it had taken a step."""
        with suppress(UserError, OSError):
            if self._has_failed() and self.record().get("is_first_start"):
                return not tail(self._metrics) and not self.is_alive()
        return False

    def _has_failed(self) -> bool:
        return self.ending().get("state") == "failed"

    def info(self) -> dict[str, Any]:
        """Its run.json; nothing until the trainer has written that."""
        try:
            return self.run.info()
        except UserError:
            return {}

    def kept(self) -> dict[str, int]:
        """The step of each checkpoint that it has, with the best first."""
        try:
            steps = self.run.kept()
        except UserError:
            steps = {}
        names = (name for name in ("best", "last") if (self.folder / name / CONFIG).is_file())
        return {name: steps.get(name, 0) for name in names}

    def checkpoint(self, shown: object) -> Checkpoint:
        """The one under the page's slider, which says "STEP RUN". Without a slider, the best."""
        step, _, name = str(shown).partition(" ")
        for kind, kept_step in self.kept().items():
            if name != self.name or step == str(kept_step):
                return Checkpoint(self.folder / kind, kept_step)
        raise UserError("That checkpoint is not kept. Move the slider to the best or the last.")


class Download(Process):
    """`captionlab prepare` for a subject's public dataset, which then lies among the uploads.

    Its records lie beside the dataset, so removing the dataset starts it afresh.
    """

    def __init__(self, uploads: Path, source: PublicDataset) -> None:
        self.source = source
        self.data = uploads / f"{source.title}.downloaded"  # No upload's name has a dot.
        super().__init__(self.data / ".job", "prepare.log")

    def start(self) -> None:
        """Begin, or go on from the bytes that are there."""
        if not self.is_alive():
            self.launch(["prepare", *self.source.arguments, str(self.data)])

    def is_ready(self) -> bool:
        return self.ending().get("state") == "finished"

    def state(self) -> DownloadState:
        if self.is_alive():
            return "running"
        if not (record := self.record()):
            return "absent"
        return "ready" if self.is_ready() else "cancelled" if record.get("stopped") else "failed"

    def received(self) -> int:
        """The bytes of the archives so far, whole or not."""
        try:
            return sum(path.stat().st_size for path in self.data.iterdir() if path.is_file())
        except OSError:  # A finished archive has just been renamed.
            return 0
