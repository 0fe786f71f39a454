"""The table of guidance rules, and truncation: pure functions on log-probabilities.

A rule gets the (B, L, V) log-probabilities of the words under the full photo and under the masked
one, γ, and the time t, which falls from 1 to 0. It returns scores, which are then normalised.
Settings are checked against this table before torch is imported, so it uses tensor methods alone.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING

from captionlab.errors import UserError
from captionlab.tables import Entry, Table

if TYPE_CHECKING:
    from torch import Tensor

    from captionlab.models.settings import Settings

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
    on_posteriors: Callable[..., Tensor] | None = None  # for mix="posterior", if not the same

    @property
    def uses_gamma(self) -> bool:
        """With nothing masked, the two branches agree."""
        return self.mask_rate != 0


def unguided(full: Tensor, masked: Tensor, gamma: float, t: float) -> Tensor:
    """log p = log p_full."""
    return full


def contrast(full: Tensor, masked: Tensor, gamma: float, t: float) -> Tensor:
    """log p = γ·log p_full + (1 − γ)·log p_masked (Eq. 4.11)."""
    return masked + gamma * (full - masked)


def as_printed(full: Tensor, masked: Tensor, gamma: float, t: float) -> Tensor:
    """log p = (1 − γ)·log p_full + γ·log p_masked (Eq. 4.13)."""
    return full + gamma * (masked - full)


def plausible(full: Tensor, masked: Tensor, gamma: float, t: float) -> Tensor:
    """`contrast` among the words with p_full ≥ CUTOFF · max p_full (Li et al., 2023)."""
    unlikely = full < full.amax(-1, keepdim=True) + math.log(CUTOFF)
    return contrast(full, masked, gamma, t).masked_fill(unlikely, -math.inf)


def interval(full: Tensor, masked: Tensor, gamma: float, t: float) -> Tensor:
    """`contrast` while t is inside INTERVAL, and none outside (Kynkäänniemi et al., 2024)."""
    return contrast(full, masked, gamma if INTERVAL[0] <= t <= INTERVAL[1] else 1.0, t)


RULES = Table("guidance rule", Rule)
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
    on_posteriors=contrast,  # Staying masked is so likely that no word would pass the cut-off.
)
RULES.add(
    "interval",
    interval,
    help="Above 1, favours words that need the masked codes, except in the first and last steps.",
)
RULES.seal()


def branch_weights(settings: Settings) -> tuple[float, float]:
    """The weights of the full and the masked branch: NaN if the rule does not declare them."""
    weight = RULES[settings.guidance].weight
    on_masked = weight(settings.gamma) if weight else math.nan
    return 1 - on_masked, on_masked


def branch_mask_rate(settings: Settings) -> float:
    """The share of codes that the masked branch loses."""
    fixed = RULES[settings.guidance].mask_rate
    return settings.mask_rate if fixed is None else fixed


def painted(codes: Tensor, settings: Settings) -> Tensor:
    """(B, N) bool: the positions that a person hid."""
    hidden = codes.new_zeros(codes.shape).bool()
    hidden[:, list(settings.hidden)] = True
    return hidden


def guide(
    full: Tensor, masked: Tensor, settings: Settings, t: float = 1.0, posteriors: bool = False
) -> Tensor:
    """Apply the settings' rule to two finite logits, and normalise. Every model guides here."""
    rule = RULES[settings.guidance]
    function = rule.on_posteriors if posteriors and rule.on_posteriors else rule.function
    scores = function(full.log_softmax(-1), masked.log_softmax(-1), settings.gamma, t)
    if getattr(scores, "shape", None) != full.shape or not scores.amax(-1).isfinite().all():
        raise UserError(
            f"The guidance rule {settings.guidance} should return scores of the shape "
            f"{tuple(full.shape)}, with no NaN and a finite one at each position."
        )
    guided: Tensor = scores.log_softmax(-1)
    return guided


def truncate(probabilities: Tensor, top_p: float) -> Tensor:
    """Keep the fewest likeliest entries that hold `top_p` of the mass, and renormalise."""
    if top_p >= 1:
        return probabilities
    size = probabilities.shape[-1]
    for count in (6, 48, size):  # Sorting everything is slow, and seldom needed.
        ranked = probabilities.topk(min(count, size)).values
        if (ranked.sum(-1) >= top_p).all():
            break
    last = (ranked.cumsum(-1) < top_p).sum(-1, keepdim=True).clamp(max=ranked.shape[-1] - 1)
    kept = probabilities * (probabilities >= ranked.gather(-1, last))
    return kept / kept.sum(-1, keepdim=True)


def draw(cumulative: Tensor, uniform: Tensor) -> Tensor:
    """Invert (..., V) cumulative probabilities at (...) uniform numbers."""
    from torch import searchsorted

    total = cumulative[..., -1:]
    # Staying below the total keeps rounding from reaching an entry that has no mass.
    target = (uniform[..., None] * total).minimum(total * (1 - 2e-7))
    return searchsorted(cumulative, target.contiguous(), right=True)[..., 0]
