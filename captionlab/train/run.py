"""A run folder: the resolved recipe, versions, metrics, the state to resume, and checkpoints."""

import io
import json
import os
import pickle
import platform
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from captionlab.data.columns import Hints
from captionlab.data.migrations import kept_steps, with_contents
from captionlab.data.store import WEIGHTS, atomic, read_stored, require_format, write_text
from captionlab.errors import UserError
from captionlab.train.recipe import Recipe, load_recipe
from captionlab.train.verdict import Verdict
from captionlab.version import __version__

FORMAT = 1
FORMULA = ("score", "val_digest")  # Scores can be compared where these keys of run.json agree.


class Run:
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
        return read_stored(self.folder / "run.json", FORMAT)

    def metrics(self) -> list[dict[str, Any]]:
        """A record a step. A line that is still being written is left out."""
        text = self._metrics.read_bytes() if self._metrics.exists() else b""
        lines = enumerate(text.split(b"\n")[:-1], 1)
        return [self.parse_record(line, f"Line {number}") for number, line in lines if line.strip()]

    def validations(self, comparable: bool = True) -> list[dict[str, Any]]:
        """The scored records; the start is step 0. `comparable` ones share the present formula."""
        info, start = self.info(), []
        if "before" in info:
            start = [{"step": 0, "val": info["before"], "samples": info.get("before_samples")}]
        records = (record for record in (*start, *self.metrics()) if "val" in record)
        after = info.get("scored_after", -1) if comparable else -1
        return [record for record in records if record["step"] > after]

    def kept(self) -> dict[str, int]:
        """The step whose weights are in `best` and in `last`."""
        if "kept" in (info := self.info()):
            return dict(info["kept"])
        steps = kept_steps(self.metrics())
        return {name: steps[name] for name in self.checkpoints()}

    def verdict(self) -> Verdict | None:
        """That on its best checkpoint, for a captioner."""
        stored = self.info().get("verdict")
        return Verdict(**stored) if stored else None

    def hints(self) -> Hints:
        """How its dataset's files were read."""
        return Hints(**self.info().get("reading", {}))

    def parse_record(self, line: str | bytes, place: str) -> dict[str, Any]:
        """One line of the metrics. `place` names it in the message."""
        with suppress(ValueError, RecursionError):
            record = json.loads(line)
            if isinstance(record, dict) and isinstance(record.get("step"), int):
                return record
        raise UserError(f"{place} of {self._metrics} is garbled. Remove that line.")

    def can_resume(self) -> bool:
        """Whether it has saved its state, and the `last` checkpoint that goes with it."""
        return self._state.exists() and (self.folder / "last").is_dir()

    def checkpoints(self) -> list[str]:
        """Those of `best` and `last` that it has."""
        return [name for name in ("best", "last") if (self.folder / name / WEIGHTS).exists()]

    def is_training(self) -> bool:
        """Whether a live process holds the folder. The system frees the lock of a killed one."""
        if not self._lock.exists():
            return False
        try:
            with FileLock(self._lock, timeout=0):
                return False
        except Timeout:
            return True

    @contextmanager
    def claim(self, recipe: Recipe) -> Iterator[None]:
        """Hold the folder for one trainer. A new run stores its recipe."""
        self.folder.mkdir(parents=True, exist_ok=True)
        try:
            lock = FileLock(self._lock).acquire(timeout=1)  # `is_training` holds it for a moment
        except Timeout:
            raise UserError(f"Another trainer is already working in {self.folder}.") from None
        with lock:
            if not self.can_resume():
                self._start_afresh(recipe)
            yield

    def begin(self, step: int, details: Mapping[str, Any]) -> None:
        """Record the set-up, and drop the metrics of steps after `step`, which will be redone."""
        earlier = with_contents(self.info(), details["photo_contents"]) if step else {}
        if step and any(earlier[key] != details[key] for key in ("data_digest", "photo_contents")):
            raise UserError(
                f"{self.folder} was begun on other photos or captions ({earlier['data']}). "
                "Resume with those, or use another --out."
            )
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
            raise UserError(
                f"{self._state} is cut off or damaged, so it cannot resume. {self._remedy()}"
            ) from error
        require_format(state.get("format"), FORMAT, self._state)
        return state

    def _start_afresh(self, recipe: Recipe) -> None:
        if self._state.exists():
            raise UserError(f"{self.folder} has no last/ to resume from. Use another --out.")
        if (kept := self.checkpoints()) and not self._unsaved.exists():
            raise UserError(
                f"{self.folder} holds a trained model in {' and '.join(kept)}, and no state.pt "
                f"to resume from. {self._remedy()}"
            )
        if (self.folder / "recipe.toml").exists() and not self._metrics.exists():
            raise UserError(f"{self.folder} has a recipe.toml of its own. Use another --out.")
        self._metrics.touch()
        self._unsaved.touch()
        write_text(self.folder / "recipe.toml", recipe.to_toml())

    def _write_info(self, info: Mapping[str, Any]) -> None:
        write_text(self.folder / "run.json", json.dumps(info, indent=1) + "\n")

    def _remedy(self) -> str:
        return (
            "Use another --out. To go on from a captioner's weights, add "
            f"--set init={self.folder / 'last'}."
        )
