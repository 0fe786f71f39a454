"""Finds the noun phrases of people's captions, so that a caption can be cut between them."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import pairwise
from typing import NamedTuple

# The things that people paint out. All the words of one kind count as the same word.
KINDS = {
    "person": "person people man men woman women boy boys girl girls child children kid kids guy "
    "guys lady ladies toddler player players skier skiers surfer surfers snowboarder skateboarder "
    "skater rider riders biker cyclist bicyclist motorcyclist batter pitcher catcher someone "
    "crowd adult adults friends family couple team baby officer climber hiker teenager gentleman",
    "bird": "bird birds seagull seagulls gull duck ducks pigeon pigeons parrot parrots goose geese "
    "swan swans owl eagle hawk crow pelican hummingbird ostrich peacock",
    "cat": "cat cats kitten kittens kitty",
    "dog": "dog dogs puppy puppies retriever terrier poodle bulldog greyhound greyhounds pug",
    "horse": "horse horses pony ponies",
    "cow": "cow cows cattle bull bulls calf",
    "sheep": "sheep lamb lambs goat goats",
    "elephant": "elephant elephants",
    "giraffe": "giraffe giraffes",
    "zebra": "zebra zebras",
    "bear": "bear bears",
    "bicycle": "bicycle bicycles bike bikes",
    "motorcycle": "motorcycle motorcycles motorbike motorbikes scooter scooters moped",
    "car": "car cars van taxi suv jeep",
    "truck": "truck trucks firetruck",
    "bus": "bus buses busses",
    "train": "train trains locomotive",
    "airplane": "airplane airplanes plane planes jet jets jetliner airliner aircraft biplane",
    "boat": "boat boats ship ships sailboat sailboats canoe kayak",
}
KIND_OF = {word: kind for kind, nouns in KINDS.items() for word in nouns.split()}
ARTICLES = frozenset({"a", "an", "the"})
OWNERS = frozenset({"his", "her", "its", "their", "it's"})
CLOTHES = frozenset(
    "shirt t-shirt jacket coat suit dress hat cap helmet shorts pants jeans uniform tie sweater "
    "glasses sunglasses wetsuit outfit gear clothes hair".split()
)
OPENERS = ARTICLES | OWNERS | {"some", "two", "three", "four", "five", "several", "many", "another"}
# Words that often end a caption or follow an article, and yet name nothing.
_NOT_THINGS = frozenset(
    "it them him by up down out off on in over around together outside nearby behind other each "
    "there away back front top next is are while very".split()
)
# All that may stand between two phrases of a scene, as in "a bench next to a tree".
PLACE_WORDS = frozenset(
    "on in at near by under over above behind beside next to of front top with and ,".split()
)
_JOINTS = frozenset({"and", ",", "of"})
NOUN_SHARE = 0.12  # of a word's uses that follow an article or end a caption


class NounPhrase(NamedTuple):
    """The words `start` to `stop` of a caption, such as "a small brown dog"."""

    start: int
    stop: int
    noun: str  # what it names: its last word, or the kind of that word


def term_of(word: str) -> str:
    """The kind of a word that has one, and otherwise the word."""
    return KIND_OF.get(word, word)


def naming_words(captions: Iterable[Sequence[str]]) -> frozenset[str]:
    """Nouns and adjectives: the words that often follow an article or end a caption."""
    uses: Counter[str] = Counter()
    as_noun: Counter[str] = Counter()
    for words in captions:
        uses.update(words)
        as_noun.update({after for before, after in pairwise(words) if before in ARTICLES})
        as_noun.update(words[-1:])
    found = {word for word, count in uses.items() if as_noun[word] >= NOUN_SHARE * count}
    return frozenset((found | KIND_OF.keys()) - OPENERS - _NOT_THINGS - _JOINTS)


def noun_phrases(words: Sequence[str], naming: frozenset[str]) -> list[NounPhrase]:
    """A phrase is an optional opener and a run of `naming` words, which "and" and "of" may join."""
    phrases, start = [], 0
    while start < len(words):
        first = stop = start + (words[start] in OPENERS)
        while stop < len(words) and _goes_on(words, first, stop, naming):
            stop += 1
        if stop > first:
            # The last noun decides, so "a train station" is no train.
            is_food = words[max(stop - 2, 0)] == "hot" and term_of(words[stop - 1]) == "dog"
            phrases.append(NounPhrase(start, stop, "hot" if is_food else term_of(words[stop - 1])))
        start = max(stop, start + 1)
    return phrases


def _goes_on(words: Sequence[str], first: int, at: int, naming: frozenset[str]) -> bool:
    after_kind = at > first and words[at - 1] in KIND_OF
    if words[at] in naming:  # "a dog running" ends at the dog, though captions end in "running".
        return not (after_kind and words[at].endswith(("ing", "ed", "s")))
    joins = words[at] in _JOINTS or words[at].endswith("ed")  # as in "a snow covered slope"
    return joins and first < at < len(words) - 1 and words[at + 1] in naming and not after_kind


def best_run(
    words: Sequence[str], phrases: Sequence[NounPhrase], kept: Sequence[bool]
) -> slice | None:
    """The longest stretch of a caption that has only `kept` phrases, and reads as a caption.

    A stretch about one of `KINDS` comes first, and only such a one may have verbs: without its
    man, "a man on a beach flying a kite" must not become "a beach flying a kite".
    """
    runs: list[list[NounPhrase]] = [[]]
    for phrase, keep in zip(phrases, kept, strict=True):
        run = runs[-1]
        has_verb = run and not PLACE_WORDS.issuperset(words[run[-1].stop : phrase.start])
        if not keep or (has_verb and run[0].noun not in KINDS):
            runs.append([])
        if keep:
            runs[-1].append(phrase)
    if not any(kept):
        return None
    best = max(filter(None, runs), key=lambda r: (r[0].noun in KINDS, r[-1].stop - r[0].start))
    return slice(best[0].start, best[-1].stop)
