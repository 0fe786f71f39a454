"""Watch, steer, measure and retrain non-autoregressive image captioners."""

from __future__ import annotations

from pathlib import Path
from typing import TYPE_CHECKING

from captionlab.errors import UserError

if TYPE_CHECKING:
    from captionlab.models.captioner import Captioner, Trace

__version__ = "0.1.0"
__all__ = ["UserError", "load"]


def load(name: str | Path = "mc-diffusion") -> Captioner:
    """Load a shipped model by name, or a checkpoint or run folder."""
    # Importing torch takes seconds, which `captionlab --help` should not pay.
    from captionlab.models.captioner import Trace, load_captioner

    Trace.renderer = _player
    return load_captioner(name)


def _player(trace: Trace) -> str:
    from captionlab.ui.notebook import trace_html

    return trace_html(trace)
