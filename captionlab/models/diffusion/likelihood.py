"""The evidence lower bound: log p(x_0 | y) ≥ −KL(q(x_T | x_0) ‖ p(x_T)) − Σ_t E KL(step t)."""

from collections.abc import Callable

import torch
from torch import Tensor

from captionlab.models.diffusion.method import Noised, Schedule, corrupt, step_kl

STEPS_AT_ONCE = 16  # A step's KL holds several numbers for every word at every position.


def elbo(
    denoise: Callable[[Tensor, Tensor], Tensor], x0: Tensor, schedule: Schedule, uniform: Tensor
) -> Tensor:
    """(B,): an unbiased estimate, in nats, for (B, L) captions, from one x_t at each of T steps.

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
