"""What a score is worth: captions made without a model, and a person's."""

import hashlib
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from captionlab.data.dataset import Dataset, spread
from captionlab.evaluation.metrics.cider import Cider
from captionlab.evaluation.metrics.ptb import tokenize
from captionlab.evaluation.metrics.references import References, hold_out_person
from captionlab.evaluation.metrics.statistic import Statistic
from captionlab.evaluation.neighbours import consensus_captions
from captionlab.evaluation.scorer import Scorer
from captionlab.evaluation.testbed import Testbed, usable

if TYPE_CHECKING:
    from captionlab.vision.encoder import Encoder

CANDIDATES = 300  # the commonest training captions compete to be the constant one
CHOOSING_PHOTOS = 1000
# Encoding training photos for the neighbours must not dwarf a small evaluation.
POOL_PER_PHOTO, LARGEST_POOL = 8, 10_000
SEED = 0


@dataclass(frozen=True)
class Baseline:
    """`name` is a key of `BASELINE_LABELS`. The person's `captions` are left out."""

    name: str
    note: str
    captions: Sequence[str] = ()

    def measure(self, scorer: Scorer) -> dict[str, Statistic]:
        _, captions, against = self.against(scorer)
        return against.measure(captions)

    def against(self, scorer: Scorer) -> tuple[Sequence[int], Sequence[str], Scorer]:
        """The photos that it captions, by index, its captions, and the scorer for them."""
        if self.captions:
            return range(len(self.captions)), self.captions, scorer
        said, left = hold_out_person(scorer.references.texts)
        others = References([left[index] for index in said], without_person=True)
        photos = scorer.photos[list(said)] if scorer.judge else scorer.photos
        return list(said), list(said.values()), replace(scorer, references=others, photos=photos)


def baselines(testbed: Testbed, encoder: "Encoder") -> list[Baseline]:
    """All that the dataset allows."""
    references = [sample.captions for sample in testbed.samples]
    return blind(testbed) + neighbours(testbed, encoder) + person(references)


def blind(testbed: Testbed) -> list[Baseline]:
    """The two that never look at the photo."""
    pool, photos = training_captions(testbed.dataset), len(testbed.samples)
    if not pool:
        return []
    constant = testbed.progress.run("Baselines", 0, lambda: best_constant(pool, testbed.dataset))
    drawn = np.random.default_rng(SEED).integers(len(pool), size=photos)
    return [
        Baseline("constant", f"always “{constant}”", [constant] * photos),
        Baseline("random", "drawn anew for each photo", [pool[i] for i in drawn]),
    ]


def neighbours(testbed: Testbed, encoder: "Encoder") -> list[Baseline]:
    """Copying from the training photos whose codes, under `encoder`, are nearest."""
    size = min(POOL_PER_PHOTO * len(testbed.samples), LARGEST_POOL)
    wanted = spread(testbed.dataset.train, size)
    if not (samples := usable(testbed.dataset, wanted, testbed.progress)):
        return []
    pool = replace(testbed, samples=samples, ignore_boxes=False)
    captions = consensus_captions(testbed, pool, encoder)
    note = f"the most central caption of the nearest among {len(samples):,} training photos"
    return [Baseline("neighbours", note, captions)]


def person(references: Sequence[Sequence[str]]) -> list[Baseline]:
    """The human baseline, if two photos or more have a second reference to score it against."""
    if sum(len(group) > 1 for group in references) < 2:
        return []
    return [Baseline("person", "one reference of each photo, against the others")]


def training_captions(dataset: Dataset) -> list[str]:
    return [text for text in chain.from_iterable(s.captions for s in dataset.train) if text.strip()]


def best_constant(pool: Sequence[str], dataset: Dataset) -> str:
    """The common caption with the highest CIDEr on validation."""
    candidates = [text for text, _ in Counter(pool).most_common(CANDIDATES)]
    judged = [s for s in spread(dataset.val, CHOOSING_PHOTOS) if s.captions]
    if len(judged) < 2:
        return candidates[0]
    cider = Cider([[tokenize(text) for text in sample.captions] for sample in judged])
    return candidates[int(cider.constant_scores([tokenize(c) for c in candidates]).argmax())]


def caption_key(caption: str) -> str:
    """Stands for a training caption in files that may not hold the dataset's own text."""
    return hashlib.blake2b(caption.encode(errors="replace"), digest_size=6).hexdigest()
