"""Scores a captioner's validation captions as its subject asks, and weighs them against rivals."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from captionlab.data.dataset import Dataset, spread
from captionlab.evaluation.baselines import best_constant, training_captions
from captionlab.evaluation.metrics.references import References
from captionlab.evaluation.metrics.statistic import Statistic
from captionlab.subject import Subject
from captionlab.train.task import Validation
from captionlab.train.verdict import FEWEST, TrainingVerdict, too_few_photos, weigh, witnesses

SAMPLES = 6  # photos whose captions a run stores
SHUFFLES = 8
UNWATCHED = ("bleu1", "bleu2", "bleu3")


class Scorecard:
    """For one caption of each validation photo of a dataset."""

    def __init__(self, subject: Subject, dataset: Dataset) -> None:
        texts = [sample.captions for sample in dataset.val]
        # The subject's own score would mean nothing for captions that speak of other things.
        self.subject = Subject() if subject.describes(texts) is False else subject
        self.dataset = dataset
        self._references = References(texts, None, self.subject, dataset.val, dataset)
        # CIDEr counts only phrases that some photos lack. With one photo, or with the same captions
        # for all, it is 0 whatever is written, even for people's own captions.
        peoples = self._measure([captions[0] for captions in texts])
        has_cider = "cider" in peoples and peoples["cider"].value > 0
        self._left_out = UNWATCHED if has_cider else (*UNWATCHED, "cider")
        measured = peoples.keys() if has_cider else peoples.keys() - {"cider"}
        self._unmeasured = [key for key in self.subject.score if key not in measured]

    @property
    def score_help(self) -> str:
        """What the score is, or why there is none."""
        if not self._unmeasured:
            return self.subject.score_help
        cause = f"{self._unmeasured[0]} cannot be measured on these photos"
        if "cider" in self._unmeasured:
            cause = "CIDEr needs two validation photos whose captions differ"
        return f"There is no score, since {cause}. The latest validated step is kept."

    def validation(self, captions: Sequence[str]) -> Validation:
        """The score of these captions, with a few of them for people to read."""
        found, samples = self._measure(captions), self.dataset.val
        metrics = {key: found[key].value for key in found if key not in self._left_out}
        score, by_photo = None, []
        if not self._unmeasured:
            score = sum(weight * found[key].value for key, weight in self.subject.score.items())
            by_photo = self._by_photo(found).tolist()
        places = {sample.id: place for place, sample in enumerate(samples)}
        shown = [
            {"id": s.id, "caption": captions[places[s.id]], "reference": s.captions[0]}
            for s in spread(samples, SAMPLES)
        ]
        return Validation(score, metrics, shown, list(captions), by_photo)

    def verdict(
        self, result: Validation, start: Sequence[float] | None, tried: int
    ) -> TrainingVerdict | None:
        """`start` is the starting model's score for each photo, if there is such a model.

        A model can learn a blander sentence than any training caption. Its own captions on the
        wrong photos are just as bland, so they are a second rival that ignores the photo.
        """
        photos, counted = len(result.captions), witnesses(self.dataset)
        if len(counted) < FEWEST:
            return too_few_photos(len(counted))
        if result.score is None:
            return None
        turns = {photos * turn // (SHUFFLES + 1) for turn in range(1, SHUFFLES + 1)} - {0}
        rivals = {"the starting model": np.array(start)} if start else {}
        rivals["one caption for every photo"] = self._constant
        moved = (result.captions[turn:] + result.captions[:turn] for turn in sorted(turns))
        shuffled = np.mean([self._by_photo(self._measure(each)) for each in moved], 0)
        rivals["its captions on the wrong photos"] = shuffled
        rivals = {name: scores[counted] for name, scores in rivals.items()}
        return weigh(np.array(result.by_photo)[counted], rivals, tried)

    @cached_property
    def _constant(self) -> np.ndarray:
        """The caption is picked on training photos: a few validation photos would flatter it."""
        dataset = self.dataset
        caption = best_constant(training_captions(dataset), replace(dataset, val=dataset.train))
        return self._by_photo(self._measure([caption] * len(dataset.val)))

    def _measure(self, captions: Sequence[str]) -> dict[str, Statistic]:
        return self._references.measure(captions, rouge="rouge_l" in self.subject.score)

    def _by_photo(self, found: Mapping[str, Statistic]) -> np.ndarray:
        """Jackknife pseudo-values: each photo's own score for a mean, and its like for a ratio."""
        photos = len(self.dataset.val)
        scores = np.zeros(photos)
        for key in self.subject.score:
            statistic = found[key]
            without = statistic.reduce(statistic.rows.sum(0) - statistic.rows)
            scores += self.subject.score[key] * (photos * statistic.value - (photos - 1) * without)
        return scores.round(3)
