"""Puts phrases into a sentence, in the ways that people most often do."""

import re
from collections.abc import Sequence
from functools import cache
from itertools import chain
from random import Random

from captionlab.data.text import words
from captionlab.subjects.birds.claims import ADJECTIVES, MARKINGS
from captionlab.subjects.birds.parts import KINDS, PARTS
from captionlab.subjects.birds.targets.phrases import NOUNS, Phrase

# Each wording has its odds. They are nearly even, since sampling favours the commonest further.
# The subject is the bird with its size and colours, if they are given.
OPENINGS = {
    "a {subject} with": 2.5,
    "this {subject} has": 2.5,
    "this is a {subject} with": 2.5,
    "the {subject} has": 2,
    "a {subject} that has": 1.5,
}
COLOUR_OPENINGS = {
    "this {bird} is {colours} with": 2,
    "this {bird} is {colours} and has": 2,
    "this {bird} is {colours} in color, with": 2,
    "this {bird} is mostly {colours}, with": 2,
    "the {bird} is {colours} with": 1.5,
    "the {bird} is {colours} and has": 1.5,
}
LISTS = {
    1: {"{0}": 3, "{0.relative}": 1.0},
    2: {
        "{0} and {1}": 2.5,
        "{0} and {1.relative}": 1.5,
        "{0} as well as {1}": 1,
        "{0}, along with {1}": 1,
        "{0}, and {1.clause}": 2,
    },
    3: {
        "{0}, {1} and {2}": 3,
        "{0}, {1} and {2.relative}": 1,
        "{0} and {1}, along with {2}": 1.5,
        "{0} and {1}, and {2.clause}": 2,
    },
    4: {
        "{0}, {1}, {2} and {3}": 3,
        "{0}, {1} and {2}, along with {3}": 1,
        "{0}, {1} and {2}, and {3.clause}": 1.5,
    },
}
_FRAMES = re.sub(r"{.*?}", "", " ".join(chain(OPENINGS, COLOUR_OPENINGS, *LISTS.values())))
_LINKS = ("an", "on", "around", "it", "its", "are", "cheek")
# All that a sentence can hold.
WORDS = sorted({*words(_FRAMES), *_LINKS, *KINDS, *NOUNS, *ADJECTIVES, *MARKINGS})
_SHARE_ADJECTIVES = ("nape", "throat", "breast", "belly", "back")  # with the part before them
_ORDER = {part: place for place, part in enumerate(PARTS)}
_BEFORE_VOWEL = re.compile(r"\ba (?=[aeiou])")


class Item(str):
    """An entry of a list, such as "a black bill"."""

    clause: str  # "its bill is black"
    relative: str  # "a bill that is black"


def sentence(size: str, colours: str, kind: str, phrases: Sequence[Phrase], random: Random) -> str:
    """About a `kind` of bird of this size and these colours, either of which may be empty."""
    items = _items(phrases)
    opening = _draw(OPENINGS | COLOUR_OPENINGS if colours else OPENINGS, random).format(
        subject=f"{size} {colours} {kind}", bird=f"{size} {kind}", colours=colours
    )
    listed = _draw(LISTS[len(items)], random).format(*items)
    return _BEFORE_VOWEL.sub("an ", " ".join(f"{opening} {listed}".split()))


def _draw(odds: dict[str, float], random: Random) -> str:
    return random.choices(list(odds), list(odds.values()))[0]


def _items(phrases: Sequence[Phrase]) -> list[Item]:
    """In the order of `PARTS`. Two that are alike become "a white breast and belly"."""
    merged: list[Phrase] = []
    for phrase in sorted(phrases, key=lambda phrase: _ORDER[phrase.part]):
        if merged and _can_share(merged[-1], phrase):
            last = merged.pop()
            phrase = phrase._replace(noun=f"{last.noun} and {phrase.noun}")
        merged.append(phrase)
    return list(map(_item, merged))


def _can_share(first: Phrase, second: Phrase) -> bool:
    alike = (first.shape, first.look) == (second.shape, second.look)
    simple = not (first.marking or second.marking or " and " in f"{first.noun} {first.look}")
    singular = not _plural(first.noun)
    return alike and simple and singular and second.part in _SHARE_ADJECTIVES


@cache
def _item(phrase: Phrase) -> Item:
    _, shape, look, noun, marking = phrase
    several = _plural(noun) or " and " in noun
    if marking:
        mark = _with_article(f"{look} {marking}")
        place = "around" if phrase.part == "eye" else "on"
        cheek_patch = (noun, marking) == ("cheeks", "patch")
        item = Item(f"a {look} cheek patch" if cheek_patch else f"{mark} {place} its {noun}")
        item.clause, item.relative = f"it has {item}", item
    else:
        described = f"{shape} {look} {noun}"
        item = Item(f"a {described}" if " and " in noun else _with_article(described))
        subject, said = (f"{shape} {noun}", look) if look else (noun, " and ".join(shape.split()))
        predicate = f"{'are' if several else 'is'} {said}"
        item.clause = f"its {subject} {predicate}"
        item.relative = item if " and " in noun else f"{_with_article(subject)} that {predicate}"
    return item


def _with_article(text: str) -> str:
    return text if _plural(text) else f"a {text}"


def _plural(text: str) -> bool:
    return text.endswith(("s", "feet"))
