"""Colour words: those of a caption, and their F1 with those that it should name."""

import re
from collections.abc import Mapping

COLOURS = (
    *("black", "white", "brown", "yellow", "red", "blue"),
    *("green", "orange", "grey", "pink", "purple", "tan"),
)
_COLOUR = re.compile(rf"(?<![a-z])(?:{'|'.join(COLOURS)})(?![a-z])")


def colours_of(caption: str) -> set[str]:
    """The colour words of a caption. "gray" is "grey", and "blue-grey" is both."""
    return set(_COLOUR.findall(caption.lower().replace("gray", "grey")))


def colour_f1(said: set[str], agreed: Mapping[str, float]) -> float:
    """The F1 of a caption's colours, given how surely each colour should be named.

    Naming none where none is agreed on is right.
    """
    right = sum(agreed.get(colour, 0) for colour in sorted(said))
    return 2 * right / (len(said) + sum(agreed.values())) if said or agreed else 1.0
