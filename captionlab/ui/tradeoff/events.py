"""How the tab's handlers are attached."""

import html
from collections.abc import Callable, Sequence
from functools import wraps
from typing import Any

import gradio as gr

from captionlab.errors import UserError


def telling(handler: Callable[..., Any]) -> Callable[..., Any]:
    """`handler`, showing a `UserError` to the visitor."""

    @wraps(handler)
    def told(*args: Any) -> Any:
        try:
            return handler(*args)
        except UserError as error:
            raise gr.Error(html.escape(str(error)), print_exception=False) from None

    return told


def on(
    trigger: Callable[..., Any],
    handler: Callable[..., Any],
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    **options: Any,
) -> Any:
    """Attach a handler that stays out of the API, and does not dim what it updates."""
    options = {"api_visibility": "private", "show_progress": "hidden", **options}
    return trigger(telling(handler), list(inputs), list(outputs), **options)
