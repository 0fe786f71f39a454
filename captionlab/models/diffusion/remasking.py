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


def remask_chances(confidence: Tensor, written: Tensor, sigma: float) -> Tensor:
    """(B, L) chances ∝ 1 − confidence, whose mean over the `written` positions is σ."""
    doubt = (1.001 - confidence) * written
    return sigma * written.sum(-1, keepdim=True) * torch.nn.functional.normalize(doubt, 1, -1)
