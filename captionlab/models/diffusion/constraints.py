"""Templates and pins: the tokens that a person fixed, and those that a position may not take."""

import re
from typing import NamedTuple

import torch
from torch import Tensor

from captionlab.data.text import PAD, PAD_TOKEN, UNKNOWN, Vocabulary
from captionlab.errors import UserError
from captionlab.models.settings import Settings

_FREE = -1
BANNED = -1e4  # finite, so that guidance can subtract it from itself
_BLANK = re.compile(r"_{2,}|(?<!\w)_(?!\w)|[\[<]mask[\]>]", re.IGNORECASE)
_NO_BLANK = re.compile(r"(?<!\S)(?:[*?]+|\.{3,}|…|\[\s*\]|\{\s*\})(?=\s+[^\s.…])")


class Constraints(NamedTuple):
    """What holds for every caption of a request."""

    pinned: Tensor  # (L,) ids, or [MASK] where the sampler is free to write
    bias: Tensor  # (L, K): 0, or BANNED


def constraints(settings: Settings, vocabulary: Vocabulary, length: int) -> Constraints:
    """Pins win over the template. A blank before a fixed word cannot end the caption."""
    mask = vocabulary.mask_id
    if settings.start and (len(settings.start) != length or max(settings.start) > mask):
        raise UserError(
            f"start should be a frame of this model's trace: {length} token ids from 0 to {mask}."
        )
    written, is_open = _template(settings.template, vocabulary)
    if len(written) > length:
        raise UserError(
            f"The template has {len(written)} words; this model writes {length}. Shorten it."
        )
    pinned = written + [_FREE if is_open else PAD] * (length - len(written))
    for position, token in settings.pins:
        if position >= length:
            raise UserError(f"A pin's position should be below {length}, not {position}.")
        pinned[position] = _pin(token, vocabulary)
    fixed_words = [i for i, token in enumerate(pinned) if token > PAD]
    if PAD in pinned[: max(fixed_words, default=0)]:
        raise UserError(
            f"Position {max(fixed_words) + 1} is after the end: the caption is set to end after "
            f"{pinned.index(PAD)} words. Clear the pins, or end the template with ..."
        )
    if PAD in pinned:
        pinned[pinned.index(PAD) :] = [PAD] * (length - pinned.index(PAD))

    bias = torch.zeros(length, len(vocabulary))
    bias[:, UNKNOWN] = BANNED
    bias[: max([len(written) - 1, 0, *fixed_words]) + 1, PAD] = BANNED
    bias[: len(written), vocabulary.pieces(",")] = BANNED  # A blank is a word.
    return Constraints(torch.tensor([mask if i == _FREE else i for i in pinned]), bias)


def _template(text: str, vocabulary: Vocabulary) -> tuple[list[int], bool]:
    """Its ids with `_FREE` for each blank, and whether the caption may go on after it."""
    ids: list[int] = []
    if stray := _NO_BLANK.search(text):
        raise UserError(f"“{stray[0]}” means nothing inside a template. Write ___ for each word.")
    for index, part in enumerate(_BLANK.split(text)):
        ids += [_FREE] * (index > 0)
        ids += [i for word in vocabulary.words(part) for i in vocabulary.known(word)]
    return ids, not ids or text.rstrip().endswith(("...", "…"))


def _pin(token: str, vocabulary: Vocabulary) -> int:
    if token == PAD_TOKEN:
        return PAD
    ids = [i for word in vocabulary.words(token) for i in vocabulary.known(word)]
    if not ids:
        raise UserError(f"The pin “{token}” has no word in it. Give a word, or remove the pin.")
    if len(ids) > 1:
        raise UserError(
            f"“{token}” takes {len(ids)} positions, and a pin fills one. "
            "Pin a single word, or write the phrase in a template."
        )
    return ids[0]
