"""The constraints on the two players, as functions of tensors."""

from collections.abc import Callable

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel

from captionlab.hardware import off_mps


def contrast(scores: Tensor, tau: float) -> Tensor:
    """C_d or C_g: τ-scaled InfoNCE over (B, candidates, C) scores whose candidate 0 is paired."""
    return -tau * (scores / tau).log_softmax(1)[:, 0].mean()


def reconstruction(target: Tensor, rebuilt: Tensor, hint: Tensor, lambda_s: float) -> Tensor:
    """C_r = ‖μ − r′‖² + λ_s·‖ṡ‖², averaged over words."""
    return ((target - rebuilt).square().sum(-1) + lambda_s * hint.square().sum(-1)).mean()


def lipschitz_penalty(score: Callable[[Tensor], Tensor], words: Tensor) -> Tensor:
    """How far the slope of `score` at (..., L, R) `words` exceeds 1, squared.

    The distance between two captions is the root mean square over positions, so that the scale of
    the scores, and with it τ, does not depend on the length.
    """
    words = words.detach().requires_grad_()
    with sdpa_kernel(SDPBackend.MATH):  # The fused kernels have no second derivative.
        (gradient,) = torch.autograd.grad(score(words).sum(), words, create_graph=True)
    slope = gradient.flatten(-2).norm(dim=-1) * words.shape[-2] ** 0.5
    penalty: Tensor = (slope - 1).relu().square().mean()
    return penalty


def nearest_caption(logits: Tensor, captions: Tensor) -> Tensor:
    """The cross-entropy of each of (rows, L, V) outputs with the likeliest of (M, L) captions.

    It is zero for an output that is some real sentence, so it acts on mixed ones. It knows nothing
    of the photo: alone, it would make the generator write one sentence.
    """
    log_p = logits.float().log_softmax(-1)
    _, length, size = log_p.shape
    places = captions + size * torch.arange(length, device=captions.device)
    table = off_mps(log_p.detach().flatten(1).T.contiguous())
    best = F.embedding_bag(off_mps(places), table, mode="sum").argmax(0).to(captions.device)
    return -log_p.gather(-1, captions[best, :, None]).mean()
