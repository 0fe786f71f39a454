"""Watch, steer, measure and retrain non-autoregressive image captioners."""

from typing import TYPE_CHECKING, Any

from captionlab import built_in as built_in  # It fills the tables with what ships.
from captionlab.errors import UserError
from captionlab.registry import register
from captionlab.version import __version__

if TYPE_CHECKING:
    from captionlab.api import compare, evaluate, load, load_dataset, model_for, plot, sweep, table
    from captionlab.evaluation.caption_files.score import score

__all__ = [
    "UserError",
    "__version__",
    "compare",
    "evaluate",
    "load",
    "load_dataset",
    "model_for",
    "plot",
    "register",
    "score",
    "sweep",
    "table",
]


def __getattr__(name: str) -> Any:
    """The rest of `__all__` imports torch, whose seconds `captionlab --help` should not pay."""
    if name not in __all__:
        raise AttributeError(f"module 'captionlab' has no attribute {name!r}")
    if name == "score":
        from captionlab.evaluation.caption_files.score import score

        return score
    import captionlab.api

    return getattr(captionlab.api, name)
