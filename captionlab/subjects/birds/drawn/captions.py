"""The sentences of `drawn-birds`: writing true ones, and telling whether a caption is one.

Their grammar is finite, so that answer is exact.
"""

import random
import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from captionlab.subjects.birds.drawn.bird import ACCENTS, BILLS, POSES, UNDER, UPPER, Bird

NOUNS = {
    "crown": ("crown", "cap"),
    "face": ("face",),
    "eye": ("eye",),
    "nape": ("nape",),
    "throat": ("throat",),
    "breast": ("breast", "chest"),
    "belly": ("belly",),
    "back": ("back",),
    "wing": ("wings",),
    "tail": ("tail",),
    "leg": ("legs",),
    "beak": ("bill", "beak"),
}
PROMINENT = ("crown", "breast", "belly", "wing", "tail", "beak")
WORDINGS = (
    "this bird has {0}, {1} and {2}",
    "a bird with {0}, {1} and {2}",
    "a {pose} bird with {0}, {1} and {2}",
    "the bird has {0} and {1}, with {2}",
)
BODY_WORDINGS = ("{body} bird with {0}, {1} and {2}", "this is {body} bird with {0}, {1} and {2}")
ALL_WORDINGS = (*WORDINGS, *BODY_WORDINGS)
DETAILS = {"beak": BILLS, "wing": ("striped", "spotted"), "breast": ("speckled",)}


def describe(bird: Bird, number: int) -> tuple[str, ...]:
    """Twelve captions of three parts each.

    Every claim is made at least twice, so it is still made when one caption is held out.
    """
    rng, rounds = random.Random(f"captions {number}"), (NOUNS, NOUNS, PROMINENT, PROMINENT)
    parts = [part for names in rounds for part in rng.sample(list(names), len(names))]
    groups = [sorted(parts[i : i + 3], key=list(NOUNS).index) for i in range(0, len(parts), 3)]
    wordings = [*BODY_WORDINGS, *rng.choices(WORDINGS, k=len(groups) - len(BODY_WORDINGS))]
    rng.shuffle(wordings)
    body = _with_article([" and ".join(bird.body)])
    return tuple(
        wording.format(*(_phrase(bird, part, rng) for part in group), pose=bird.pose, body=body)
        for wording, group in zip(wordings, groups, strict=True)
    )


def _phrase(bird: Bird, part: str, rng: random.Random) -> str:
    detail = bird.bill if part == "beak" else bird.patterns.get(part)
    said = [detail] if detail and rng.random() < 0.6 else []
    said += [bird.colours[part], noun := rng.choice(NOUNS[part])]
    return " ".join(said) if noun.endswith("s") else _with_article(said)


def _with_article(said: Sequence[str]) -> str:
    return " ".join(["an" if said[0][0] in "aeiou" else "a", *said])


class Shape(NamedTuple):
    """A sentence without its colours."""

    wording: str
    parts: tuple[str, ...]


def _either(options: Iterable[str]) -> str:
    return f"(?:{'|'.join(sorted(set(options)))})"


_COLOUR = _either((*UPPER, *UNDER, *ACCENTS))
_ARTICLE = "(?:an (?=[aeiou])|a (?![aeiou]))"
_PHRASES = {
    part: re.compile(
        ("" if nouns[0].endswith("s") else _ARTICLE)
        + (f"(?:{_either(DETAILS[part])} )?" if part in DETAILS else "")
        + f"{_COLOUR} {_either(nouns)}"
    )
    for part, nouns in NOUNS.items()
}
_BODY = f"{_ARTICLE}(?P<upper>{_COLOUR})(?: and (?!(?P=upper)){_COLOUR})?"
_SENTENCES = {
    wording: re.compile(
        wording.format(*(f"(?P<phrase{n}>.+)" for n in range(3)), pose=_either(POSES), body=_BODY)
    )
    for wording in ALL_WORDINGS
}


def shape_of(caption: str) -> Shape | None:
    """None unless it is one of the wordings, with well-formed phrases for three different parts."""
    for wording, sentence in _SENTENCES.items():
        if match := sentence.fullmatch(caption):
            phrases = [match[f"phrase{n}"] for n in range(3)]
            parts = [p for text in phrases for p, form in _PHRASES.items() if form.fullmatch(text)]
            if len(set(parts)) == 3:
                return Shape(wording, tuple(parts))
    return None
