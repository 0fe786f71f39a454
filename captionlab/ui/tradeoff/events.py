"""How the tab's handlers are attached."""

from collections.abc import Callable, Sequence
from typing import Any

from captionlab.ui.messages import shown_errors


def on(
    trigger: Callable[..., Any],
    handler: Callable[..., Any],
    inputs: Sequence[Any],
    outputs: Sequence[Any],
    **options: Any,
) -> Any:
    """Attach a handler that stays out of the API, and does not dim what it updates."""
    options = {"api_visibility": "private", "show_progress": "hidden", **options}
    return trigger(shown_errors()(handler), list(inputs), list(outputs), **options)
