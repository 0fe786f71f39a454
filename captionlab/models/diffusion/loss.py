"""The table of training losses, and the evidence lower bound that they stand in for.

A loss gets the denoiser's (B, C, L, K) logits for C noisy captions of each of B photos, and the
`Noised` that they came from. It returns a scalar, or named scalars to log with the total as `loss`.
"""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from captionlab.faults import check_losses
from captionlab.models.diffusion.method import Noised, Schedule, corrupt, step_kl, thesis_loss
from captionlab.tables import Entry, Table

STEPS_AT_ONCE = 16  # A step's KL holds several numbers for every word at every position.


def cross_entropy(logits: Tensor, noised: Noised) -> dict[str, Tensor]:
    """Eq. 4.10 without the KL, which is a small part of its value and most of its cost."""
    mean = F.cross_entropy(logits.flatten(0, -2), noised.x0.flatten())
    return {"loss": noised.weight * mean, "cross_entropy": mean}


def mdlm(logits: Tensor, noised: Noised) -> dict[str, Tensor]:
    """The cross-entropy of the masked positions, weighted by −α′ / (1 − α) (Sahoo et al., 2024).

    With `final_mask = 1` and `final_replace = 0` this is the negative ELBO of a token. Under noise
    that also replaces, a replaced token counts as a masked one, so the model learns to mend it.
    """
    x0, xt, s, t, schedule, _ = noised
    early, late = schedule.masses(s).keep, schedule.masses(t).keep
    weights = (xt != x0) * (early - late) / (t - s) / (1 - late)
    each = F.cross_entropy(logits.flatten(0, -2), x0.flatten(), reduction="none").view_as(x0)
    return {"loss": (weights * each).mean()}


def _as_terms(found: Any) -> dict[str, Tensor]:
    return found if isinstance(found, dict) else {"loss": found}


def _check_loss(found: Any, logits: Tensor, noised: Noised) -> str | None:
    terms = _as_terms(found)
    if wanted := check_losses(terms, learning=logits.requires_grad):
        return wanted
    # Logits that are not finite mean that training has diverged, which the trainer reports.
    return "a finite loss" if not terms["loss"].isfinite() and logits.isfinite().all() else None


LOSSES = Table("loss", Entry, _check_loss)
LOSSES.add("thesis", thesis_loss)
LOSSES.add("cross-entropy", cross_entropy)
LOSSES.add("mdlm", mdlm)
LOSSES.seal()


def apply_loss(name: str, logits: Tensor, noised: Noised) -> dict[str, Tensor]:
    """Call an entry. The result has its total under `loss`."""
    return _as_terms(LOSSES.call(name, logits, noised))


def elbo(
    denoise: Callable[[Tensor, Tensor], Tensor], x0: Tensor, schedule: Schedule, uniform: Tensor
) -> Tensor:
    """(B,): an unbiased estimate, in nats, for (B, L) captions, from one x_t at each of T steps.

    The bound is log p(x_0 | y) ≥ −KL(q(x_T | x_0) ‖ p(x_T)) − Σ_t E KL(step t).
    `denoise` gives the logits of (B, C, L) noisy captions at (B, C) times.
    `uniform` is (B, T, L, 2).
    """
    rows, steps, length, _ = uniform.shape
    times = torch.linspace(0, 1, steps + 1, device=x0.device).expand(rows, -1)[..., None]
    bound = x0.new_full((rows,), -length * _prior_kl(schedule), dtype=torch.float)
    for first in range(0, steps, STEPS_AT_ONCE):
        part = slice(first, first + STEPS_AT_ONCE)
        s, t = times[:, :-1][:, part], times[:, 1:][:, part]
        clean = x0[:, None].expand(-1, t.shape[1], -1)
        xt = corrupt(clean, t, schedule, uniform[:, part])
        log_p = denoise(xt, t[..., 0]).log_softmax(-1)
        bound -= step_kl(log_p, Noised(clean, xt, s, t, schedule)).sum((1, 2))
    return bound


def _prior_kl(schedule: Schedule) -> float:
    """That of one token. It is 0 if the last step leaves nothing of the caption, as by default."""
    noise = schedule.final_mask + schedule.final_replace
    if noise > 1 - 1e-9:
        return 0.0
    # The two agree but for the factor `noise`, except at the token itself.
    by_chance = schedule.final_replace / schedule.tokens
    true = torch.tensor([1 - noise + by_chance, noise - by_chance])
    prior = torch.tensor([by_chance, noise - by_chance]) / noise
    return float((true * (true / prior).log()).sum())
