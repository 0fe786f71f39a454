"""Guidance and truncation: pure functions on log-probabilities."""

import torch
from torch import Tensor

from captionlab.models.settings import Settings


def branch_weights(settings: Settings) -> tuple[float, float]:
    """The weights of the full image's branch and of the masked image's."""
    if settings.guidance == "none":
        return 1.0, 0.0
    if settings.guidance == "masked":  # Eq. 4.13 as printed
        return 1 - settings.gamma, settings.gamma
    return settings.gamma, 1 - settings.gamma


def branch_mask_rate(settings: Settings) -> float:
    """The share of codes that the masked branch loses. Classifier-free guidance hides them all."""
    return {"none": 0.0, "classifier-free": 1.0}.get(settings.guidance, settings.mask_rate)


def painted(codes: Tensor, settings: Settings) -> Tensor:
    """(B, N) bool: the positions that a person hid."""
    hidden = torch.zeros_like(codes, dtype=torch.bool)
    hidden[:, list(settings.hidden)] = True
    return hidden


def guide(full: Tensor, masked: Tensor, settings: Settings) -> Tensor:
    """Mix two finite logits or log-probabilities (Eq. 4.11 and 4.13), and renormalise."""
    on_full, on_masked = branch_weights(settings)
    return (on_full * full + on_masked * masked).log_softmax(-1)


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
    total = cumulative[..., -1:]
    # Staying below the total keeps rounding from reaching an entry that has no mass.
    target = torch.minimum(uniform[..., None] * total, total * (1 - 2e-7))
    return torch.searchsorted(cumulative, target.contiguous(), right=True)[..., 0]
