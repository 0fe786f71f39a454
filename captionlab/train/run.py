"""A run folder: the resolved recipe, versions, metrics, the state to resume, and checkpoints."""

import io
import json
import os
import pickle
import platform
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from captionlab.data.columns import Hints
from captionlab.data.migrations import comparable_scores, kept_steps, upgraded_run, with_contents
from captionlab.data.output import Occupied, unless_forced
from captionlab.data.store import WEIGHTS, atomic, read_stored, require_format, write_text
from captionlab.errors import UserError
from captionlab.train.recipe import Recipe, load_recipe
from captionlab.train.verdict import TrainingVerdict
from captionlab.version import __version__

FORMAT = 1
PARTS = ("state.pt", "best", "last", "recipe.toml", "run.json", "metrics.jsonl", "tensorboard")
SCALE_KEYS = ("score", "val_digest")  # of run.json


def score_scale(info: Mapping[str, Any]) -> dict[str, Any]:
    """What two runs must share for their scores to compare: the formula and the photos."""
    return {key: info.get(key) for key in SCALE_KEYS}


class RunFolder:
    """Readers may look at a run while it trains; every file is replaced or appended to whole."""

    def __init__(self, folder: str | Path) -> None:
        self.folder = Path(folder)
        self._metrics = self.folder / "metrics.jsonl"
        self._state = self.folder / "state.pt"
        self._unsaved = self.folder / "unsaved"  # there from the start until the first state.pt
        self._lock = self.folder / "train.lock"

    def recipe(self) -> Recipe:
        return load_recipe(self.folder.absolute() / "recipe.toml")

    def info(self) -> dict[str, Any]:
        """run.json: the dataset, the versions and the batch size."""
        return upgraded_run(read_stored(self.folder / "run.json", FORMAT))

    def metrics(self) -> list[dict[str, Any]]:
        """A record a step. A line that is still being written is left out."""
        text = self._metrics.read_bytes() if self._metrics.exists() else b""
        lines = enumerate(text.split(b"\n")[:-1], 1)
        return [self.parse_record(line, f"Line {number}") for number, line in lines if line.strip()]

    def validations(self) -> list[dict[str, Any]]:
        """The records of the validated steps. The start is step 0."""
        info, start = self.info(), []
        if "before" in info:
            start = [{"step": 0, "val": info["before"], "samples": info.get("before_samples")}]
        return [record for record in (*start, *self.metrics()) if "val" in record]

    def scores(self) -> list[dict[str, Any]]:
        """Those of `validations` whose figures can stand on one axis."""
        return comparable_scores(self.info(), self.validations())

    def kept(self) -> dict[str, int]:
        """The step whose weights are in `best` and in `last`."""
        return kept_steps(self.info(), self.metrics, self.checkpoints())

    def verdict(self) -> TrainingVerdict | None:
        """That on its best checkpoint, for a captioner."""
        stored = self.info().get("verdict")
        return TrainingVerdict(**stored) if stored else None

    def hints(self) -> Hints:
        """How its dataset's files were read."""
        return Hints(**self.info()["reading"])

    def parse_record(self, line: str | bytes, place: str) -> dict[str, Any]:
        """One line of the metrics. `place` names it in the message."""
        with suppress(ValueError, RecursionError):
            record = json.loads(line)
            if isinstance(record, dict) and isinstance(record.get("step"), int):
                return record
        raise UserError(f"{place} of {self._metrics} is garbled. Remove that line.")

    def can_resume(self) -> bool:
        """Whether it has saved its state, and the recipe and `last` checkpoint that go with it."""
        return all((self.folder / name).exists() for name in ("state.pt", "recipe.toml", "last"))

    def checkpoints(self) -> list[str]:
        """Those of `best` and `last` that it has."""
        return [name for name in ("best", "last") if (self.folder / name / WEIGHTS).exists()]

    def holds(self, path: Path) -> bool:
        """Whether `path` is among the parts that a new run replaces, or stands for its best/."""
        real = path.resolve()
        is_part = any(real.is_relative_to(part.resolve()) for part in self._parts())
        return is_part or (real == self.folder.resolve() and bool(self.checkpoints()))

    def is_training(self) -> bool:
        """Whether a live process holds the folder. The system frees the lock of a killed one."""
        if not self._lock.exists():
            return False
        try:
            with FileLock(self._lock, timeout=0):
                return False
        except Timeout:
            return True

    def require_free(self) -> None:
        """A new run replaces only the parts of one that ended before it saved any state."""
        if not self._unsaved.exists() and (taken := list(filter(_is_filled, self._parts()))):
            names = ", ".join(part.name for part in taken)
            raise Occupied(f"{self.folder} cannot be resumed, and holds {names}.{self._remedy()}")

    def require_same(self, digests: Mapping[str, str]) -> None:
        """Refuse to resume on other data. `digests` are keys of run.json."""
        stored = with_contents(self.info(), digests["photo_contents"])
        if any(stored[key] != digest for key, digest in digests.items()):
            raise Occupied(
                f"{self.folder} was begun on other photos or captions ({stored['data']}), "
                "and resumes only on those."
            )

    @contextmanager
    def claim(self, recipe: Recipe, resuming: bool) -> Iterator[None]:
        """Hold the folder for one trainer. A new run stores its recipe."""
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self._lock).acquire(timeout=1)  # `is_training` holds it for a moment
        except Timeout:
            raise UserError(f"Another trainer is already working in {self.folder}.") from None
        with lock:
            if not resuming:
                self._start_afresh(recipe)
            yield

    def begin(self, step: int, details: Mapping[str, Any]) -> None:
        """Record the set-up, and drop the metrics of steps after `step`, which will be redone."""
        earlier = self.info() if step else {}
        versions = {name: version(name) for name in ("torch", "accelerate", "numpy")}
        versions |= {"captionlab": __version__, "python": platform.python_version()}
        self._write_info(earlier | {"format": FORMAT, **details, "versions": versions})
        kept = [record for record in self.metrics() if record["step"] <= step]
        write_text(self._metrics, "".join(json.dumps(record) + "\n" for record in kept))

    def note(self, **facts: Any) -> None:
        """Add to run.json."""
        self._write_info(self.info() | facts)

    def log(self, record: Mapping[str, Any]) -> None:
        with self._metrics.open("a", encoding="utf-8") as file:
            file.write(json.dumps(record) + "\n")

    def save_state(self, state: Mapping[str, Any]) -> None:
        import torch

        with self._metrics.open("ab") as file:
            os.fsync(file.fileno())  # The state must never be ahead of the metrics.
        buffer = io.BytesIO()  # torch.save would hide a full disk behind an error of its own.
        torch.save({"format": FORMAT, **state}, buffer)
        with atomic(self._state) as partial:
            partial.write_bytes(buffer.getbuffer())
        self._unsaved.unlink(missing_ok=True)

    def load_state(self) -> dict[str, Any] | None:
        import torch

        if not self._state.exists():
            return None
        try:
            state = dict(torch.load(self._state, map_location="cpu", weights_only=True))
        except (OSError, RuntimeError, EOFError, pickle.UnpicklingError) as error:
            raise Occupied(
                f"{self._state} is cut off or damaged, so it cannot resume.{self._remedy()}"
            ) from error
        require_format(state.get("format"), FORMAT, self._state)
        return state

    def _start_afresh(self, recipe: Recipe) -> None:
        with unless_forced():
            self.require_free()  # Another trainer may have come and gone since the plan was made.
        for key, path in recipe.paths().items():
            if self.holds(Path(path).expanduser()):
                raise UserError(f"A new run in {self.folder} would delete its own {key}, {path}.")
        self._unsaved.touch()
        for part in self._parts():
            if part.is_dir() and not part.is_symlink():
                shutil.rmtree(part)
            else:
                part.unlink(missing_ok=True)
        self._metrics.touch()
        write_text(self.folder / "recipe.toml", recipe.to_toml())

    def _parts(self) -> list[Path]:
        return [self.folder / name for name in PARTS]

    def _write_info(self, info: Mapping[str, Any]) -> None:
        write_text(self.folder / "run.json", json.dumps(info, indent=1) + "\n")

    def _remedy(self) -> str:
        if not (kept := self.checkpoints()):
            return ""
        return f" A new run can start from its weights, with --set init={self.folder / kept[-1]}."


def _is_filled(path: Path) -> bool:
    return any(path.iterdir()) if path.is_dir() else path.exists() and path.stat().st_size > 0
