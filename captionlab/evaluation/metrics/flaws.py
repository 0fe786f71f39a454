"""Slips that make an English caption read badly, whatever it is about, found by rule.

The rules are cautious: they flag few of people's captions, and miss slips of sense and of most
grammar. A subject may add rules of its own.
"""

from collections.abc import Sequence
from itertools import groupby, pairwise

from captionlab.data.text import words

REPEATS = "repeats itself"
SAYS_TWICE = "says a thing twice"
STRAY_WORD = "has a stray word"
BREAKS_OFF = "breaks off"

LONGEST_REPEAT = 4  # words

_ARTICLES = frozenset({"a", "an", "the"})
_DETERMINERS = _ARTICLES | {"its", "it's", "his", "their"}
_CONJUNCTIONS = frozenset({"and", "or", "but", "while", "as", "which", "than"})
_VERBS = frozenset({"is", "are", "has", "have"})
_PREPOSITIONS = frozenset({"of", "with", "at", "from", "to", "into", "onto", "for"})
# These can also stand without an object: "with a hat on", "as a train goes by".
_PARTICLES = frozenset({"on", "in", "by", "near", "over", "under", "behind", "down", "around"})
_NEEDS_MORE = _DETERMINERS | _CONJUNCTIONS | _VERBS | _PREPOSITIONS | {"very"}
FUNCTION_WORDS = _NEEDS_MORE | _PARTICLES | {"that", "this", "next", "her", "it", ","}
_POSTURES = frozenset(
    {"sitting", "sits", "standing", "stands", "laying", "lying", "riding", "parked", "perched"}
)
# Adjectives that are seldom nouns, so not "orange" and "light".
_ADJECTIVES = frozenset(
    {"black", "white", "brown", "yellow", "red", "blue", "green", "grey", "gray", "pink", "purple"}
    | {"small", "large", "big", "long", "short", "tall", "young", "old", "wooden", "bright"}
    | {"thin", "thick", "pointed", "pointy", "sharp", "curved", "grassy", "snowy"}
)
_PLURALS = frozenset({"men", "women", "people", "children", "two", "three", "some", "several"})
_DOUBLED_IN_IDIOMS = frozenset({"over", "more", "again", "round", "around", "neck", "hand"})


def flaws_of(caption: str) -> list[str]:
    """The names of the slips that a caption shows."""
    tokens = words(caption)
    found = {
        REPEATS: repeats(caption),
        SAYS_TWICE: not repeats(caption)
        and (_echoes(tokens) or _names_twice(tokens) or _describes_twice(tokens)),
        STRAY_WORD: any(_cannot_follow(*pair) for pair in pairwise(tokens) if len(set(pair)) > 1),
        BREAKS_OFF: _breaks_off([token for token in tokens if token != ","]),
    }
    return [flaw for flaw, present in found.items() if present]


def repeats(caption: str) -> bool:
    """Whether a word or a short phrase comes twice in a row, or with only "and" or a comma between.

    "its body is black and black ears" is no repeat: the second "black" starts another phrase.
    """
    tokens = words(caption)
    if any(first == second for first, second in pairwise(tokens)):
        return True
    for size in range(1, LONGEST_REPEAT + 1):
        for start in range(len(tokens) - 2 * size + 1):
            phrase, rest = tokens[start : start + size], tokens[start + size :]
            if rest[:size] == phrase:
                return True
            joint = 2 if rest[:2] == [",", "and"] else int(rest[0] in (",", "and"))
            if joint and rest[joint : joint + size] == phrase:
                stated = tokens[start - 1 : start] in (["is"], ["are"])
                starts_another = stated and not _ends_phrase(rest, joint + size)
                if not starts_another and phrase[0] not in _DOUBLED_IN_IDIOMS:
                    return True
    return False


def uses_word_twice(caption: str) -> bool:
    """Whether any content word comes twice, however far apart. That need not be a slip."""
    content = [token for token in words(caption) if token not in FUNCTION_WORDS]
    return len(set(content)) < len(content)


def _ends_phrase(tokens: Sequence[str], end: int) -> bool:
    """Whether the words before `end` are complete, and do not describe a noun that follows."""
    return end == len(tokens) or tokens[end] in FUNCTION_WORDS or tokens[end] in _POSTURES


def _echoes(tokens: Sequence[str]) -> bool:
    """A word that is its neighbour's plural or its ending: "dog dogs", "a bedroom room"."""
    return any(
        f"{first}s" == second
        or first == f"{second}s"
        or (len(second) > 3 and first.endswith(second) and not first.endswith("ing"))
        for first, second in pairwise(tokens)
        if not {first, second} & FUNCTION_WORDS
    )


def _names_twice(tokens: Sequence[str]) -> bool:
    """Two phrases end in the same two words: "a man on a horse next to a horse"."""
    endings = [
        (first, second)
        for end, (first, second) in enumerate(pairwise(tokens), 2)
        if _ends_phrase(tokens, end)
        and (first in ("a", "an") or first not in FUNCTION_WORDS)
        and second not in FUNCTION_WORDS | _ADJECTIVES
    ]
    return len(set(endings)) < len(endings)


def _describes_twice(tokens: Sequence[str]) -> bool:
    """One run of adjectives has the same one twice: "a bright blue bright red kite"."""
    runs = (list(run) for describes, run in groupby(tokens, _ADJECTIVES.__contains__) if describes)
    return any(len(set(run)) < len(run) for run in runs)


def _cannot_follow(first: str, second: str) -> bool:
    """As in "a the dog", "of with a hat", "a people" and "a elephant"."""
    if first == "a" and second[0] in "aeio" and not second.startswith(("one", "eu", "ewe")):
        return True
    if first == "an" and second[0] not in "aeiouh" and len(second) > 3 and second.isalpha():
        return True  # A shorter word may be spelt out, as "an suv" is.
    if first in ("a", "an") and second in _PLURALS - {"two", "three"}:
        return True
    if first in _ARTICLES:
        return second in (_NEEDS_MORE - {"very"}) | {",", "on", "in", "by"}
    if first in _PREPOSITIONS:
        return second in _PREPOSITIONS | _VERBS | {"on", "in"}
    if first in ("on", "in"):
        return second == "of"
    return first in _VERBS and second in _VERBS | {"and"}


def _breaks_off(tokens: Sequence[str]) -> bool:
    """It ends on a word that needs another, or on adjectives with no noun: "and a short black"."""
    if len(tokens) < 2 or tokens[-1] in _NEEDS_MORE:
        return True
    if tokens[-1] in ("on", "in"):
        return tokens[-2] in _POSTURES
    lead = next((t for t in reversed(tokens) if t not in _ADJECTIVES | {"and", "very"}), "")
    return tokens[-1] in _ADJECTIVES and lead in ("a", "an", "has", "have")
