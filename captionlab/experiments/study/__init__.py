"""Checks that the app's locator, sliders, paint and explanations do what they seem to do."""

from captionlab.experiments.study.explanations import pointing, regions
from captionlab.experiments.study.locating import locator
from captionlab.experiments.study.painting import masks, paint
from captionlab.experiments.study.steering import sliders

__all__ = ["locator", "masks", "paint", "pointing", "regions", "sliders"]
