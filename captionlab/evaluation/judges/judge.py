"""A judge embeds photos and captions in one space."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
from PIL import Image

from captionlab.data.cache import Cache
from captionlab.data.dataset import Sample
from captionlab.errors import UserError
from captionlab.evaluation.metrics.names import JUDGE_METRICS
from captionlab.evaluation.metrics.statistic import Statistic, mean
from captionlab.faults import guarded
from captionlab.progress import Progress

RECALLS = (1, 5)
_SLACK = 0.02  # for vectors that were normalised in half precision
_BLOCK = 512  # captions ranked at once: all of COCO's 40,000² cosines would take 6 GB


class NoJudge(UserError):
    """A judge's weights are not to be had."""


class Judge(ABC):
    """Every embedding has unit length."""

    name: str  # its name in `JUDGES`
    scale = 1.0  # on the cosine
    floor = 0.0  # a lower cosine counts as this
    texts_at_once = 32

    @abstractmethod
    def embed_photos(self, photos: Sequence[Image.Image]) -> np.ndarray: ...

    def embed_samples(self, samples: Sequence[Sample]) -> np.ndarray:
        """`embed_photos` for files. A slow judge overrides it, to keep them in a cache."""
        return self.embed_photos([sample.load() for sample in samples])

    @abstractmethod
    def embed_texts(self, texts: Sequence[str]) -> np.ndarray: ...

    def look(self, samples: Sequence[Sample], progress: Progress) -> np.ndarray:
        """`embed_samples` for any number of photos."""
        embed = partial(self._checked, self.embed_samples)
        return np.concatenate(progress.map("Judging photos", embed, samples))

    def read(
        self, texts: Sequence[str], progress: Progress, stage: str = "Judging captions"
    ) -> np.ndarray:
        """`embed_texts` for any number of texts. Equal texts are embedded once."""
        in_order = sorted(dict.fromkeys(texts), key=len)  # A batch then needs little padding.
        rows = {text: row for row, text in enumerate(in_order)}
        embed = partial(self._checked, self.embed_texts)
        parts = progress.map(stage, embed, list(rows), self.texts_at_once)
        return np.concatenate(parts)[[rows[text] for text in texts]]

    def metrics(self, photos: int) -> set[str]:
        """The keys that `measure` gives for so many photos."""
        score, with_references, *recalls = JUDGE_METRICS[self.name]
        # Among k photos or fewer, any caption would find its own among the first k.
        told = (key for key, k in zip(recalls, RECALLS, strict=True) if photos > k)
        return {score, with_references, *told} - {""}

    def measure(
        self, captions: np.ndarray, photos: np.ndarray, references: Sequence[np.ndarray] = ()
    ) -> dict[str, Statistic]:
        """Hessel et al.'s two scores, ×100, and how often a caption picks out its own photo."""
        if captions.shape[1] != photos.shape[1]:
            raise UserError(
                f"The judge {self.name} returned {photos.shape[1]} numbers for a photo and "
                f"{captions.shape[1]} for a text. It should return equally many."
            )
        score_key, reference_key, *recall_keys = JUDGE_METRICS[self.name]
        score = self.scale * (captions * photos).sum(1, dtype=float).clip(self.floor)
        found = {score_key: mean(100 * score)}
        if references:
            pairs = zip(references, captions, strict=True)
            best = np.array([(group @ caption).max() for group, caption in pairs]).clip(0)
            found[reference_key] = mean(200 * score * best / np.maximum(score + best, 1e-12))
        ahead, tied = _ranks(captions, photos)
        for key, k in zip(recall_keys, RECALLS, strict=True):
            if key in self.metrics(len(photos)):
                found[key] = mean(((k - ahead) / tied).clip(0, 1))
        return found

    def _checked(self, embed: Callable[[Any], Any], items: Sequence[Any]) -> np.ndarray:
        return np.asarray(guarded(f"judge {self.name}", embed, _check_vectors)(items))


class CachedJudge(Judge):
    """A slow judge, whose embeddings are kept on disk so that each photo and text is read once.

    They have `size` numbers. `producer` must name the weights that make them.
    """

    prefix = ""  # It is put before each caption.

    def __init__(self, producer: str, size: int) -> None:
        self._cache = Cache(self.name, producer, np.dtype([("vector", "f4", (size,))]))

    @abstractmethod
    def _read(self, texts: Sequence[str]) -> np.ndarray:
        """The embeddings of texts that the cache lacks."""

    def embed_samples(self, samples: Sequence[Sample]) -> np.ndarray:
        def compute(batch: Sequence[Sample]) -> np.ndarray:
            return self._records(self.embed_photos([sample.load() for sample in batch]))

        return self._cache.get(samples, compute)[:]["vector"]

    def embed_texts(self, texts: Sequence[str]) -> np.ndarray:
        texts = [self.prefix + text for text in texts]
        return self._cache.get_texts(texts, lambda b: self._records(self._read(b)))[:]["vector"]

    def _records(self, vectors: np.ndarray) -> np.ndarray:
        records = np.empty(len(vectors), self._cache.dtype)
        records["vector"] = vectors
        return records


def _check_vectors(vectors: Any, items: Sequence[Any]) -> str | None:
    """A row of length 1 for each item, or of zeros for one that matches nothing."""
    with suppress(TypeError, ValueError, RuntimeError):  # It may be nothing that NumPy can read.
        lengths = np.linalg.norm(np.asarray(vectors, float), axis=1)
        if lengths.shape == (len(items),) and ((abs(lengths - 1) < _SLACK) | (lengths == 0)).all():
            return None
    return f"an array with {len(items)} rows, each a vector of length 1"


def _ranks(captions: np.ndarray, photos: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """How many photos fit each caption better than its own, and how many just as well."""
    ahead, tied = [], []
    for start in range(0, len(captions), _BLOCK):
        cosines = captions[start : start + _BLOCK] @ photos.T
        own = cosines.diagonal(start)[:, None]
        ahead.append((cosines > own).sum(1))
        tied.append((cosines == own).sum(1))
    return np.concatenate(ahead), np.concatenate(tied)
