"""What a caption says about each part of a bird, found by rule.

Four wordings are understood: "a long black beak", "wings that are black", "a white belly and
breast", and "white spots on its wings". A claim is a pair of a part and a colour. People use
"head" and "crown" for one another, so claims join them in one part. Within one caption they are two
places, so "a red crown and a black head" neither contradicts nor repeats itself.
"""

from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import combinations_with_replacement, product, takewhile
from typing import NamedTuple

import numpy as np

from captionlab.data.colours import COLOURS
from captionlab.data.text import words
from captionlab.subjects.birds.parts import KINDS, PART_OF, PARTS

SIZES = ("small", "tiny", "little", "large", "big", "medium", "long", "short")
SHAPES = (
    *("thin", "narrow", "skinny", "slender", "thick", "stubby", "wide", "plump", "round", "flat"),
    *("straight", "curved", "hooked", "sharp", "pointed", "pointy", "webbed", "fluffy"),
)
SHADES = ("bright", "dark", "light", "pale", "vibrant")
PATTERNS = ("speckled", "spotted", "striped", "mottled", "streaked")
MARKINGS = (
    *("patch", "spot", "stripe", "ring", "tip", "band"),
    *("patches", "spots", "stripes", "streaks", "speckles", "specks", "tips", "markings", "bars"),
)
ADJECTIVES = frozenset((*COLOURS, *SIZES, *SHAPES, *SHADES, *PATTERNS))
_JOINTS = frozenset({",", "and"})
_FILLERS = frozenset(
    {"very", "mostly", "all", "solid", "completely", "primarily", "mainly", "slightly", "deep"}
    | {"colored", "coloured", "feathered", "sized", "vivid", "outer", "inner", "upper", "lower"}
)
_IN_RUN = ADJECTIVES | _JOINTS | _FILLERS
_OWNERS = frozenset({"its", "it's", "the", "his", "her", "their"})
_PLACES = frozenset({"on", "around", "along", "across", "in", "over"})
# Two words for one thing, as people write it either way.
_COMPOUNDS = {
    ("wing", "bars"): "wingbars",
    ("wing", "bar"): "wingbar",
    ("eye", "ring"): "eyering",
    ("eye", "rings"): "eyerings",
    ("eye", "brow"): "eyebrow",
    ("under", "belly"): "underbelly",
}
_SAME_PLACE = {
    **{"bill": "beak", "chest": "breast", "abdomen": "belly", "stomach": "belly", "cap": "crown"},
    **{"foot": "feet", "tarsi": "tarsus", "tarsuses": "tarsus", "side": "flank", "sides": "flank"},
}
_OPPOSITES = (
    ({"long"}, {"short", "stubby"}),
    ({"large", "big"}, {"small", "tiny", "little"}),
    ({"thick", "wide"}, {"thin", "narrow", "skinny", "slender"}),
    ({"straight"}, {"curved", "hooked"}),
)

Claim = tuple[str, str]
CLAIMS = {claim: column for column, claim in enumerate(product(PARTS, COLOURS))}
CAUTION = 1.0  # what a wrong claim costs, in facts


class Mention(NamedTuple):
    """One part, as a caption describes it. "white spots on its wings" has the marking "spots"."""

    noun: str
    adjectives: tuple[str, ...]
    marking: str = ""

    @property
    def part(self) -> str:
        return PART_OF[self.noun]

    @property
    def place(self) -> str:
        return place_of(self.noun)

    @property
    def colours(self) -> list[str]:
        return [word for word in self.adjectives if word in COLOURS]


@lru_cache(maxsize=2**16)
def claims_of(caption: str) -> frozenset[Claim]:
    """Its (part, colour) pairs. "a yellow bird" is a claim about the body."""
    return frozenset((m.part, colour) for m in mentions_of(caption) for colour in m.colours)


def claim_flags(captions: Sequence[str]) -> np.ndarray:
    """(captions, claims): 1 where a caption makes that one of `CLAIMS`."""
    flags = np.zeros((len(captions), len(CLAIMS)), np.float32)
    for row, caption in zip(flags, captions, strict=True):
        row[[CLAIMS[claim] for claim in claims_of(caption)]] = 1
    return flags


def worth(belief: np.ndarray, usual: np.ndarray) -> np.ndarray:
    """What a claim is expected to tell beyond chance, less `CAUTION` times the risk of error."""
    return np.asarray(belief - usual - CAUTION * (1 - belief))


def parts_of(caption: str) -> set[str]:
    """The parts that a caption names, apart from the body as a whole."""
    return {mention.part for mention in mentions_of(caption)} - {"body"}


def place_of(noun: str) -> str:
    """One word for the nouns that mean the very same thing, as "bill" and "beak" do."""
    return _SAME_PLACE.get(noun, noun).removesuffix("s")


def contradicts(caption: str) -> bool:
    """Whether two mentions of a place share no colour, or it is given opposite sizes or shapes."""
    # Markings and feathers are left out, since a bird has many kinds of each.
    mentions = mentions_of(caption)
    whole = [m for m in mentions if not m.marking and m.noun not in ("bird", "feathers")]
    for first, second in combinations_with_replacement(whole, 2):
        if first.place != second.place:
            continue
        if first.colours and second.colours and set(first.colours).isdisjoint(second.colours):
            return True
        said = {*first.adjectives, *second.adjectives}
        if any(said & one and said & other for one, other in _OPPOSITES):
            return True
    return False


def plain_words(caption: str) -> list[str]:
    """Its words, with one spelling of "grey" and "wingbars", and "bird" for "duck" and the like."""
    plain: list[str] = []
    for word in words(caption.lower().replace("-", " ").replace("gray", "grey")):
        if plain and (plain[-1], word) in _COMPOUNDS:
            word = _COMPOUNDS[plain.pop(), word]
        plain.append("bird" if word in KINDS else word)
    return plain


def mentions_of(caption: str) -> Iterator[Mention]:
    """Each part that the caption names, in order, with the adjectives that belong to it."""
    tokens, index, taken = plain_words(caption), 0, 0
    while index < len(tokens):
        if tokens[index] not in PART_OF:
            index += 1
            continue
        before, marking = _before(tokens[taken:index])
        nouns, detail, index = _nouns(tokens, index)
        stated, index = _stated(tokens, index)
        taken = index
        adjectives = tuple(dict.fromkeys(w for w in (*before, *stated) if w in ADJECTIVES))
        yield from (Mention(noun, adjectives, marking or detail) for noun in nouns)


def _before(tokens: Sequence[str]) -> tuple[list[str], str]:
    """The adjectives that `tokens` end with, or those of "white spots on its", and the marking."""
    back = list(tokens[::-1])
    if run := [word for word in _run(back) if word in ADJECTIVES]:
        return run[::-1], ""
    back = back[1:] if back and back[0] in _OWNERS else back
    if not back or back[0] not in _PLACES:
        return [], ""
    marked = len(back) > 1 and back[1] in (*MARKINGS, "feathers")
    return _run(back[1 + marked :])[::-1], back[1] if marked and back[1] in MARKINGS else ""


def _nouns(tokens: Sequence[str], index: int) -> tuple[list[str], str, int]:
    """The nouns of "throat, breast and belly", the marking of "cheek patch", and where they end."""
    nouns, detail = [], ""
    while True:
        nouns.append(tokens[index])
        index += 1
        if index < len(tokens) and tokens[index] in (*MARKINGS, "feathers"):
            detail = tokens[index] if tokens[index] in MARKINGS else ""
            index += 1
        after = index + len(list(takewhile(_JOINTS.__contains__, tokens[index:])))
        if after == index or nouns == ["bird"] or after == len(tokens):
            return nouns, detail, index
        # In "a white belly and wings that are black", the wings have their own colour.
        if tokens[after] not in PART_OF or tokens[after + 1 : after + 2] in (["that"], ["which"]):
            return nouns, detail, index
        index = after


def _stated(tokens: Sequence[str], index: int) -> tuple[list[str], int]:
    """The adjectives of "(that) are black and white" at `index`, and where they end."""
    verb = index + (tokens[index : index + 1] in (["that"], ["which"]))
    if tokens[verb : verb + 1] not in (["is"], ["are"]):
        return [], index
    start = verb + 1 + (tokens[verb + 1 : verb + 2] == ["a"])
    run = _run(tokens[start:])
    if PART_OF.keys() & tokens[start + len(run) :][:1]:
        # In "is white and black wings", what follows the last joint is the next part's.
        run = run[: max((i for i, word in enumerate(run) if word in _JOINTS), default=0)]
    return run, start + len(run)


def _run(tokens: Sequence[str]) -> list[str]:
    return list(takewhile(_IN_RUN.__contains__, tokens))
