"""The table of unmasking orders, and Algorithm 2 in another order than the thesis's random one.

The schedule decides how many positions unmask in a step, and an order decides which. It gets the
(B, L, V) guided probabilities, and returns a (B, L) urgency: the highest goes first. None leaves
it to chance.
"""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from captionlab.faults import is_tensor
from captionlab.lazy import torch
from captionlab.models.diffusion.method import (
    CLEAN,
    MASKED,
    STAY,
    Schedule,
    Step,
    guided_step,
    planned_steps,
    prior,
)
from captionlab.models.drawing import chance_of
from captionlab.tables import Entry, Table

if TYPE_CHECKING:
    from torch import Tensor

    from captionlab.models.diffusion.run import Run


@dataclass(frozen=True)
class UnmaskingOrder(Entry):
    """`remask` is ReMDM's η: the chance, in each step, that a written word is masked again."""

    remask: float = 0.0


def by_chance(probabilities: Tensor) -> None:
    """Any masked position may be next, as in the thesis."""


def by_confidence(probabilities: Tensor) -> Tensor:
    """The position whose likeliest word is likeliest goes first."""
    return probabilities.amax(-1)


def left_to_right(probabilities: Tensor) -> Tensor:
    """The first masked position goes first."""
    return -torch.ones_like(probabilities[..., 0]).cumsum(-1)


def _check_urgency(urgency: Any, probabilities: Tensor) -> str | None:
    shape = tuple(probabilities.shape[:2])
    if urgency is None or (is_tensor(urgency, shape) and not urgency.isnan().any()):
        return None
    return f"urgencies of the shape {shape}, with no NaN"


ORDERS = Table("unmasking order", UnmaskingOrder, _check_urgency)
ORDERS.add("random", by_chance)
ORDERS.add("confidence", by_confidence)
ORDERS.add("left-to-right", left_to_right)
ORDERS.add(
    "remask", by_chance, help="By chance, and unsure words are masked again (ReMDM).", remask=0.03
)
ORDERS.seal()


def algorithm_2_in_order(
    run: Run, steps: int, schedule: Schedule, mix: str, order: str
) -> Iterator[Tensor]:
    """`algorithm_2`, in which `order` picks the positions that unmask, and may mask some again."""
    eta = ORDERS[order].remask
    x = run.begin(prior(schedule, run.uniform(run.length, 2)))
    plan = planned_steps(run, steps, schedule)
    remask_uniform = run.uniform(run.first_step + steps, run.length).unbind(1)[run.first_step :]
    for step, uniform in zip(plan, remask_uniform, strict=True):
        run.predict(x, step.t, step.mask_uniform)
        masked = x == run.mask
        if (urgency := ORDERS.call(order, run.guided)) is not None:
            step = _most_urgent_first(step, urgency, masked)
        remasked = torch.zeros_like(masked)
        if eta:
            step, sigma = _with_room_to_remask(step, schedule, eta)
            belief = chance_of(x, run.logits[0].softmax(-1))
            remasked = uniform < remask_chances(belief, run.free & ~masked, sigma)
        x = run.pin(guided_step(run, x, step, schedule, mix).masked_fill(remasked, run.mask))
        yield x


def _most_urgent_first(step: Step, urgency: Tensor, masked: Tensor) -> Step:
    """Give the masked positions' smallest uniform number to the most urgent one, and so on.

    A position unmasks when its number is small, so as many unmask as the schedule says, and only
    the choice of them changes.
    """
    u = step.uniform.clone()
    delay = -urgency.to(u).nan_to_num()  # finite, so that the written positions rank last
    ranks = torch.where(masked, delay, torch.inf).argsort(stable=True).argsort()
    dealt = u[..., 0].masked_fill(~masked, 2).sort().values.gather(-1, ranks)
    u[..., 0] = torch.where(masked, dealt, u[..., 0])
    return step._replace(uniform=u)


def _with_room_to_remask(step: Step, schedule: Schedule, eta: float) -> tuple[Step, float]:
    """ReMDM (Wang et al., 2025): the step, and the chance σ that a written word is masked again.

    With m the share of masks, σ = min(η, m_s / (1 − m_t)). A masked position then unmasks more
    readily, by σ·(1 − m_t) / m_t, so m still follows the schedule.
    """
    early, late = schedule.masses(torch.tensor([step.s, step.t], dtype=torch.float64)).mask.tolist()
    sigma = min(eta, early / max(1 - late, 1e-12))
    extra, chances = sigma * (1 - late) / late, step.chances.clone()
    chances[MASKED, STAY] = (chances[MASKED, STAY] - extra).clamp(min=0)
    chances[MASKED, CLEAN] += extra
    return step._replace(chances=chances), sigma


def remask_chances(belief: Tensor, written: Tensor, sigma: float) -> Tensor:
    """(B, L) chances ∝ 1 − belief, whose mean over the `written` positions is σ.

    ReMDM uses a word's probability when it was written. `belief` is its probability now: training
    replaces some words at random, so the model has learnt to doubt one that no longer fits.
    """
    doubt = (1.0001 - belief) * written
    return sigma * written.sum(-1, keepdim=True) * torch.nn.functional.normalize(doubt, 1, -1)
