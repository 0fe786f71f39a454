"""The phrases that people used for the parts of each photo, and how many of them agree."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

import numpy as np
from scipy import sparse

from captionlab.data.dataset import Sample
from captionlab.subjects.birds.claims import (
    CLAIMS,
    COLOURS,
    PATTERNS,
    SHADES,
    SHAPES,
    SIZES,
    Mention,
    claim_flags,
    mentions_of,
)
from captionlab.subjects.birds.parts import PART_OF, PARTS, kind_of

NEIGHBOURS = 8  # the photos of the same species, described most alike, that lend their phrases
NEIGHBOUR_WEIGHT = 0.25  # of one of their captions, against one of the photo's own
PEOPLE = 9  # a claim's support is the chance that one of so many people makes it
LEAST_SUPPORT = 0.5  # of each colour in a phrase
# The share of people who must use a phrase: one that gives only colours, one that adds a detail
# to them, and one that has no colour to vouch for it.
PLAIN_SHARE, DETAIL_SHARE, SHAPE_SHARE = 0.02, 0.04, 0.1
_PART_INDEX = {part: index for index, part in enumerate(PARTS)}
_EVERYDAY_NOUNS = {  # in place of the field guide's
    **dict.fromkeys(("primaries", "secondaries", "coverts", "covert", "wing"), "wings"),
    **dict.fromkeys(("tarsus", "tarsuses", "tarsi", "thigh", "thighs", "leg"), "legs"),
    **dict.fromkeys(("superciliary", "superciliaries", "eyebrows"), "eyebrow"),
    **dict.fromkeys(("abdomen", "stomach", "vent", "underbelly"), "belly"),
    **dict.fromkeys(("side", "flank", "flanks"), "sides"),
    **dict.fromkeys(("rectrices", "retrices"), "tail"),
    **dict.fromkeys(("cheek", "malar"), "cheeks"),
    **dict.fromkeys(("body", "feathers", "plumage"), "bird"),
    **{"breasts": "breast", "foot": "feet", "eye": "eyes", "mantle": "back"},
    **{"wingbar": "wingbars", "eyerings": "eyering"},
}
NOUNS = frozenset(_EVERYDAY_NOUNS.get(noun, noun) for noun in PART_OF)
_BIRD_SIZES = {
    "small": "small",
    "tiny": "small",
    "little": "small",
    "large": "large",
    "big": "large",
}


class Phrase(NamedTuple):
    """A mention in a standard wording: its size and shape, its colours and pattern, its noun."""

    part: str
    shape: str
    look: str
    noun: str
    marking: str = ""

    @property
    def colours(self) -> list[str]:
        return [word for word in self.look.split() if word in COLOURS]

    @property
    def detailed(self) -> bool:
        """Whether it says more than colours."""
        beyond_colours = set(self.look.split()) - {*COLOURS, "and"}
        return bool(self.shape or self.marking or beyond_colours)


class Descriptions:
    """What people said of each photo's parts, smoothed with what they said of its neighbours'."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        claims = np.stack([claim_flags(sample.captions).sum(0) for sample in samples])
        pooling = _pooling(claims, samples)
        self.support: np.ndarray = 1 - (1 - (pooling @ claims).clip(max=1)) ** PEOPLE
        self.usual: np.ndarray = self.support.mean(0)  # (claims,): the support in any photo

        self.kinds = [kind_of(sample.group) for sample in samples]
        self.phrases, uses = _count_phrases(samples)
        self.detailed = np.array([phrase.detailed for phrase in self.phrases], bool)
        # (phrases, claims): which claims each phrase makes
        self.makes = np.zeros((len(self.phrases), len(CLAIMS)), bool)
        for row, phrase in zip(self.makes, self.phrases, strict=True):
            row[[CLAIMS[phrase.part, colour] for colour in phrase.colours]] = True
        self._shares = pooling @ uses
        self._parts = np.array([_PART_INDEX[phrase.part] for phrase in self.phrases], int)
        coloured = np.where(self.detailed, DETAIL_SHARE, PLAIN_SHARE)
        self._least_share = np.where(self.makes.any(1), coloured, SHAPE_SHARE)

    def agreed(self, photo: int, parts: Collection[str]) -> tuple[np.ndarray, np.ndarray]:
        """The phrases that people agree on for these parts, by index, and the share who use each.

        Where they agree on none but the body's, any that someone used will do.
        """
        stored = slice(*self._shares.indptr[photo : photo + 2])
        phrases, shares = self._shares.indices[stored], self._shares.data[stored]
        wanted = np.array([part in parts for part in PARTS])[self._parts[phrases]]
        phrases, shares = phrases[wanted], shares[wanted]
        kept = shares >= self._least_share[phrases]
        kept &= ~(self.makes[phrases] & (self.support[photo] < LEAST_SUPPORT)).any(1)
        is_body = self._parts[phrases] == _PART_INDEX["body"]
        if not (kept & ~is_body).any():
            kept |= ~is_body
        return phrases[kept], shares[kept]


def _count_phrases(samples: Sequence[Sample]) -> tuple[list[Phrase], sparse.csr_array]:
    """Every phrase, and (photos, phrases) counts of the captions that use it."""
    columns: dict[Phrase, int] = {}
    entries = [
        (photo, columns.setdefault(phrase, len(columns)))
        for photo, sample in enumerate(samples)
        for caption in sample.captions
        for phrase in dict.fromkeys(chain.from_iterable(map(_implied, mentions_of(caption))))
    ]
    places = np.array(entries, int).reshape(-1, 2).T
    shape = (len(samples), len(columns))
    return list(columns), sparse.csr_array((np.ones(len(entries), np.float32), places), shape)


@cache
def _implied(mention: Mention) -> list[Phrase]:
    """Its standard wording and plainer ones: who says "a long black bill" says "a long bill"."""
    part, noun = mention.part, _EVERYDAY_NOUNS.get(mention.noun, mention.noun)
    size, shape, shade, pattern = (
        next((word for word in mention.adjectives if word in kind and word != "medium"), "")
        for kind in (SIZES, SHAPES, SHADES, PATTERNS)
    )
    # One order for each pair of colours, since a model that mixes two writes "black and black".
    named = sorted(mention.colours[:2], key=lambda c: (c == "white", COLOURS.index(c)))
    colours = " and ".join(named)
    shaded = _spaced(shade, colours) if len(named) == 1 else colours
    if mention.marking:
        has_place = colours and noun not in ("bird", "wingbars", "eyering")
        return [Phrase(part, "", colours, noun, mention.marking)] if has_place else []
    if part == "body":  # Its size is often given in another sentence than its colour.
        own_size = _BIRD_SIZES.get(size, "") if mention.noun == "bird" else ""
        wordings = [(own_size, ""), ("", colours), ("", shaded)]
    else:
        shapes, looks = ("", size, _spaced(size, shape)), ("", colours, shaded)
        wordings = [(s, look) for s in shapes for look in looks] + [("", _spaced(colours, pattern))]
    return [Phrase(part, *wording, noun) for wording in dict.fromkeys(wordings) if any(wording)]


def _pooling(claims: np.ndarray, samples: Sequence[Sample]) -> sparse.csr_array:
    """(photos, photos): turns counts into shares of a photo's and its neighbours' captions."""
    weights = sparse.lil_array(sparse.eye_array(len(samples), dtype=np.float32))
    for photo, nearest in _neighbours(claims, [sample.group for sample in samples]):
        weights[photo, nearest] = NEIGHBOUR_WEIGHT
    people = weights @ np.array([len(sample.captions) for sample in samples], np.float32)
    return sparse.csr_array(sparse.diags_array(1 / people) @ weights)


def _neighbours(claims: np.ndarray, groups: Sequence[str]) -> Iterable[tuple[int, np.ndarray]]:
    """Each photo, and those of its group with the most similar claims. The sexes often differ."""
    vectors = np.sqrt(claims)
    vectors /= np.linalg.norm(vectors, axis=1, keepdims=True) + 1e-9
    members: dict[str, list[int]] = defaultdict(list)
    for photo, group in enumerate(groups):
        if group:
            members[group].append(photo)
    for photos in map(np.array, members.values()):
        own = vectors[photos]
        for photo in photos:
            ranked = photos[np.argsort(-own @ vectors[photo], kind="stable")]
            yield photo, ranked[ranked != photo][:NEIGHBOURS]


def _spaced(*words: str) -> str:
    return " ".join(filter(None, words))
