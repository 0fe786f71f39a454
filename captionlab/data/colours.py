"""The colour words of a caption."""

import re

COLOURS = (
    *("black", "white", "brown", "yellow", "red", "blue"),
    *("green", "orange", "grey", "pink", "purple", "tan"),
)
_COLOUR = re.compile(rf"(?<![a-z])(?:{'|'.join(COLOURS)})(?![a-z])")


def colours_of(caption: str) -> set[str]:
    """The colour words of a caption. "gray" is "grey", and "blue-grey" is both."""
    return set(_COLOUR.findall(caption.lower().replace("gray", "grey")))
