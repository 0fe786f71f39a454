"""The photo's name, or the captions, that one cell of a table holds."""

import ast
import json
import math
import os
import re
from contextlib import suppress
from typing import Any

from captionlab.data.names import photo_named
from captionlab.data.text import is_unspaced
from captionlab.errors import UserError

_STRING = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_STRINGS = re.compile(rf"[\[(]\s*(?:{_STRING}\s*,?\s*)++[\])]")  # NumPy writes no commas.
_WIDE_DIGITS = str.maketrans("０１２３４５６７８９", "0123456789")
_TEXT_KEYS = ("caption", "raw", "generated_text", "text")


def parsed(cell: Any) -> Any:
    """The list or object that Python, NumPy or JSON wrote into a cell; else the cell itself."""
    if isinstance(cell, str) and cell.startswith(("[", "(", "{", "b'")):
        if _STRINGS.fullmatch(cell):
            cell = f"[{', '.join(re.findall(_STRING, cell))}]"
        for parse in (json.loads, ast.literal_eval):
            with suppress(SyntaxError, ValueError, TypeError, RecursionError, MemoryError):
                return parsed(parse(cell))
    return list(cell) if isinstance(cell, tuple) else getattr(cell, "tolist", lambda: cell)()


def name_in(cell: Any) -> str:
    """A photo's name or id. 42, 42.0 and "42" are one name."""
    cell = parsed(cell)
    if isinstance(cell, list) and len(cell) > 1:
        raise UserError(
            f"groups {len(cell)} photos in one entry: {cell!r:.120}. "
            "A captioner sees one photo at a time, so give each a row of its own, or keep one."
        )
    if cell and isinstance(cell, list | dict):  # Hugging Face's datasets give {"path": …}.
        return name_in(cell.get("path") if isinstance(cell, dict) else cell[0])
    if isinstance(cell, bool) or not isinstance(cell, str | int | float | os.PathLike):
        return ""
    if isinstance(cell, float) and math.isnan(cell):  # pandas writes an empty cell so.
        return ""
    name = photo_named(cell) or str(cell).strip().translate(_WIDE_DIGITS)
    return re.sub(r"^(\d+)\.0+$", r"\1", name)


def texts_in(cell: Any, is_one_caption: bool = False) -> list[str]:
    """A list of words is one caption if it stands in a list of captions, as NLTK has them."""
    cell = parsed(cell)
    if len(answers := answers_in(cell)) > 1:
        raise UserError(
            f"is a conversation of {len(answers)} turns, and any answer could be the caption. "
            "Choose one with --caption-column turn1, turn2 and so on."
        )
    if isinstance(cell, list):
        if is_one_caption and are_words(cell):
            return [" ".join(cell)]
        return [text for item in answers or cell for text in texts_in(item, is_one_caption=True)]
    if isinstance(cell, dict) and cell.keys() & {*_TEXT_KEYS, "tokens"}:
        words = " ".join(map(str, cell.get("tokens") or ()))
        return texts_in(next(filter(None, map(cell.get, _TEXT_KEYS)), words))
    if cell is None or cell != cell:
        return []
    if not isinstance(cell, str) and (is_one_caption or type(cell) not in (int, float)):
        raise UserError(f"has {cell!r:.60} for a caption, which is not text.")
    return [str(cell)]


def answers_in(cell: Any) -> list[Any]:
    """What the assistant says in a chat, as LLaVA or OpenAI lays one out."""
    turns = [turn for turn in cell if isinstance(turn, dict)] if isinstance(cell, list) else []
    own = [turn for turn in turns if turn.get("from", turn.get("role")) in ("gpt", "assistant")]
    return [turn.get("value", turn.get("content")) for turn in own]


def are_words(items: list[Any]) -> bool:
    """Whether it lists several single words. Chinese sentences have no spaces either."""
    single = all(isinstance(item, str) and len(item.split()) == 1 for item in items)
    return len(items) > 1 and single and not is_unspaced([" ".join(items)])
