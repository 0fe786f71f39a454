"""The COCO metrics' tokenization, without Java."""

import re

_TOKEN = re.compile(r"[^\W_]+(?:[-/][^\W_]+)*|'s\b")


def tokenize(caption: str) -> list[str]:
    """Lower-case Penn Treebank tokens, without punctuation."""
    return _TOKEN.findall(caption.lower())
