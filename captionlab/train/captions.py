"""The captions and the words that a run teaches, and an account of those that it leaves out."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from captionlab.data.cache import Cache
from captionlab.data.dataset import Sample
from captionlab.data.text import UNKNOWN, ClipVocabulary, Vocabulary, WordVocabulary
from captionlab.errors import UserError
from captionlab.evaluation.models import weights_digest
from captionlab.models.captioner import load_captioner
from captionlab.train.recipe import Data

EXAMPLES = 5
BATCH = 256  # photos


def with_teachers_captions(samples: Sequence[Sample], teacher: str, cropped: bool) -> list[Sample]:
    """The photos, each with the teacher's unguided greedy caption alone, which is cached.

    This is sequence-level distillation (Kim and Rush, 2016). People describe one photo in many
    ways, and a model that writes all its words at once blends them. A teacher has one way of saying
    each thing, so there is far less to blend.
    """
    model = load_captioner(teacher)
    settings = model.defaults.replace(search="greedy", guidance="none")
    length = model.network.length
    dtype = np.dtype([("tokens", "i4", (length,))])

    def write(batch: Sequence[Sample]) -> np.ndarray:
        results = model.generate(model.encoder.encode_samples(batch, cropped), settings)
        return np.array([(model.vocabulary.encode(r.caption, length),) for r in results], dtype)

    producer = f"{weights_digest(model)}|{model.encoder.key}|{cropped}|{settings.model_dump()}"
    written = Cache("teacher", producer, dtype).get(samples, write, BATCH)[:]["tokens"]
    return [
        replace(sample, captions=(model.vocabulary.decode(tokens),))
        for sample, tokens in zip(samples, written, strict=True)
    ]


def vocabulary_for(data: Data, samples: Sequence[Sample], start: Vocabulary | None) -> Vocabulary:
    """The starting model's words, if there is one, and then those of the captions."""
    base = start or (ClipVocabulary() if data.vocabulary == "clip-bpe" else WordVocabulary())
    if not isinstance(base, WordVocabulary):
        return base
    base = WordVocabulary(base.tokens[UNKNOWN + 1 :], data.whole_words, base.by_character)
    grown = base.grown((text for sample in samples for text in sample.captions), data.min_count)
    if len(grown) <= len(WordVocabulary()):
        raise UserError(f"No word occurs {data.min_count} times. Lower data.min_count.")
    return grown


def learnable(
    data: Data, samples: Sequence[Sample], vocabulary: Vocabulary, length: int
) -> tuple[list[Sample], list[str]]:
    """The photos with the captions to train on, and sentences on what is left out."""
    counts: Counter[str] = Counter()
    kept, skipped = [], 0
    for sample in samples:
        split = [(caption, vocabulary.words(caption)) for caption in sample.captions]
        split = [pair for pair in split if data.long != "skip" or len(pair[1]) <= length]
        counts.update(word for _, words in split for word in words)
        skipped += (lost := len(sample.captions) - len(split))
        if split:
            kept.append(replace(sample, captions=tuple(c for c, _ in split)) if lost else sample)
    if not kept:
        raise UserError(f"Every caption has over {length} words. Raise model.length.")
    notes = [f"Captions over {length} words are left out: {skipped:,}."] if skipped else []
    if rare := [word for word, _ in counts.most_common() if UNKNOWN in vocabulary.pieces(word)]:
        notes.append(
            f"{len(rare):,} of the captions' {len(counts):,} words occur under {data.min_count} "
            f"times and are not learnt, such as {', '.join(rare[:EXAMPLES])}. "
            "data.min_count=1 keeps them all."
        )
    return kept, notes
