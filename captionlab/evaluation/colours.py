"""Colour F1: does a caption name the colours that the references agree on?"""

from collections import Counter
from collections.abc import Sequence

from captionlab.data.colours import COLOURS as COLOURS
from captionlab.data.colours import colours_of as colours_of


def reference_colours(references: Sequence[str]) -> set[str]:
    """The colours that at least 3 in 10 of the references use."""
    votes = Counter(colour for reference in references for colour in colours_of(reference))
    return {colour for colour, count in votes.items() if 10 * count >= 3 * len(references)}


def colour_f1(said: set[str], agreed: set[str]) -> float:
    """The F1 of two sets of colours. Naming none where none is agreed on is right."""
    return 2 * len(said & agreed) / (len(said) + len(agreed)) if said or agreed else 1.0
