"""Training as a background process that outlives whatever started it.

All that is known of a job is in its run folder, in `job.json`, `outcome.json` and `train.log`
beside the trainer's own files, so a restarted app finds it again.
"""

import json
import os
import secrets
import shlex
import subprocess
import sys
import threading
import time
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

import psutil

import captionlab.outcome as outcome
from captionlab.data.store import read_stored, write_text
from captionlab.errors import UserError
from captionlab.tables import PLUGINS
from captionlab.train.run import Run

FORMAT = 1
MARK = "CAPTIONLAB_JOB"  # in the environment of a job's every process
PASSWORD = "CAPTIONLAB_ADMIN_PASSWORD"
GRACE_SECONDS = 60  # to finish the step in hand and save
NICENESS = 5  # so that the app answers first
_TAIL_BYTES = 64_000

State = Literal["running", "stopping", "finished", "stopped", "failed"]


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


def shell_command(arguments: Sequence[str], processes: int = 1) -> str:
    """The command that a person would type."""
    launcher = ["torchrun", *_torchrun_options(processes), "-m"] if processes > 1 else []
    return shlex.join([*launcher, "captionlab", *arguments, *_plugins()])


def child_environment() -> dict[str, str]:
    """This process's, less the admin password, and able to import this very package."""
    environment = {key: value for key, value in os.environ.items() if key != PASSWORD}
    if ((home := Path(__file__).parents[3]) / "app.py").exists():  # A checkout needs no install.
        paths = filter(None, [str(home), environment.get("PYTHONPATH")])
        environment["PYTHONPATH"] = os.pathsep.join(paths)
    return environment | {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"}


class Job:
    """One run folder. A run that was begun in a shell can be watched and resumed too."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.name, self.run = folder, folder.name, Run(folder)
        self._record, self._log = folder / "job.json", folder / "train.log"
        self._outcome = folder / "outcome.json"

    def exists(self) -> bool:
        return self._record.is_file() or (self.folder / "metrics.jsonl").is_file()

    def record(self) -> dict[str, Any]:
        """job.json: the arguments and the process of the latest start."""
        return read_stored(self._record, FORMAT) if self._record.exists() else {}

    def launch(self, arguments: Sequence[str], processes: int = 1) -> None:
        """Start `captionlab ARGUMENTS` in a session of its own, which Ctrl-C in the app spares."""
        self.stop(grace=0)  # A killed torchrun may have left workers.
        launcher = ["-m", "torch.distributed.run", *_torchrun_options(processes)]
        python = [sys.executable, *(launcher if processes > 1 else [])]
        mark = secrets.token_hex(8)
        self.folder.mkdir(parents=True, exist_ok=True)
        self._outcome.unlink(missing_ok=True)
        with self._log.open("ab", buffering=0) as log:
            log.write(f"$ {shell_command(arguments, processes)}\n".encode(errors="replace"))
            child = subprocess.Popen(
                [*python, "-m", "captionlab", *arguments, *_plugins()],
                env=child_environment()
                | {MARK: mark, outcome.VARIABLE: str(self._outcome.absolute())},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                start_new_session=True,
            )
        try:
            with suppress(psutil.Error, ValueError):  # Windows has classes of priority instead.
                psutil.Process(child.pid).nice(psutil.Process().nice() + NICENESS)
            started = {"arguments": list(arguments), "processes": processes, "mark": mark}
            born = psutil.Process(child.pid).create_time()
            self._write(started | {"pid": child.pid, "born": born, "stopped": False})
        except OSError:
            child.kill()  # With no record, nobody could stop it later.
            raise
        finally:
            threading.Thread(target=child.wait, daemon=True).start()

    def stop(self, grace: float = GRACE_SECONDS) -> None:
        """Ask the trainer to save and end. Whatever of it is left after `grace` is killed."""
        record = self.record()
        leader, workers = _leader(record), _marked(record)
        if not leader and not workers:
            if self.run.is_training():
                raise UserError(f"{self.name} was started in a shell. Press Ctrl-C there.")
            return
        with suppress(OSError):  # A full disk must not prevent a stop.
            self._write(record | {"stopped": True})
        asked = [leader] if leader else workers
        for process in asked:
            with suppress(psutil.NoSuchProcess):
                process.terminate()
        _wait(asked, grace)
        left = {*asked, *_marked(record)}
        for process in left:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        _wait(list(left), 10)

    def status(self) -> Status:
        """A damaged folder is a failed run, so that it cannot hide the others."""
        alive = False
        try:
            record = self.record()
            # Asked first: a trainer that ends meanwhile has then written all its steps.
            alive = _leader(record) is not None or self.run.is_training()
            lines = _tail(self.folder / "metrics.jsonl").split("\n")[:-1]
            last = json.loads(lines[-1]) if lines else {}
            steps = self.run.recipe().train.steps if (self.folder / "recipe.toml").exists() else 0
            progress = (last.get("step", 0), steps, last.get("seconds", 0.0))
            ended = self._ending()
        except (UserError, ValueError, OSError) as error:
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

    def log(self, lines: int = 200) -> str:
        """The end of the log, with each progress bar in its latest state."""
        rows = _tail(self._log).rstrip().split("\n")[-lines:]
        return "\n".join(row.rstrip("\r").rpartition("\r")[2] for row in rows)

    def _ending(self) -> dict[str, Any]:
        """What the latest start reported, unless the run has gone on since, in a shell."""
        if not self._outcome.exists():
            return {}
        metrics = self.folder / "metrics.jsonl"
        stale = metrics.exists() and metrics.stat().st_mtime > self._outcome.stat().st_mtime
        return {} if stale else read_stored(self._outcome, outcome.FORMAT)

    def _write(self, record: dict[str, Any]) -> None:
        write_text(self._record, json.dumps({"format": FORMAT} | record, indent=1) + "\n")


def _plugins() -> list[str]:
    """Those that the app was started with. They are never read from a run's files."""
    return [f"--plugin={path}" for path in PLUGINS]


def _torchrun_options(processes: int) -> list[str]:
    return ["--standalone", f"--nproc-per-node={processes}"]


def _leader(record: dict[str, Any]) -> psutil.Process | None:
    """The recorded process, unless it has ended or its id has passed to another."""
    with suppress(psutil.Error, KeyError):
        process = psutil.Process(record["pid"])
        # Birth times move when the clock is set; an environment is briefly empty at the start.
        same = abs(process.create_time() - record["born"]) < 0.01
        if _lives(process) and (same or process.environ().get(MARK) == record["mark"]):
            return process
    return None


def _marked(record: dict[str, Any]) -> list[psutil.Process]:
    """The job's processes, even orphans: torchrun puts each worker in a group of its own."""
    found = []
    for process in psutil.process_iter() if "mark" in record else ():
        with suppress(psutil.Error, OSError):
            if process.environ().get(MARK) == record["mark"] and _lives(process):
                found.append(process)
    return found


def _lives(process: psutil.Process) -> bool:
    try:
        return bool(process.is_running() and process.status() != psutil.STATUS_ZOMBIE)
    except psutil.NoSuchProcess:
        return False


def _wait(processes: Sequence[psutil.Process], seconds: float) -> None:
    """Unlike `psutil.wait_procs`, count as ended a zombie, which a container may never reap."""
    deadline = time.monotonic() + seconds
    while any(map(_lives, processes)) and time.monotonic() < deadline:
        time.sleep(0.1)


def _tail(path: Path) -> str:
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _TAIL_BYTES, 0))
        return file.read().decode(errors="replace")
