"""One computation at a time, with people's requests ahead of background work."""

import threading
import time
from collections.abc import Hashable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass

QUIET_SECONDS = 0.25  # Requests come in bursts: an upload is followed by its run.


class Superseded(Exception):
    """A newer request on the same channel arrived while this one waited."""


@dataclass(frozen=True, eq=False)
class _Ticket:
    channel: Hashable
    number: int


class Gate:
    """Torch already uses every core, so running two things at once would only slow both.

    Requests take turns in order of arrival. Neither kind of turn may be nested in another.
    """

    def __init__(self) -> None:
        self._changed = threading.Condition()
        self._line: list[_Ticket] = []
        self._taken = False
        self._quiet_from = 0.0

    @property
    def waiting(self) -> int:
        """How many requests are waiting or being served."""
        return len(self._line)

    @contextmanager
    def request(self, channel: Hashable = None, number: int = 0) -> Iterator[None]:
        """Compute for a person. Of those that wait on a `channel`, only the highest number runs."""
        ticket = _Ticket(channel, number)

        def superseded() -> bool:
            rivals = (other for other in self._line if other.channel == channel)
            return channel is not None and any(other.number > number for other in rivals)

        try:
            with self._changed:
                self._line.append(ticket)
                self._changed.notify_all()
                while not superseded() and (self._taken or self._line[0] is not ticket):
                    self._changed.wait()
                if superseded():
                    raise Superseded
            yield
        finally:
            with self._changed:
                self._line.remove(ticket)
                self._quiet_from = time.monotonic() + QUIET_SECONDS
                self._changed.notify_all()

    @contextmanager
    def background(self) -> Iterator[None]:
        """Do one short piece of a long job, once no request waits. Requests wait for its end."""
        with self._changed:
            while self._line or self._taken or time.monotonic() < self._quiet_from:
                self._changed.wait(QUIET_SECONDS / 4)
            self._taken = True
        try:
            yield
        finally:
            with self._changed:
                self._taken = False
                self._changed.notify_all()
