"""Which subject's own metrics some references get, and the checks on what those return."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np

from captionlab.data.dataset import Dataset, Sample
from captionlab.evaluation.metrics.names import METRICS, Metric, add_subjects_metrics
from captionlab.evaluation.metrics.statistic import Statistic, mean
from captionlab.faults import blamed, returned
from captionlab.subject import ANY_PHOTO, Subject, subject_named, subject_of_dataset, subjects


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
    if subject.name == ANY_PHOTO and not own.knows_its_photos:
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
    with blamed("subject", subject.name, type(subject)):
        score = subject.scorer(references, samples, dataset)

    def measure(captions: Sequence[str]) -> dict[str, Statistic]:
        with blamed("subject", subject.name, type(subject)):
            found = score(captions)
        if not isinstance(found, Mapping):
            raise returned("subject", subject.name, found, "a dict of its metrics")
        for key in found:
            METRICS.setdefault(key, Metric(key, 3))
        return {k: _statistic(subject, k, values, len(captions)) for k, values in found.items()}

    return measure


def _statistic(subject: Subject, key: str, values: Any, photos: int) -> Statistic:
    if isinstance(values, Statistic):
        return values
    numbers = np.asarray(values)
    if (
        numbers.dtype.kind not in "fiub"
        or numbers.shape != (photos,)
        or not np.isfinite(numbers).all()
    ):
        raise returned("subject", subject.name, numbers, f"a number for each photo as its {key}")
    return mean(numbers)
