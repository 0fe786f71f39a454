"""What a score is worth: captions made without a model, and a person's."""

import hashlib
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from typing import TYPE_CHECKING

import numpy as np

from captionlab.data.dataset import Dataset, spread
from captionlab.evaluation.frames import Scored
from captionlab.evaluation.metrics.cider import similarities
from captionlab.evaluation.metrics.references import References
from captionlab.evaluation.scorer import Scorer
from captionlab.faults import guarded
from captionlab.subject import subject_named

if TYPE_CHECKING:  # Scoring a file of captions should not wait for torch.
    from captionlab.evaluation.testbed import Testbed
    from captionlab.vision.encoder import Encoder

CANDIDATES = 300  # the commonest training captions compete to be the constant one
CHOOSING_PHOTOS = 1000
# The training photos that the neighbours are found among. It is the same for any limit, so that a
# photo's baseline caption is too. They are encoded once, and cached.
POOL = 3000
NEIGHBOURS = 30
LARGEST_SHARE = 0.02  # of a small pool, whose 30 nearest would no longer be near
SEED = 0
CONSTANT_LABEL = "Best constant caption"


@dataclass(frozen=True)
class Baseline:
    """The person's `captions` are left out. `copied` ones are the dataset's own text."""

    name: str  # its key in files
    label: str
    note: str
    captions: Sequence[str] = ()
    copied: bool = True

    def scored(self, photos: Sequence[str], scorer: Scorer) -> Scored:
        """`photos` are the ids of all the scorer's photos."""
        if self.captions:
            return Scored(photos, self.captions, scorer)
        kept, said, without_them = scorer.person
        return Scored([photos[index] for index in kept], said, without_them)


def baselines(
    testbed: "Testbed", encoder: "Encoder | None" = None, skip: Collection[str] = ()
) -> Iterator[Baseline]:
    """All that the dataset allows, the quick ones first. `encoder` finds the neighbours."""
    references = [sample.captions for sample in testbed.samples]
    if not {"constant", "random"} <= {*skip}:
        yield from (baseline for baseline in blind(testbed) if baseline.name not in skip)
    yield from (b for b in (*person(references), *subjects_own(testbed)) if b.name not in skip)
    if "neighbours" not in skip and testbed.dataset.train:
        yield from neighbours(testbed, encoder or testbed.default_encoder())


def subjects_own(testbed: "Testbed") -> list[Baseline]:
    subject = testbed.subject
    write = guarded(f"subject {subject.name}", subject.baselines)
    found = write(testbed.dataset, testbed.samples, testbed.encode)
    return [Baseline(name, label, note, list(said), False) for name, label, note, said in found]


def blind(testbed: "Testbed") -> list[Baseline]:
    """The two that never look at the photo."""
    pool, photos = training_captions(testbed.dataset), len(testbed.samples)
    if not pool:
        return []
    constant = testbed.progress.run("Baselines", 0, lambda: best_constant(pool, testbed.dataset))
    drawn = [pool[i] for i in np.random.default_rng(SEED).integers(len(pool), size=photos)]
    return [
        Baseline("constant", CONSTANT_LABEL, f"always “{constant}”", [constant] * photos),
        Baseline("random", "Random training caption", "drawn anew for each photo", drawn),
    ]


def neighbours(testbed: "Testbed", encoder: "Encoder") -> list[Baseline]:
    """Devlin et al.'s baseline: copying from the training photos whose codes are nearest."""
    pool = testbed.of_training_photos(POOL)
    if not pool.samples:
        return []
    captions = consensus_captions(testbed, pool, encoder)
    note = f"the most central caption of the nearest among {len(pool.samples):,} training photos"
    return [Baseline("neighbours", "Neighbours' consensus", note, captions)]


def person(references: Sequence[Sequence[str]]) -> list[Baseline]:
    """The human baseline, if two photos or more have a second reference to score it against."""
    if sum(len(group) > 1 for group in references) < 2:
        return []
    return [Baseline("person", "One person", "one reference of each photo, against the others")]


def training_captions(dataset: Dataset) -> list[str]:
    return [text for text in chain.from_iterable(s.captions for s in dataset.train) if text.strip()]


def best_constant(pool: Sequence[str], dataset: Dataset) -> str:
    """The common caption with the highest CIDEr on validation."""
    candidates = [text for text, _ in Counter(pool).most_common(CANDIDATES)]
    judged = [s for s in spread(dataset.val, CHOOSING_PHOTOS) if s.captions]
    if len(judged) < 2:
        return candidates[0]
    references = References([sample.captions for sample in judged], subject=subject_named(""))
    scores = references.cider.constant_scores([references.split(text) for text in candidates])
    return candidates[int(scores.argmax())]


def consensus_captions(queries: "Testbed", pool: "Testbed", encoder: "Encoder") -> list[str]:
    """For each photo of `queries`, the neighbours' caption with the highest CIDEr among them."""
    known, asked = _describe(pool, encoder), _describe(queries, encoder)
    asked -= known.mean(0)
    known -= known.mean(0)
    known /= np.linalg.norm(known, axis=1, keepdims=True) + 1e-6
    groups = [sample.captions for sample in pool.samples]
    texts = list(chain.from_iterable(groups))
    rows = np.split(np.arange(len(texts)), np.cumsum([len(g) for g in groups[:-1]], dtype=int))
    stage, plain = "Neighbours' consensus", subject_named("")
    cider = pool.progress.run(stage, 0, lambda: References(groups, subject=plain).cider)
    count = min(NEIGHBOURS, int(LARGEST_SHARE * len(groups)) + 1)

    def consensus(batch: Sequence[np.ndarray]) -> list[str]:
        found = []
        for nearest in np.argsort(-(np.stack(batch) @ known.T), kind="stable")[:, :count]:
            candidates = np.concatenate([rows[index] for index in nearest])
            vectors = cider.references.rows(candidates)
            agreement = similarities(vectors, vectors)
            found.append(texts[candidates[(agreement.sum(1) - agreement.diagonal()).argmax()]])
        return found

    return list(chain.from_iterable(pool.progress.map(stage, consensus, list(asked), 32)))


def _describe(testbed: "Testbed", encoder: "Encoder") -> np.ndarray:
    """The square root of each photo's histogram of codes. The middle of a crop counts most."""
    tokenizer = encoder.tokenizer
    bell = np.exp(-1.4 * np.linspace(-1, 1, tokenizer.grid) ** 2)
    weights, size = np.outer(bell, bell).ravel(), len(tokenizer.vectors)
    photos = testbed.encode(encoder)
    return np.stack(
        [np.bincount(p.codes.numpy(), weights, size).astype("f4") ** 0.5 for p in photos]
    )


def caption_key(caption: str) -> str:
    """Stands for a training caption in files that may not hold the dataset's own text."""
    return hashlib.blake2b(caption.encode(errors="replace"), digest_size=6).hexdigest()
