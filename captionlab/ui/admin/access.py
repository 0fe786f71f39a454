"""Who may administer, and the one way in which the tab registers a handler."""

import os
import secrets
import time
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import gradio as gr
from gradio.events import Dependency

from captionlab.errors import UserError
from captionlab.ui.admin.process import PASSWORD
from captionlab.ui.admin.words import in_page_words
from captionlab.ui.lru import Lru
from captionlab.ui.messages import shown_errors

GUESSES_A_MINUTE = 10  # from one address
MOST_TICKETS, MOST_ADDRESSES = 100, 10_000


class Access:
    """The secret buys a ticket, which the page sends with every action.

    Each sign-in has its own, until it signs out or the app restarts.
    """

    def __init__(self) -> None:
        password = os.environ.get(PASSWORD, "").strip()
        self.token = "" if password else secrets.token_hex(16)
        self._secret = password or self.token
        self._tickets: deque[str] = deque(maxlen=MOST_TICKETS)
        self._failures: Lru[deque[float]] = Lru(MOST_ADDRESSES)

    def sign_in(self, secret: object, address: str = "") -> str:
        """A new ticket. Only a password needs a limit on guesses, so only it can be locked."""
        failures = self._failures.get_or_make(address, lambda: deque(maxlen=GUESSES_A_MINUTE))
        full = len(failures) == GUESSES_A_MINUTE
        if full and not self.token and time.monotonic() - failures[0] < 60:
            raise UserError("Too many wrong passwords from your address. Try again in a minute.")
        if not _same(str(secret).strip(), self._secret):
            failures.append(time.monotonic())
            raise UserError(f"That is not the admin {'token' if self.token else 'password'}.")
        self._tickets.append(ticket := secrets.token_hex(32))
        return ticket

    def sign_out(self, ticket: object) -> None:
        with suppress(ValueError):
            self._tickets.remove(str(ticket))

    def admits(self, ticket: object) -> bool:
        return isinstance(ticket, str) and any(_same(ticket, t) for t in list(self._tickets))


@dataclass(frozen=True)
class Guard:
    """Hiding a component protects nothing: Gradio runs its handler for any POST."""

    access: Access
    ticket: gr.Textbox

    def on(
        self,
        triggers: Sequence[Any],
        action: Callable[..., Any],
        inputs: Sequence[Any],
        outputs: Sequence[Any],
        refused: Callable[[], Any] | None = None,
        **options: Any,
    ) -> Dependency:
        """Run `action` on the raw `inputs`, for the holder of a ticket only."""

        def handler(ticket: object, *values: Any) -> Any:
            with shown_errors():
                if self.access.admits(ticket):
                    try:
                        return action(*values)
                    except UserError as error:
                        raise UserError(in_page_words(str(error))) from None
                if refused is None:
                    raise UserError("Sign in to the Admin tab first.")
                return refused()

        return gr.on(
            list(triggers),
            handler,
            [self.ticket, *inputs],
            list(outputs),
            api_name=f"admin_{action.__name__}",
            api_visibility="undocumented",
            # Gradio would check a choice against a session that a restart has lost.
            preprocess=False,
            **{"show_progress": "hidden"} | options,
        )


def _same(given: str, secret: str) -> bool:
    return secrets.compare_digest(*(text.encode(errors="replace") for text in (given, secret)))
