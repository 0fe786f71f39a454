"""The training loss (Eq. 4.10)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from captionlab.models.diffusion.process import moves, posterior
from captionlab.models.diffusion.schedule import Schedule


def stratified_steps(uniform: Tensor, count: int, steps: int) -> Tensor:
    """(B, count) steps in 1…`steps`, each uniform, and evenly spaced within a row."""
    shifted = (uniform + torch.arange(count, device=uniform.device) / count) % 1
    return (shifted * steps).long().clamp(max=steps - 1) + 1


def diffusion_loss(
    logits: Tensor, x0: Tensor, xt: Tensor, s: Tensor, t: Tensor, schedule: Schedule
) -> tuple[Tensor, Tensor]:
    """The KL between the true and the model's step from `t` to `s`, and the cross-entropy of x_0.

    Both are means over tokens. `s` and `t` broadcast against `x0`.
    """
    log_p = logits.log_softmax(-1)
    chances = moves(s, t, schedule)
    with torch.no_grad():
        true = posterior(torch.zeros_like(log_p).scatter_(-1, x0[..., None], 1.0), xt, chances)
        negentropy = (true * (true + 1e-30).log()).sum()
    model = posterior(log_p.exp(), xt, chances)
    kl = (negentropy - (true * (model + 1e-30).log()).sum()) / x0.numel()
    return kl, F.nll_loss(log_p.flatten(0, -2), x0.flatten())
