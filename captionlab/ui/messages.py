"""What the tabs tell a person. Gradio takes all of it for HTML, so it is escaped here."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from html import escape
from typing import Any

import gradio as gr

from captionlab.errors import UserError
from captionlab.evaluation.metrics.flaws import flaws_of


def note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>' if text else ""


def badges(caption: str) -> str:
    """One for each flaw that a few rules catch."""
    return "".join(f"<mark>{flaw}</mark>" for flaw in flaws_of(caption))


@contextmanager
def shown_errors() -> Iterator[None]:
    """Show a `UserError` to the visitor, and keep it out of the log. It also wraps a handler."""
    try:
        yield
    except UserError as error:
        raise gr.Error(escape(str(error), quote=False), print_exception=False) from None


@contextmanager
def labelled(labels: Mapping[str, str]) -> Iterator[None]:
    """A refusal that opens with a setting's key gets the label of its field instead."""
    try:
        yield
    except UserError as error:
        key, _, rest = str(error).partition(" ")
        raise UserError(f"{labels.get(key, key)} {rest}") from None


def on(
    trigger: Callable[..., Any],
    handler: Callable[..., Any],
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    **options: Any,
) -> Any:
    """Attach a handler that shows its errors, stays out of the API, and dims nothing."""
    options = {"api_visibility": "private", "show_progress": "hidden", **options}
    return trigger(shown_errors()(handler), list(inputs), list(outputs), **options)
