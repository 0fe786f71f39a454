"""The Trade-off tab: what guidance buys and what it costs."""

from captionlab.ui.tradeoff.tab import build

__all__ = ["build"]
