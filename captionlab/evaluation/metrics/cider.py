"""CIDEr-D as pycocoevalcap computes it, as sparse dot products.

pycocoevalcap's scorer weighs every reference again for every set of captions, and takes its
document frequencies from the photos being scored, which makes a single photo score 0.

CIDEr-D clips a caption's n-gram counts to the reference's. Giving the second and later
occurrences of an n-gram their own columns turns that minimum into a plain product.
"""

from collections.abc import Sequence
from functools import cached_property
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import sparse

ORDERS = 4
SIGMA = 6.0
PHOTOS_AT_ONCE = 3000  # Working arrays for a whole large corpus would take gigabytes.

Tokens = Sequence[str]


class Vectors(NamedTuple):
    """Some sentences, a row each, in the two roles that CIDEr-D treats differently."""

    as_caption: sparse.csr_array
    as_reference: sparse.csr_array
    lengths: np.ndarray  # in bigrams, as pycocoevalcap counts them

    def rows(self, index: np.ndarray) -> "Vectors":
        return Vectors(self.as_caption[index], self.as_reference[index], self.lengths[index])


class Cider:
    """Weighs n-grams by how few photos of `corpus` have them in their references."""

    def __init__(self, corpus: Sequence[Sequence[Tokens]]) -> None:
        self._columns: dict[tuple[str, ...], int] = {}
        self._photos = np.repeat(np.arange(len(corpus)), [len(group) for group in corpus])
        parts, seen = [], []
        for start in range(0, len(corpus), PHOTOS_AT_ONCE):
            groups = corpus[start : start + PHOTOS_AT_ONCE]
            sentences = list(chain.from_iterable(groups))
            grams = self._grams(sentences, self._columns)
            photos = np.repeat(np.arange(len(groups)), [len(group) for group in groups])
            pairs = np.sort(photos[grams[0]] << 32 | grams[1])  # np.unique is far slower
            seen.append((pairs[np.diff(pairs, prepend=-1) > 0] & 0xFFFFFFFF).astype(np.int32))
            parts.append((sentences, grams.astype(np.int32)))
        self._unseen = np.log(len(corpus))
        documents = np.bincount(np.concatenate(seen))
        self._weights = np.append(self._unseen - np.log(documents), self._unseen)
        self._parts = [self._weigh(part, *grams.astype(np.int64)) for part, grams in parts]

    @cached_property
    def references(self) -> Vectors:
        """Every reference of the corpus."""
        if len(self._parts) == 1:
            return self._parts[0]
        as_caption, as_reference, lengths = zip(*self._parts, strict=True)
        stacked = (sparse.vstack(side, "csr") for side in (as_caption, as_reference))
        return Vectors(next(stacked), next(stacked), np.concatenate(lengths))

    def scores(self, captions: Sequence[Tokens]) -> np.ndarray:
        """Each photo of the corpus, with one caption apiece, against its own references."""
        vectors, ends = self.vectors(captions), np.cumsum([len(p.lengths) for p in self._parts])
        photos = np.split(self._photos, ends[:-1])
        pairs = map(similarity, map(vectors.rows, photos), self._parts)
        return np.bincount(self._photos, np.concatenate(list(pairs))) / np.bincount(self._photos)

    def constant_scores(self, captions: Sequence[Tokens]) -> np.ndarray:
        """The mean score of each caption, if it were given to every photo of the corpus."""
        shares = 1 / np.bincount(self._photos)
        table = similarities(self.vectors(captions), self.references)
        return table @ shares[self._photos] / len(shares)

    def against(self, captions: Sequence[Tokens], references: Sequence[Tokens]) -> np.ndarray:
        """The score of each caption for one photo, which need not be in the corpus."""
        both = self.vectors([*captions, *references])
        split = np.split(np.arange(len(both.lengths)), [len(captions)])
        return similarities(*map(both.rows, split)).mean(1)

    def vectors(self, sentences: Sequence[Tokens]) -> Vectors:
        """N-grams that the corpus lacks match only among the sentences of one call."""
        return self._weigh(sentences, *self._grams(sentences, self._columns.copy()))

    @staticmethod
    def _grams(sentences: Sequence[Tokens], columns: dict[tuple[str, ...], int]) -> np.ndarray:
        """(3, ·): the sentence, column and order of every n-gram. New ones join `columns`."""
        found: list[int] = []
        counts = []
        for tokens in sentences:
            shifted = [tokens[start:] for start in range(ORDERS)]
            for order in range(ORDERS):
                grams = zip(*shifted[: order + 1], strict=False)
                found += [columns.setdefault(gram, len(columns)) for gram in grams]
                counts.append(len(shifted[order]))
        rows, orders = np.divmod(np.repeat(np.arange(len(counts)), counts), ORDERS)
        return np.array([rows, found, orders], np.int64)

    def _weigh(
        self, sentences: Sequence[Tokens], rows: np.ndarray, columns: np.ndarray, orders: np.ndarray
    ) -> Vectors:
        order = np.argsort(rows << 32 | columns, kind="stable")
        rows, columns, orders = rows[order], columns[order], orders[order]
        _, first, counts = np.unique(rows << 32 | columns, return_index=True, return_counts=True)
        occurrence = np.arange(len(rows)) - first.repeat(counts)
        weights = self._weights[np.minimum(columns, len(self._weights) - 1)]
        squares = counts.repeat(counts) * weights**2  # these sum to (count × weight)² an n-gram
        part = rows * ORDERS + orders
        norms = np.sqrt(np.bincount(part, squares))[part]
        norms[norms == 0] = 1
        places, shape = (rows, occurrence << 32 | columns), (len(sentences), 2**62)
        return Vectors(
            sparse.csr_array((1 / norms, places), shape),
            sparse.csr_array((squares / norms, places), shape),
            np.array([max(len(tokens) - 1, 0) for tokens in sentences]),
        )


def similarity(captions: Vectors, references: Vectors) -> np.ndarray:
    """(N,): row `i` of `captions` against row `i` of `references`."""
    products = (captions.as_caption * references.as_reference).sum(1)
    return _penalised(products, captions.lengths - references.lengths)


def similarities(captions: Vectors, references: Vectors) -> np.ndarray:
    """(C, R): every caption against every reference."""
    left, right = captions.as_caption, references.as_reference
    used, columns = np.unique(np.append(left.indices, right.indices), return_inverse=True)
    left, right = (
        sparse.csr_array((side.data, part, side.indptr), (side.shape[0], len(used)))
        for side, part in zip((left, right), np.split(columns, [left.nnz]), strict=True)
    )
    return _penalised((left @ right.T).toarray(), captions.lengths[:, None] - references.lengths)


def _penalised(products: np.ndarray, length_gaps: np.ndarray) -> np.ndarray:
    return 10 / ORDERS * products * np.exp(-(length_gaps**2) / (2 * SIGMA**2))
