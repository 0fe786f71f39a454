"""Checks that the app's locator, sliders, paint and explanations do what they seem to do."""

from captionlab.evaluation.studies.explanations import pointing, regions
from captionlab.evaluation.studies.locating import locator
from captionlab.evaluation.studies.painting import masks, paint
from captionlab.evaluation.studies.steering import sliders

__all__ = ["locator", "masks", "paint", "pointing", "regions", "sliders"]
