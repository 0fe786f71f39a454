"""Sequence-level distillation (Kim and Rush, 2016): learn from another model's captions.

People describe one photo in many ways, and a model that writes all its words at once blends them.
A teacher has one way of saying each thing, so there is far less to blend.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from captionlab.data.cache import Cache
from captionlab.data.dataset import Sample
from captionlab.evaluation.models import weights_digest
from captionlab.models.captioner import load_captioner

BATCH = 256  # photos


def with_teachers_captions(samples: Sequence[Sample], teacher: str, cropped: bool) -> list[Sample]:
    """The photos, each with the teacher's unguided greedy caption alone, which is cached."""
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
