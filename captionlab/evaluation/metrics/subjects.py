"""Which subject's own metrics some references get, and the checks on what those return."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from captionlab.data.dataset import Dataset, Sample
from captionlab.evaluation.metrics.names import METRICS, Metric, add_subjects_metrics
from captionlab.evaluation.metrics.statistic import Statistic, mean
from captionlab.faults import guarded
from captionlab.subject import (
    ANY_PHOTO,
    Subject,
    overrides,
    subject_named,
    subject_of_dataset,
    subjects,
)


def subject_scored(
    references: Sequence[Sequence[str]], dataset: Dataset | None = None, models_own: str = ""
) -> Subject:
    """The subject whose own metrics these references get. Without photos, their words tell.

    The model's subject, `models_own`, counts only if it has no way to know its photos. No subject
    gets metrics that would mislead, as they do when the references speak of other things.
    """
    if dataset is None:
        claiming = (subject for subject in subjects() if subject.describes(references))
        return next(claiming, subject_named(ANY_PHOTO))
    subject, own = subject_of_dataset(dataset), subject_named(models_own or ANY_PHOTO)
    if dataset.subject:
        return subject
    if subject.name == ANY_PHOTO and not overrides(own, Subject.belongs):
        subject = own
    return subject_named(ANY_PHOTO) if subject.describes(references) is False else subject


def own_metrics(
    subject: Subject,
    references: Sequence[Sequence[str]],
    samples: Sequence[Sample],
    dataset: Dataset | None,
) -> Callable[[Sequence[str]], dict[str, Statistic]]:
    """`Subject.scorer`, with whatever it returns checked and made into statistics."""
    add_subjects_metrics()
    who = f"subject {subject.name}"
    score = guarded(who, guarded(who, subject.scorer)(references, samples, dataset), _check_metrics)

    def measure(captions: Sequence[str]) -> dict[str, Statistic]:
        found = score(captions)
        for key in found:
            METRICS.setdefault(key, Metric(key, 3))
        return {k: v if isinstance(v, Statistic) else mean(np.asarray(v)) for k, v in found.items()}

    return measure


def _check_metrics(found: Any, captions: Sequence[str]) -> str | None:
    if not isinstance(found, Mapping):
        return "a dict of its metrics"
    for key, values in found.items():
        if isinstance(values, Statistic):
            continue
        numbers = np.asarray(values)
        fits = numbers.dtype.kind in "fiub" and numbers.shape == (len(captions),)
        if not (fits and np.isfinite(numbers).all()):
            return f"a number for each photo as its {key}"
    return None
