"""A slow judge's embeddings, kept on disk so that each photo and caption is read once."""

from collections.abc import Callable, Sequence

import numpy as np
from PIL import Image

from captionlab.data.cache import Cache
from captionlab.data.dataset import Sample


class VectorCache:
    """Vectors of `size` numbers. `producer` must name the weights that make them."""

    def __init__(self, name: str, producer: str, size: int) -> None:
        self._cache = Cache(name, producer, np.dtype([("vector", "f4", (size,))]))

    def of_samples(
        self, samples: Sequence[Sample], embed: Callable[[Sequence[Image.Image]], np.ndarray]
    ) -> np.ndarray:
        def compute(batch: Sequence[Sample]) -> np.ndarray:
            return self._records(embed([sample.load() for sample in batch]))

        return self._cache.get(samples, compute)[:]["vector"]

    def of_texts(
        self, texts: Sequence[str], embed: Callable[[Sequence[str]], np.ndarray]
    ) -> np.ndarray:
        return self._cache.get_texts(texts, lambda batch: self._records(embed(batch)))[:]["vector"]

    def _records(self, vectors: np.ndarray) -> np.ndarray:
        records = np.empty(len(vectors), self._cache.dtype)
        records["vector"] = vectors
        return records
