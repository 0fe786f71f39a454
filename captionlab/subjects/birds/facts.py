"""How much a caption tells about this bird, and whether it invents, and how formulaic captions are.

A claim is a (part, colour) pair, and is right if any reference of the photo makes it too.

    facts = Σ over a caption's claims of (right on its photo − the share of other photos on
            which it would be right)

So any caption that ignores the photo scores 0 on average, and a constant one exactly 0.
"""

from collections import Counter
from collections.abc import Callable, Sequence
from itertools import compress, groupby

import numpy as np

from captionlab.data.colours import COLOURS, colour_f1, colours_of
from captionlab.data.dataset import Dataset, Sample
from captionlab.evaluation.metrics.references import without_person
from captionlab.evaluation.metrics.statistic import Statistic, mean
from captionlab.subjects.birds.claims import (
    ADJECTIVES,
    MARKINGS,
    Claim,
    claims_of,
    contradicts,
    parts_of,
    plain_words,
)
from captionlab.subjects.birds.parts import LOCATED, PART_OF, marked_pixels, points_of

OPENING_WORDS = 6
COMMONEST_SHAPES = 5
_LIST_WORDS = ADJECTIVES | {*MARKINGS, "a", "an", "and", ","}


class Facts:
    """The claims that each photo's references support."""

    def __init__(self, references: Sequence[Sequence[str]]) -> None:
        self.supported: list[set[Claim]] = [set().union(*map(claims_of, r)) for r in references]
        self._photos = Counter(claim for claims in self.supported for claim in claims)

    def measure(self, captions: Sequence[str]) -> dict[str, Statistic]:
        """`facts` needs a second photo to tell what chance is."""
        said = [claims_of(caption) for caption in captions]
        right = [len(claims & own) for claims, own in zip(said, self.supported, strict=True)]
        counts = [len(claims) for claims in said]
        found = {"right": mean([r / max(n, 1) for r, n in zip(right, counts, strict=True)], counts)}
        found["wrong"] = mean([r < n for r, n in zip(right, counts, strict=True)])
        if others := len(captions) - 1:
            elsewhere = [sum(self._photos[claim] for claim in claims) for claims in said]
            gains = [r - (e - r) / others for r, e in zip(right, elsewhere, strict=True)]
            found = {"facts": mean(gains), **found}
        return found


class OutOfSight:
    """The parts that each photo does not show, by its (15, 2) part points; None if it has none."""

    def __init__(self, points: Sequence[np.ndarray | None]) -> None:
        self.hidden = [set() if own is None else _hidden_parts(own) for own in points]

    def named(self, captions: Sequence[str]) -> Statistic:
        """The share of all those parts that the captions name all the same."""
        pairs = zip(captions, self.hidden, strict=True)
        shares = [len(parts_of(text) & hidden) / max(len(hidden), 1) for text, hidden in pairs]
        return mean(shares, [len(hidden) for hidden in self.hidden])


def _hidden_parts(points: np.ndarray) -> set[str]:
    return set(compress(LOCATED, (not len(points_of(points, [part])) for part in LOCATED)))


def shape_of(caption: str) -> str:
    """Its words without adjectives, and with any list of parts as one blank: "this bird has _"."""
    kept = (token for token in plain_words(caption) if token not in _LIST_WORDS)
    return " ".join(token for token, _ in groupby("_" if _is_part(t) else t for t in kept))


def commonest_shapes(captions: Sequence[str]) -> Statistic:
    """The share of captions that have one of the five commonest shapes."""
    shapes = [shape_of(caption) for caption in captions]
    commonest = dict(Counter(shapes).most_common(COMMONEST_SHAPES))
    return mean([shape in commonest for shape in shapes])


def opening_of(caption: str) -> str:
    """Its first six words, with colours and parts blanked: "this bird has a _ _"."""
    tokens = [token for token in plain_words(caption) if token != ","][:OPENING_WORDS]
    return " ".join("_" if t in COLOURS or _is_part(t) else t for t in tokens)


def commonest_opening(captions: Sequence[str]) -> Statistic:
    """The share of captions that open as most do."""
    openings = [opening_of(caption) for caption in captions]
    ((commonest, _),) = Counter(openings).most_common(1)
    return mean([opening == commonest for opening in openings])


def _is_part(word: str) -> bool:
    return word in PART_OF and word != "bird"


def scorer(
    references: Sequence[Sequence[str]], samples: Sequence[Sample], dataset: Dataset | None
) -> Callable[[Sequence[str]], dict[str, Statistic]]:
    """Claims are judged without the reference that stands for a person, as that person is."""
    facts = Facts(without_person(references))
    agreed_colours = [dict.fromkeys(reference_colours(group), 1.0) for group in references]
    points = marked_pixels(dataset, samples) if dataset else {}
    out_of_sight = OutOfSight([points.get(sample.id) for sample in samples])

    def measure(captions: Sequence[str]) -> dict[str, Statistic]:
        colours = list(zip(map(colours_of, captions), agreed_colours, strict=True))
        precision = [len(said & agreed.keys()) / max(len(said), 1) for said, agreed in colours]
        found = facts.measure(captions)
        if any(out_of_sight.hidden):
            found["out_of_sight"] = out_of_sight.named(captions)
        return found | {
            "contradicts": mean([contradicts(caption) for caption in captions]),
            "shapes": commonest_shapes(captions),
            "colour_f1": mean([colour_f1(*pair) for pair in colours]),
            "colour_precision": mean(precision, [bool(said) for said, _ in colours]),
            "opening": commonest_opening(captions),
        }

    return measure


def reference_colours(references: Sequence[str]) -> set[str]:
    """The colours that at least 3 in 10 of the references use."""
    votes = Counter(colour for reference in references for colour in colours_of(reference))
    return {colour for colour, count in votes.items() if 10 * count >= 3 * len(references)}
