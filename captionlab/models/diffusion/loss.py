"""The table of training losses.

A loss gets the denoiser's (B, C, L, K) logits for C noisy captions of each of B photos, and the
`Noised` that they came from. It returns a scalar, or named scalars to log with the total as `loss`.
"""

from typing import Any

import torch.nn.functional as F
from torch import Tensor

from captionlab.faults import check_losses
from captionlab.models.diffusion.method import Noised, thesis_loss
from captionlab.tables import Entry, Table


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
