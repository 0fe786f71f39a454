"""The one way to report progress: a bar on standard error, or a `Progress` that a caller steers."""

import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence, Sized
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TextIO, TypeVar

from tqdm import tqdm

T = TypeVar("T")
R = TypeVar("R")

QUIET_SECONDS = 2
_thread = threading.local()
# It lets the caller of a long computation hold it, or end it, between two steps.
BETWEEN_STEPS: ContextVar[Callable[[], None] | None] = ContextVar("between_steps", default=None)


def between_steps() -> None:
    """Call the hook that this context has set. It may wait, or raise."""
    if hook := BETWEEN_STEPS.get():
        hook()


@contextmanager
def bar(stage: str, total: int | None, unit: str = "photo", done: int = 0) -> Iterator["tqdm[Any]"]:
    """A bar to `update`. It appears only after a while, and never inside another."""
    is_inner = getattr(_thread, "has_bar", False)
    _thread.has_bar = True
    if not is_inner:
        _thread.shown_from = time.monotonic() + QUIET_SECONDS
    try:
        with tqdm(
            desc=stage,
            total=total,
            initial=done,
            unit=unit,
            unit_scale=unit == "B",
            delay=QUIET_SECONDS,
            mininterval=1,
            leave=False,
            disable=is_inner,
        ) as shown:
            yield shown
    finally:
        _thread.has_bar = is_inner


def track(
    items: Iterable[T], stage: str, unit: str = "photo", total: int | None = None
) -> Iterator[T]:
    """`items`, under a bar."""
    with bar(stage, len(items) if isinstance(items, Sized) else total, unit) as shown:
        for item in items:
            yield item
            shown.update()


def say(line: str, file: TextIO | None = None) -> None:
    """`print`, for a line that comes while a bar may be shown."""
    if time.monotonic() < getattr(_thread, "shown_from", 0):
        print(line, file=file)  # `tqdm.write` would draw the bar early, and leave it behind.
    else:
        tqdm.write(line, file)


class Progress:
    """Work in batches. The app's subclass overrides `run`, to show, pause or cancel that work."""

    photos = 32  # a batch

    def map(
        self, stage: str, work: Callable[[Sequence[T]], R], items: Sequence[T], size: int = 0
    ) -> list[R]:
        """`work` on each batch of `items` in turn. Without a `size`, the items are photos."""
        size = size or self.photos
        results = []
        with bar(stage, len(items), "item") as shown:
            for start in range(0, len(items), size):
                batch = items[start : start + size]
                results.append(self.run(stage, start / len(items), lambda: work(batch)))  # noqa: B023
                shown.update(len(batch))
        return results

    def run(self, stage: str, done: float, work: Callable[[], R]) -> R:
        """Do one batch, when the share `done` of `stage` lies behind. Calls never nest."""
        return work()
