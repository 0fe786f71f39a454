"""Optimisers, the learning-rate schedule and the weight average."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn
from torch.optim.swa_utils import get_ema_multi_avg_fn

from captionlab.models.convolutions import Convolutions
from captionlab.train.recipe import Train


def learning_rate(step: int, config: Train) -> float:
    """Linear warm-up, then a straight line down to the final rate. `step` counts from 0."""
    if step < config.warmup:
        return config.learning_rate * (step + 1) / config.warmup
    done = (step - config.warmup) / max(config.steps - 1 - config.warmup, 1)
    return config.learning_rate + done * (config.final_learning_rate - config.learning_rate)


class Muon(torch.optim.Optimizer):
    """Momentum whose update is orthogonalised, scaled to share AdamW's learning rate.

    `torch.optim.Muon` always works in bfloat16, which many CPUs only emulate.
    """

    def __init__(self, matrices: Iterable[nn.Parameter], weight_decay: float) -> None:
        super().__init__(matrices, {"lr": 0.0, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        for group in self.param_groups:
            by_shape = defaultdict(list)
            for matrix in group["params"]:
                if matrix.grad is not None:
                    by_shape[matrix.shape].append(matrix)
            # Matrices of one shape are orthogonalised together, in a few large products.
            for matrices in by_shape.values():
                directions = torch.stack([self._direction(m) for m in matrices])
                updates = orthogonalise(directions.flatten(2))  # A filter is a row of a matrix.
                for matrix, update in zip(matrices, updates, strict=True):
                    matrix.mul_(1 - group["lr"] * group["weight_decay"])
                    size = group["lr"] * 0.2 * max(update.shape) ** 0.5
                    matrix.sub_(update.view_as(matrix), alpha=size)

    def _direction(self, matrix: Tensor) -> Tensor:
        """Update the matrix's momentum, and look ahead along it as Nesterov does."""
        state, gradient = self.state[matrix], matrix.grad
        assert gradient is not None
        if not state:
            state["momentum"] = torch.zeros_like(matrix)
        return gradient.lerp(state["momentum"].lerp_(gradient, 0.07), 0.93)


def orthogonalise(matrices: Tensor) -> Tensor:
    """Push every singular value of (B, m, n) matrices towards 1, by Newton–Schulz iterations."""
    if matrices.shape[1] > matrices.shape[2]:
        return orthogonalise(matrices.mT).mT
    x = matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)
    for _ in range(5):
        gram = x @ x.mT
        polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        x = torch.baddbmm(x, polynomial, x, beta=3.4445)
    return x


def build_optimisers(
    model: nn.Module, parameters: Sequence[nn.Parameter], config: Train
) -> list[torch.optim.Optimizer]:
    """AdamW, with Muon for the hidden layers if the recipe asks. Vectors do not decay."""
    hidden = set()
    if config.optimiser == "muon":
        layers = [m for m in model.modules() if isinstance(m, nn.Linear)]
        # Very oblong layers read or write a vocabulary, where rare rows need AdamW's scaling.
        hidden = {m.weight for m in layers if max(m.weight.shape) <= 4 * min(m.weight.shape)}
        mixers = [m for m in model.modules() if isinstance(m, Convolutions)]
        hidden |= {p for mixer in mixers for p in mixer.parameters() if p.ndim == 4}
    rest = [p for p in parameters if p not in hidden]
    groups: list[dict[str, Any]] = [
        {"params": [p for p in rest if p.ndim > 1], "weight_decay": config.weight_decay},
        {"params": [p for p in rest if p.ndim <= 1], "weight_decay": 0.0},
    ]
    adamw = torch.optim.AdamW(groups, betas=config.betas, fused=True)
    matrices = [p for p in parameters if p in hidden]
    return [adamw, Muon(matrices, config.weight_decay)] if matrices else [adamw]


@torch.no_grad()
def update_average(average: nn.Module, model: nn.Module, step: int, decay: float) -> None:
    """An exponential moving average that forgets quickly at first."""
    blend = get_ema_multi_avg_fn(min(decay, (1 + step) / (10 + step)))
    blend(list(average.parameters()), list(model.parameters()), step)
    for buffer, current_buffer in zip(average.buffers(), model.buffers(), strict=True):
        buffer.copy_(current_buffer)
