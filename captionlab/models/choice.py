"""Picks one of several drawn captions, without any reference, unless a subject has its own way.

Colours count for every subject, and must go on doing so: stored models pick their captions by them.
"""

import math
from collections import Counter
from collections.abc import Mapping, Sequence

from captionlab.data.colours import COLOURS, colour_f1, colours_of
from captionlab.data.text import Vocabulary, phrases

COLOUR_WEIGHT = 0.6  # against agreement with the other draws
WORTH_NAMING = 0.22  # the share of people who name a colour, above which a caption should too


def expected_colours(shares: Sequence[float], vocabulary: Vocabulary) -> dict[str, float]:
    """How surely each colour should be named, from the share of people expected to use a token."""
    named = dict.fromkeys(COLOURS, 0.0)
    for spelling in (*COLOURS, "gray"):
        (colour,) = colours_of(spelling)
        if vocabulary.token(index := vocabulary.pieces(spelling)[0]) == spelling:
            named[colour] += shares[index]
    return {c: 1 / (1 + math.exp(20 * (WORTH_NAMING - share))) for c, share in named.items()}


def choose(captions: Sequence[str], expected: Mapping[str, float]) -> int:
    """The caption that best shares the others' phrases and names the `expected` colours."""
    counts = [Counter(phrases(caption)) for caption in captions]

    def merit(index: int) -> float:
        own, said = counts[index], colours_of(captions[index])
        others = counts[:index] + counts[index + 1 :]
        overlaps = [2 * (own & o).total() / max((own + o).total(), 1) for o in others]
        colours = colour_f1(said, expected) if expected else 0.0
        return sum(overlaps) / max(len(others), 1) + COLOUR_WEIGHT * colours

    return max(range(len(captions)), key=merit)
