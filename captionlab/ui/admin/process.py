"""A `captionlab` command as a background process that outlives whatever started it.

All that is known of it is in its folder, in `job.json`, `outcome.json` and its log, so a restarted
app finds it again.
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
from pathlib import Path
from typing import Any

import psutil

import captionlab.outcome as outcome
from captionlab.data.store import read_stored, write_text
from captionlab.tables import PLUGINS

FORMAT = 1
MARK = "CAPTIONLAB_JOB"  # in the environment of a job's every process
PASSWORD = "CAPTIONLAB_ADMIN_PASSWORD"
GRACE_SECONDS = 60  # to finish the step in hand and save
NICENESS = 5  # so that the app answers first
_TAIL_BYTES, _LOG_LINES = 64_000, 200


def shell_command(arguments: Sequence[str]) -> str:
    """The command that a person would type."""
    join = subprocess.list2cmdline if sys.platform == "win32" else shlex.join
    return join(["captionlab", *arguments, *_plugins(arguments)])


def child_environment() -> dict[str, str]:
    """This process's, less the admin password, and able to import this very package."""
    environment = {key: value for key, value in os.environ.items() if key != PASSWORD}
    if ((home := Path(__file__).parents[3]) / "app.py").exists():  # A checkout needs no install.
        paths = filter(None, [str(home), environment.get("PYTHONPATH")])
        environment["PYTHONPATH"] = os.pathsep.join(paths)
    return environment | {"PYTHONUNBUFFERED": "1", "PYTHONIOENCODING": "utf-8"}


def tail(path: Path) -> str:
    """The end of a file that may be long, or may not exist yet."""
    if not path.is_file():
        return ""
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - _TAIL_BYTES, 0))
        return file.read().decode(errors="replace")


class Process:
    def __init__(self, folder: Path, log: str) -> None:
        self.folder = folder
        self._record, self._log = folder / "job.json", folder / log
        self._outcome, self._stop = folder / "outcome.json", folder / "stop"

    def record(self) -> dict[str, Any]:
        """job.json: the arguments and the process of the latest start."""
        return read_stored(self._record, FORMAT) if self._record.exists() else {}

    def write_record(self, record: dict[str, Any]) -> None:
        write_text(self._record, json.dumps({"format": FORMAT} | record, indent=1) + "\n")

    def ending(self) -> dict[str, Any]:
        """What the latest start reported as it ended, if it did."""
        return read_stored(self._outcome, outcome.FORMAT) if self._outcome.exists() else {}

    def is_alive(self) -> bool:
        return _leader(self.record()) is not None

    def launch(self, arguments: Sequence[str]) -> None:
        """Start `captionlab ARGUMENTS` apart from the app, so that Ctrl-C in the app spares it."""
        self.stop(grace=0)  # A killed start may have left workers.
        mark, is_first_start = secrets.token_hex(8), not self.folder.exists()
        self.folder.mkdir(parents=True, exist_ok=True)
        files = {outcome.VARIABLE: self._outcome, outcome.STOP_VARIABLE: self._stop}
        for path in files.values():
            path.unlink(missing_ok=True)
        with self._log.open("ab", buffering=0) as log:
            log.write(f"$ {shell_command(arguments)}\n".encode(errors="replace"))
            child = subprocess.Popen(
                [sys.executable, "-m", "captionlab", *arguments, *_plugins(arguments)],
                env=child_environment()
                | {MARK: mark, **{name: str(path.absolute()) for name, path in files.items()}},
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                **_detached(),
            )
        try:
            _lower_priority(child.pid)
            started: dict[str, Any] = {"arguments": list(arguments), "mark": mark}
            started |= {"pid": child.pid, "born": psutil.Process(child.pid).create_time()}
            self.write_record(started | {"stopped": False, "is_first_start": is_first_start})
        except OSError:
            child.kill()  # With no record, nobody could stop it later.
            raise
        finally:
            threading.Thread(target=child.wait, daemon=True).start()

    def stop(self, grace: float = GRACE_SECONDS) -> None:
        """Ask it to save and end. Whatever of it is left after `grace` is killed."""
        record = self.record()
        leader, workers = _leader(record), _marked(record)
        if not leader and not workers:
            return
        asked = [leader] if leader else workers
        try:
            self.write_record(record | {"stopped": True})
            self._stop.touch()
        except OSError:  # A full disk must not prevent a stop.
            for process in asked:
                with suppress(psutil.NoSuchProcess):
                    process.terminate()
        _wait(asked, grace)
        left = {*asked, *_marked(record)}
        for process in left:
            with suppress(psutil.NoSuchProcess):
                process.kill()
        _wait(list(left), 10)

    def log(self) -> str:
        """The end of the log, with each progress bar in its latest state."""
        rows = tail(self._log).rstrip().split("\n")[-_LOG_LINES:]
        return "\n".join(row.rstrip("\r").rpartition("\r")[2] for row in rows)


def _detached() -> dict[str, Any]:
    if sys.platform == "win32":  # It has no sessions. A console of its own outlives the app's.
        return {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP | subprocess.CREATE_NO_WINDOW}
    return {"start_new_session": True}


def _lower_priority(pid: int) -> None:
    """Windows has named classes of priority in place of a number to add to."""
    with suppress(psutil.Error, OSError):  # The job matters more than its priority.
        if sys.platform == "win32":
            psutil.Process(pid).nice(psutil.BELOW_NORMAL_PRIORITY_CLASS)
        else:
            psutil.Process(pid).nice(psutil.Process().nice() + NICENESS)


def _plugins(arguments: Sequence[str]) -> list[str]:
    """Those that the app was started with. They are never read from a run's files."""
    return [f"--plugin={path}" for path in PLUGINS if arguments[0] == "train"]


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
    """The job's processes, even the workers of a leader that was killed."""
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
