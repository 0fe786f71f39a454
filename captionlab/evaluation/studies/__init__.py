"""Checks that the app's locator, sliders, paint and explanations do what they seem to do."""

from captionlab.evaluation.studies.explanations import DELETED_SHARE, pointing, regions
from captionlab.evaluation.studies.locating import locator
from captionlab.evaluation.studies.painting import STEPS, masks, paint
from captionlab.evaluation.studies.steering import sliders

__all__ = ["DELETED_SHARE", "STEPS", "locator", "masks", "paint", "pointing", "regions", "sliders"]
