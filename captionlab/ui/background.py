"""The app's background job: long work that gives way to every request."""

import logging
import threading
from collections.abc import Callable
from typing import Literal, TypeVar

from captionlab.errors import UserError
from captionlab.progress import Progress
from captionlab.ui.gate import Gate, Superseded

R = TypeVar("R")
State = Literal["running", "finished", "cancelled", "failed"]


class Job(Progress):
    """Calls `work(job)` on a thread of its own, at once.

    A job is the `Progress` of its work: each batch that goes through `map` or `run` waits until no
    request does, and is where `cancel`, or closing the gate, takes effect. Work that must outlive
    the server is a command instead: see `admin.process`.
    """

    photos = 4  # A request waits for at most one batch.

    def __init__(self, gate: Gate, work: Callable[["Job"], object]) -> None:
        self.state: State = "running"
        self.stage, self.done = "Starting", 0.0  # `done` is the share of this stage
        self.cause = ""  # why it failed, in words that a visitor may see
        self._gate = gate
        self._cancelled = threading.Event()
        # Python waits for this thread as it exits, since a job also computes between its batches.
        threading.Thread(target=self._carry_out, args=(work,), daemon=False).start()

    @property
    def running(self) -> bool:
        return self.state == "running"

    def cancel(self) -> None:
        self._cancelled.set()

    def run(self, stage: str, done: float, work: Callable[[], R]) -> R:
        if self._cancelled.is_set():
            raise Superseded
        self.stage, self.done = stage, done
        with self._gate.background():
            return work()

    def _carry_out(self, work: Callable[["Job"], object]) -> None:
        try:
            work(self)
            self.state = "finished"
        except Superseded:
            self.state = "cancelled"
        except UserError as error:
            self.cause, self.state = str(error), "failed"
        except Exception:
            logging.getLogger(__name__).exception("A background job failed")
            self.cause, self.state = "The server's log says why.", "failed"
