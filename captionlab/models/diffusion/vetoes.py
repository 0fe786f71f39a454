"""How `surest` holds back repeats under `hold_repeats="surest-only"`.

A drawn word that would put a word or a phrase twice in a row gives way to the next likeliest.
Checkpoints that were stored without that setting write their captions this way.
"""

from __future__ import annotations

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from torch import Tensor

    from captionlab.models.diffusion.run import Run

FALLBACKS = 6  # the likeliest words, which stand in for a drawn one that would make a repeat
LONGEST_REPEAT = 4
MEANT = 0.9  # A repeat that is this likely stays, as a name or another language may need it.


def fill_with_vetoes(words: Tensor, chances: Tensor, tokens: Tensor, run: Run) -> Tensor:
    """Fill every mask from (B, L, K) candidates, one by one so that no word repeats another."""
    while (masked := tokens == run.mask).any():
        word, chance = first_fresh(words, chances, tokens, run)
        surest = chance.where(masked, -1).argmax(-1, keepdim=True)
        tokens = tokens.scatter(-1, surest, word.where(masked, tokens).gather(-1, surest))
    return tokens


def first_fresh(words: Tensor, chances: Tensor, tokens: Tensor, run: Run) -> tuple[Tensor, Tensor]:
    """Of each position's (B, L, K) candidates, the first that adds no repeat, and its chance."""
    positions = words.new_tensor(range(words.shape[1]))
    own_place = positions[:, None, None] == positions
    trials = words[..., None].where(own_place, tokens[:, None, None])  # (B, L, K, L)
    fresh = _repeats(trials, run) <= _repeats(tokens, run)[:, None, None]
    first = ((fresh | (chances >= MEANT)) & (chances > 0)).int().argmax(-1, keepdim=True)
    return words.gather(-1, first)[..., 0], chances.gather(-1, first)[..., 0]


def _repeats(captions: Tensor, run: Run) -> Tensor:
    """How often each (..., L) caption has a word or a phrase twice in a row."""
    is_word = (captions != run.mask) & (captions != run.pad)
    found = captions.new_zeros(captions.shape[:-1])
    for size in range(1, min(LONGEST_REPEAT, captions.shape[-1] // 2) + 1):
        echoes = (captions[..., size:] == captions[..., :-size]) & is_word[..., size:]
        found += echoes.unfold(-1, size, 1).all(-1).sum(-1)
    return found
