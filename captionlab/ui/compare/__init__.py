"""The Compare tab: several captioners side by side on one photo."""

from captionlab.ui.compare.tab import build

__all__ = ["build"]
