"""ReMDM (Wang et al., 2025): a written word may be masked again, and written anew.

With m the share of masked positions, a word is remasked with chance σ = min(η, m_s / (1 − m_t)).
A masked position then unmasks more readily, by σ·(1 − m_t) / m_t, so m still follows the schedule.
"""

import torch
from torch import Tensor

from captionlab.models.diffusion.process import CLEAN, MASKED, STAY, moves
from captionlab.models.diffusion.schedule import Schedule


def with_remasking(s: Tensor, t: Tensor, schedule: Schedule, eta: float) -> tuple[Tensor, Tensor]:
    """The (..., 3, 3) `moves` from `t` back to `s`, and (...) σ. With η = 0 nothing changes."""
    chances, early, late = moves(s, t, schedule), schedule.masses(s).mask, schedule.masses(t).mask
    sigma = (early / (1 - late).clamp(min=1e-12)).clamp(max=eta)
    extra = sigma * (1 - late) / late
    chances[..., MASKED, STAY] = (chances[..., MASKED, STAY] - extra).clamp(min=0)
    chances[..., MASKED, CLEAN] += extra
    return chances, sigma


def remask_chances(belief: Tensor, written: Tensor, sigma: float) -> Tensor:
    """(B, L) chances ∝ 1 − belief, whose mean over the `written` positions is σ.

    ReMDM uses a word's probability when it was written. `belief` is its probability now: training
    replaces some words at random, so the model has learnt to doubt one that no longer fits.
    """
    doubt = (1.0001 - belief) * written
    return sigma * written.sum(-1, keepdim=True) * torch.nn.functional.normalize(doubt, 1, -1)
