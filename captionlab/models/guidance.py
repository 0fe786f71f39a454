"""The table of guidance rules: pure functions on log-probabilities.

A rule gets the (B, L, V) log-probabilities of the words under the full photo and under the masked
one, γ, and the time t, which falls from 1 to 0. It returns scores, which are then normalised. If it
has a parameter named `tokens`, it also gets the (B, L) captions so far, in which V is [MASK].
The thesis's two equations are in `diffusion/method.py`.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from captionlab.data.text import PAD
from captionlab.faults import is_tensor
from captionlab.lazy import torch
from captionlab.models.diffusion.method import as_printed, contrast
from captionlab.models.masks import MASKS, apply_mask, asks_for
from captionlab.tables import Entry, Table

if TYPE_CHECKING:
    from torch import Tensor

CUTOFF = 0.1
INTERVAL = (0.3, 0.9)


@dataclass(frozen=True)
class Rule(Entry):
    """Each trait allows a shortcut. A rule that declares none is always applied in full."""

    timed: bool = True  # it may depend on t, so it is applied anew at every step
    mask_rate: float | None = None  # the share that it always masks, whatever the settings say
    # Given only if the rule is (1 − w)·full + w·masked: w as a function of γ. A branch whose
    # weight is 0 is then not run, and sweep points with equal weights share their captions.
    weight: Callable[[float], float] | None = None
    neutral_gamma: float | None = None  # for any other rule: the γ at which it ignores `masked`
    on_posteriors: Callable[..., Tensor] | None = None  # for mix="posterior", if not the same

    @property
    def uses_gamma(self) -> bool:
        """With nothing masked, the two branches agree."""
        return self.mask_rate != 0


def unguided(full: Tensor, masked: Tensor, gamma: float, t: float) -> Tensor:
    """log p = log p_full."""
    return full


def plausible(full: Tensor, masked: Tensor, gamma: float, t: float) -> Tensor:
    """`contrast` among the words with p_full ≥ CUTOFF · max p_full (Li et al., 2023)."""
    unlikely = full < full.amax(-1, keepdim=True) + math.log(CUTOFF)
    return contrast(full, masked, gamma, t).masked_fill(unlikely, -math.inf)


def once(full: Tensor, masked: Tensor, gamma: float, t: float, tokens: Tensor) -> Tensor:
    """`plausible`, with two cures for the repeats that strong guidance causes.

    Guidance would go on rewarding the most telling word after it is written, so a word that stands
    elsewhere in the caption gains nothing. It would also prefer any word to the caption's end, so
    padding keeps its unguided chance.
    """
    size = full.shape[-1]
    here = full.new_zeros(*tokens.shape, size + 1).scatter_(-1, tokens[..., None], 1)[..., :size]
    elsewhere = here.sum(-2, keepdim=True) > here
    gain = (gamma - 1) * (full - masked)
    gain = gain.clamp(max=0).where(elsewhere, gain)
    words = full.clone()
    words[..., PAD] = -math.inf
    unlikely = words < words.amax(-1, keepdim=True) + math.log(CUTOFF)
    guided = (words + gain).masked_fill(unlikely, -math.inf).log_softmax(-1)
    scores = guided + words.logsumexp(-1, keepdim=True)
    scores[..., PAD] = full[..., PAD]
    return scores


def interval(full: Tensor, masked: Tensor, gamma: float, t: float) -> Tensor:
    """`contrast` while t is inside INTERVAL, and none outside (Kynkäänniemi et al., 2024)."""
    return contrast(full, masked, gamma if INTERVAL[0] <= t <= INTERVAL[1] else 1.0, t)


def _check_scores(scores: Any, full: Tensor, *others: Any) -> str | None:
    usable = is_tensor(scores, full.shape) and scores.is_floating_point()
    # While a rule is exported to the static page, its scores have a shape and no values.
    if usable and (torch.compiler.is_compiling() or scores.amax(-1).isfinite().all()):
        return None
    return f"scores of the shape {tuple(full.shape)}, with a finite best at each position"


RULES = Table("guidance rule", Rule, _check_scores)
RULES.add(
    "none",
    unguided,
    help="Guidance is off, so γ does nothing.",
    timed=False,
    mask_rate=0.0,
    weight=lambda gamma: 0.0,
)
RULES.add(
    "classifier-free",
    contrast,
    help="Above 1, favours words that need the photo.",
    timed=False,
    mask_rate=1.0,
    weight=lambda gamma: 1 - gamma,
)
RULES.add(
    "masked",
    as_printed,
    help="The weight of the masked photo, as the thesis prints it.",
    timed=False,
    weight=lambda gamma: gamma,
)
RULES.add(
    "masked-contrast",
    contrast,
    help="Above 1, favours words that need the masked codes.",
    timed=False,
    weight=lambda gamma: 1 - gamma,
)
RULES.add(
    "plausible",
    plausible,
    help="Above 1, favours words that need the masked codes, among those that are likely anyway.",
    timed=False,
    neutral_gamma=1.0,
    on_posteriors=contrast,  # Staying masked is so likely that no word would pass the cut-off.
)
RULES.add(
    "interval",
    interval,
    help="Above 1, favours words that need the masked codes, except in the first and last steps.",
    neutral_gamma=1.0,
)
RULES.add(
    "once",
    once,
    help="Above 1, favours likely words that need the masked codes, but each only once.",
    timed=False,
    neutral_gamma=1.0,
    on_posteriors=contrast,
)
RULES.seal()


@dataclass(frozen=True)
class Guider:
    """A rule with its γ and its image mask. Every model guides through this."""

    name: str
    gamma: float = 1.0
    mask: str = "scattered"
    asked_rate: float = 0.1

    @property
    def rule(self) -> Rule:
        return RULES[self.name]

    @property
    def uses_full(self) -> bool:
        """Whether the full branch counts."""
        return self.rule.weight is None or self.rule.weight(self.gamma) != 1

    @property
    def uses_masked(self) -> bool:
        """Whether the masked branch counts."""
        if self.rule.weight is None:
            return self.gamma != self.rule.neutral_gamma
        return self.rule.weight(self.gamma) != 0

    @property
    def mask_rate(self) -> float:
        """The share of codes that the masked branch loses."""
        return self.asked_rate if self.rule.mask_rate is None else self.rule.mask_rate

    @property
    def mask_varies(self) -> bool:
        """Whether `image_mask` can differ from step to step."""
        return MASKS[self.mask].random if self.rule.mask_rate is None else 0 < self.mask_rate < 1

    @property
    def is_random(self) -> bool:
        """Whether chance decides which codes are masked, in a branch that counts."""
        return self.uses_masked and self.mask_varies and 0 < self.mask_rate < 1

    @property
    def acting(self) -> list[str]:
        """Those of the four guidance settings that act, given the others."""
        names = ["guidance", "gamma"] if self.mask_rate else ["guidance"]
        if self.uses_masked and self.rule.mask_rate is None:
            names += ["mask_rate", "mask"] if 0 < self.mask_rate < 1 else ["mask_rate"]
        return names

    @property
    def reads_tokens(self) -> bool:
        return asks_for(self.rule.function, "tokens")

    def image_mask(self, codes: Tensor, uniform: Tensor, salience: Callable[[], Tensor]) -> Tensor:
        """(B, N) bool: the codes that the masked branch loses (Eq. 4.12)."""
        # A rule that masks nothing or everything has no use for a choice of codes.
        name = self.mask if self.rule.mask_rate is None else "scattered"
        return apply_mask(name, codes, self.mask_rate, uniform, salience)

    def guide(
        self, full: Tensor, masked: Tensor, t: float, tokens: Tensor, posteriors: bool = False
    ) -> Tensor:
        """Apply the rule to two finite (B, L, V) logits, and return log-probabilities."""
        rule = self.rule
        function = rule.on_posteriors if posteriors and rule.on_posteriors else rule.function
        asked = {"tokens": tokens} if asks_for(function, "tokens") else {}
        call = RULES.guarded(self.name, function)
        scores = call(full.log_softmax(-1), masked.log_softmax(-1), self.gamma, t, **asked)
        guided: Tensor = scores.log_softmax(-1).to(full)
        return guided
