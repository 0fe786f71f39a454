"""One computation at a time: usual requests first, then long ones, then background work."""

import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from captionlab.progress import BETWEEN_STEPS

QUIET_SECONDS = 0.25  # Requests come in bursts: an upload is followed by its run.


class Superseded(Exception):
    """Nobody waits for this answer.

    A newer request took its channel, its client has left, or the server is stopping.
    """


@dataclass(frozen=True, eq=False)
class _Ticket:
    channel: Hashable = None
    number: int = 0
    long: bool = False
    left: threading.Event | None = None


class Gate:
    """Torch already uses every core, so running two things at once would only slow both.

    A turn that is asked for inside another is part of that one.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._line: list[_Ticket] = []
        self._running: _Ticket | None = None
        self._quiet_from = 0.0
        self._closed = False

    @property
    def waiting(self) -> int:
        """How many requests are waiting or being served."""
        return len(self._line)

    @contextmanager
    def request(
        self,
        channel: Hashable = None,
        number: int = 0,
        long: bool = False,
        left: threading.Event | None = None,
    ) -> Iterator[None]:
        """Compute for a person. Of those that wait on a `channel`, only the highest number runs.

        A `long` request gives way to the others between its steps. Once `left` is set, a request
        is dropped, even in mid-run.
        """
        if BETWEEN_STEPS.get():
            yield
            return
        ticket = _Ticket(channel, number, long, left)
        try:
            with self._changed:
                self._line.append(ticket)
                self._changed.notify_all()
                self._await_turn(ticket)
            with _hooked(lambda: self._between_steps(ticket)):
                yield
        finally:
            with self._changed:
                self._line.remove(ticket)
                self._quiet_from = time.monotonic() + QUIET_SECONDS
                self._release(ticket)

    @contextmanager
    def background(self) -> Iterator[None]:
        """Do one short piece of a long job, once no request waits. Requests wait for its end."""
        ticket = _Ticket()
        with self._changed:
            while self._line or self._running or time.monotonic() < self._quiet_from:
                self._changed.wait(QUIET_SECONDS / 4)
            if self._closed:
                raise Superseded
            self._running = ticket
        try:
            with _hooked(lambda: self._between_steps(ticket)):
                yield
        finally:
            with self._changed:
                self._release(ticket)

    def close(self) -> None:
        """Drop all work at its next step, refuse any more, and wait until nothing computes.

        The process aborts if Python exits while another thread is inside torch.
        """
        with self._changed:
            self._closed = True
            self._changed.notify_all()
            self._changed.wait_for(lambda: not self._line and self._running is None)

    def _between_steps(self, ticket: _Ticket) -> None:
        if self._is_abandoned(ticket):
            raise Superseded
        if ticket.long and len(self._line) > 1:
            with self._changed:
                self._release(ticket)
                self._await_turn(ticket)

    def _await_turn(self, ticket: _Ticket) -> None:
        while not self._is_unwanted(ticket):
            if self._running is None and min(self._line, key=lambda t: t.long) is ticket:
                self._running = ticket
                return
            self._changed.wait(QUIET_SECONDS)
        raise Superseded

    def _is_unwanted(self, ticket: _Ticket) -> bool:
        rivals = (other for other in self._line if other.channel == ticket.channel)
        newer = ticket.channel is not None and any(o.number > ticket.number for o in rivals)
        return newer or self._is_abandoned(ticket)

    def _is_abandoned(self, ticket: _Ticket) -> bool:
        return self._closed or bool(ticket.left and ticket.left.is_set())

    def _release(self, ticket: _Ticket) -> None:
        if self._running is ticket:
            self._running = None
        self._changed.notify_all()


@contextmanager
def _hooked(hook: Callable[[], None]) -> Iterator[None]:
    token = BETWEEN_STEPS.set(hook)
    try:
        yield
    finally:
        BETWEEN_STEPS.reset(token)
