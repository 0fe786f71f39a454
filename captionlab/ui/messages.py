"""What the tabs tell a person. Gradio takes all of it for HTML, so it is escaped here."""

from collections.abc import Iterator
from contextlib import contextmanager
from html import escape

import gradio as gr

from captionlab.errors import UserError


def note(text: str) -> str:
    return f'<p class="note">{escape(text)}</p>' if text else ""


@contextmanager
def shown_errors() -> Iterator[None]:
    """Show a `UserError` to the visitor, and keep it out of the log. It also wraps a handler."""
    try:
        yield
    except UserError as error:
        raise gr.Error(escape(str(error), quote=False), print_exception=False) from None
