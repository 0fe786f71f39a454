"""Optimisers, the learning-rate schedule and the weight average."""

from collections.abc import Iterable, Sequence
from typing import Any

import torch
from torch import Tensor, nn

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
            for matrix in (p for p in group["params"] if p.grad is not None):
                momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
                momentum.lerp_(matrix.grad, 0.07)
                update = orthogonalise(matrix.grad.lerp(momentum, 0.93))
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(update, alpha=group["lr"] * 0.2 * max(matrix.shape) ** 0.5)


def orthogonalise(matrix: Tensor) -> Tensor:
    """Push every singular value towards 1, by Newton–Schulz iterations."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    x = matrix / (matrix.norm() + 1e-12)
    for _ in range(5):
        gram = x @ x.T
        x = torch.addmm(x, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), x, beta=3.4445)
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
    rest = [p for p in parameters if p not in hidden]
    groups: list[dict[str, Any]] = [
        {"params": [p for p in rest if p.ndim > 1], "weight_decay": config.weight_decay},
        {"params": [p for p in rest if p.ndim <= 1], "weight_decay": 0.0},
    ]
    adamw = torch.optim.AdamW(groups, betas=config.betas, foreach=True)
    matrices = [p for p in parameters if p in hidden]
    return [adamw, Muon(matrices, config.weight_decay)] if matrices else [adamw]


@torch.no_grad()
def update_average(average: nn.Module, model: nn.Module, step: int, decay: float) -> None:
    """An exponential moving average that forgets quickly at first."""
    weight = 1 - min(decay, (1 + step) / (10 + step))
    for kept, current in zip(average.parameters(), model.parameters(), strict=True):
        kept.lerp_(current, weight)
    for buffer, current_buffer in zip(average.buffers(), model.buffers(), strict=True):
        buffer.copy_(current_buffer)
