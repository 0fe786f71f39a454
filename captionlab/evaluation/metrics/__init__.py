"""Scores that need only text, and the bootstrap behind every interval."""

from captionlab.evaluation.metrics.references import References, quick_scores

__all__ = ["References", "quick_scores"]
