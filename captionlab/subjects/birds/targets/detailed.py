"""Targets in the detailed style: sentences put together from what people said of each part.

One person names two or three parts and is often wrong about one. Ten people together know the
bird, but they know more than its codes show, and a model that copies them learns to guess. So a
target holds only phrases that people agree on, about parts that are in sight, whose colours the
network itself believes. These are only targets: the captioner writes every word itself.
"""

from collections.abc import Mapping
from random import Random
from typing import NamedTuple

import numpy as np

from captionlab.data.text import words
from captionlab.subjects.birds.claims import worth
from captionlab.subjects.birds.targets.phrases import Descriptions, Phrase
from captionlab.subjects.birds.targets.sentences import sentence

MOST_PARTS, MOST_CLAIMS = 4, 5
BARE_PARTS = ("beak", "eye", "leg")  # The colour of the plumage says nothing of these.
SIZED = 0.6  # how often the bird is given its size, where people agree on one
NAMED = 0.55  # how often it is called by its kind, such as "duck". Guidance then favours the kind.
# A phrase's log-odds are the log of the share of people who use it, and these:
TELLING = 5.0  # times how much likelier its claims are for this bird than for any
DETAIL = 1.5  # for a shape, a shade, a pattern or a marking
_DOUBTED = -100.0  # log-odds that put a phrase after all that are worth saying
_NOT_FOUND = -5.0  # a worth below that of any claim


class Candidate(NamedTuple):
    phrase: Phrase
    sure: bool  # whether each of its claims is worth making
    claims: int


def compose(
    descriptions: Descriptions,
    photo: int,
    parts: Mapping[str, bool],
    beliefs: np.ndarray,
    count: int,
    length: int,
    stream: np.random.Generator,
) -> list[str]:
    """`count` captions of at most `length` words about `parts`; "" where people described none.

    `parts` says of each whether the network has found it, and `beliefs` holds its chance for each
    of `CLAIMS`.
    """
    indices, shares = descriptions.agreed(photo, parts)
    phrases = [descriptions.phrases[index] for index in indices]
    makes = descriptions.makes[indices]
    least_worth = np.where(makes, worth(beliefs, descriptions.usual), np.inf).min(1)
    least_worth[[not parts[phrase.part] for phrase in phrases]] = _NOT_FOUND
    odds = np.log(shares) + TELLING * (makes @ (beliefs - descriptions.usual))
    odds += DETAIL * descriptions.detailed[indices]
    odds = np.where(least_worth > 0, odds, _DOUBTED + 20 * least_worth.clip(max=0))

    # Sorting by log-odds plus Gumbel noise draws without replacement.
    orders = np.argsort(-odds - stream.gumbel(size=(count, len(odds))))
    candidates = list(map(Candidate, phrases, (least_worth > 0).tolist(), makes.sum(1).tolist()))
    kind, random = descriptions.kinds[photo], Random(int(stream.integers(2**32)))
    return [_caption([candidates[i] for i in row], kind, length, random) for row in orders.tolist()]


def _caption(ranked: list[Candidate], kind: str, length: int, random: Random) -> str:
    """From phrases in order of preference. Only the first part may be one that is not sure."""
    of_body = [each for each in ranked if each.sure and each.phrase.part == "body"]
    size = next((each.phrase.shape for each in of_body if not each.claims), "")
    body = next((each.phrase for each in of_body if each.claims), Phrase("body", "", "", "bird"))
    said = len(body.colours)
    chosen: dict[str, Phrase] = {}
    has_colourless = has_echo = False
    for phrase, sure, claims in ranked:
        if len(chosen) == MOST_PARTS or (chosen and not sure):
            break
        fits = said + claims <= MOST_CLAIMS if claims else not has_colourless
        # Of a black bird, "black wings" says little that is new, so one such phrase is enough.
        echoes = claims > 0 and phrase.part not in BARE_PARTS and phrase.colours == body.colours
        if fits and not (echoes and has_echo) and phrase.part not in ("body", *chosen):
            chosen[phrase.part] = phrase
            said += claims
            has_colourless |= not claims
            has_echo |= echoes
    size = size if random.random() < SIZED else ""
    kind = kind if random.random() < NAMED else "bird"
    while chosen:
        caption = sentence(size, body.look, kind, list(chosen.values()), random)
        if len(words(caption)) <= length:
            return caption
        chosen.popitem()
    return ""
