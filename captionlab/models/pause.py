"""Lets the caller of a long computation hold it, or end it, between two steps."""

from collections.abc import Callable
from contextvars import ContextVar

HOOK: ContextVar[Callable[[], None] | None] = ContextVar("between_steps", default=None)


def between_steps() -> None:
    """Call the hook that this context has set. It may wait, or raise."""
    if hook := HOOK.get():
        hook()
