"""The Compare tab: several captioners race on one photo."""

from captionlab.ui.compare.tab import build

__all__ = ["build"]
