"""One optimisation step, the same whatever the number of processes or of resumes."""

import copy
import math
from collections import defaultdict
from collections.abc import Callable
from functools import lru_cache, partial
from typing import Any, TypeVar

import numpy as np
import torch
from accelerate import Accelerator
from accelerate.utils.memory import find_executable_batch_size, should_reduce_batch_size
from torch import Tensor, nn

from captionlab.errors import UserError
from captionlab.faults import check_losses, guarded
from captionlab.hardware import has_fast_bf16, keep_freed_memory
from captionlab.models.noise import Noise
from captionlab.train.blend import Blend
from captionlab.train.optimise import build_optimisers, learning_rate, update_average
from captionlab.train.task import Task

T = TypeVar("T")


def batch_indices(step: int, size: int, photos: int, seed: int) -> np.ndarray:
    """The photos of a step: the next `size` in an endless row of shuffled epochs."""
    places = (divmod(place, photos) for place in range(step * size, (step + 1) * size))
    return np.array([_shuffle(seed, epoch, photos)[offset] for epoch, offset in places])


@lru_cache(maxsize=2)
def _shuffle(seed: int, epoch: int, photos: int) -> np.ndarray:
    return np.random.default_rng([seed, epoch]).permutation(photos)


class Room:
    """How many `photos` a pass may hold. They become fewer whenever memory runs out."""

    def __init__(self, photos: int) -> None:
        self.photos = photos

    def fit(self, work: Callable[[int], T]) -> T:
        """`work(photos)`, begun again with fewer until it ends without running out of memory."""
        try:
            return self._attempt(self.photos, work)
        except RuntimeError as error:
            if not should_reduce_batch_size(error):
                raise
        # Accelerate's helper starts by collecting garbage, which is too slow for every step.
        result: T = find_executable_batch_size(self._attempt, self.photos - 1)(work)
        return result

    def _attempt(self, photos: int, work: Callable[[int], T]) -> T:
        self.photos = photos
        try:
            return work(photos)
        except (RuntimeError, UserError) as error:
            # In a plugin's code, the error has been put down to that plugin.
            cause = error.__cause__ if isinstance(error, UserError) else error
            if not should_reduce_batch_size(cause):
                raise
            if photos > 1:
                raise RuntimeError(str(cause)) from None
            raise UserError(
                "The device's memory does not hold a training pass of even one photo. Close other "
                "programs that use it, or lower data.captions or the sizes in [model]."
            ) from error


class Trainer:
    """A task's model, its average and its optimisers."""

    def __init__(self, task: Task, accelerator: Accelerator) -> None:
        self.task, self.accelerator, self.config = task, accelerator, task.recipe.train
        self.model = task.model.to(accelerator.device).train()
        self.average = copy.deepcopy(self.model).eval().requires_grad_(False)
        blends = self.config.blend and task.recipe.init and task.has_held_out_loss
        self.blend = Blend(self.average) if blends else None
        self.groups = task.parameter_groups()
        if unknown := self.config.phase_rates.keys() - self.groups.keys():
            phases = ", ".join(self.groups)
            raise UserError(f"train.phase_rates names {min(unknown)}; the phases are {phases}.")
        self.optimisers = {
            phase: build_optimisers(self.model, parameters, self.config)
            for phase, parameters in self.groups.items()
        }
        automatic = self.config.precision == "auto" and has_fast_bf16(accelerator.device)
        self.bf16 = automatic or self.config.precision == "bf16"
        parts = accelerator.num_processes * self.config.accumulation
        slots = np.array_split(np.arange(self.config.batch_size), parts)
        # This process's places in a batch, for each of the passes that the recipe asks for.
        self._parts = slots[accelerator.process_index :: accelerator.num_processes]
        self.room = Room(len(self._parts[0]))
        self.step = 0
        keep_freed_memory()

    def advance(self) -> dict[str, float]:
        """Take one step. The last phase gives `loss`; the others' are named after them."""
        rate, device = learning_rate(self.step, self.config), self.accelerator.device
        self.task.step = self.step
        phases = self.task.phases(self.step)
        record: dict[str, float] = {}
        for turn, phase in enumerate(phases):
            losses = self._backward(phase, turn)
            norm = nn.utils.clip_grad_norm_(self.groups[phase], self.config.clip).item()
            if not all(map(math.isfinite, [norm, *losses.values()])):
                raise UserError(
                    f"The loss or its gradient became NaN or infinite at step {self.step + 1}. "
                    "The last good checkpoint is kept. Try a lower train.learning_rate."
                )
            for optimiser in self.optimisers[phase]:
                for group in optimiser.param_groups:
                    group["lr"] = rate * self.config.phase_rates.get(phase, 1.0)
                with torch.autocast(device.type, torch.bfloat16, enabled=self.bf16):
                    optimiser.step()  # Only Muon's matrix products are affected.
            self.model.zero_grad()
            if turn < len(phases) - 1:
                losses[f"{phase}_loss"] = losses.pop("loss")
            record |= losses
        update_average(self.average, self.model, self.step, self.config.ema)
        self.step += 1
        return {"loss": record.pop("loss"), "lr": rate, **record}

    def passes(self, photos: int) -> list[np.ndarray]:
        """This process's places in a batch, in passes of at most so many photos."""
        split = (np.array_split(part, math.ceil(len(part) / photos)) for part in self._parts)
        return [slots for passes in split for slots in passes]

    def checkpoint(self) -> nn.Module:
        """The weights to validate and to export."""
        weights: nn.Module = self.blend(self.average) if self.blend else self.average
        return weights

    def total(self, values: Tensor) -> Tensor:
        """The sum over all processes."""
        summed: Tensor = self.accelerator.reduce(values.to(self.accelerator.device), "sum")
        return summed

    def state_dict(self) -> dict[str, Any]:
        return {
            "step": self.step,
            "model": self.model.state_dict(),
            "average": self.average.state_dict(),
            "blend": self.blend and self.blend.state_dict(),
            "optimisers": {k: [o.state_dict() for o in v] for k, v in self.optimisers.items()},
        }

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.step = state["step"]
        self.model.load_state_dict(state["model"])
        self.average.load_state_dict(state["average"])
        if self.blend:
            self.blend.load_state_dict(state["blend"])
        for phase, optimisers in self.optimisers.items():
            for optimiser, stored in zip(optimisers, state["optimisers"][phase], strict=True):
                optimiser.load_state_dict(stored)

    def _backward(self, phase: str, turn: int) -> dict[str, float]:
        """Leave the whole batch's gradient on the phase's parameters, and return its losses."""
        parameters = [p for p in self.groups[phase] if p.requires_grad]
        # No process waits for another in here, so each may take as many passes as it needs.
        sums = self.room.fit(partial(self._own_share, phase, turn, parameters))
        # DistributedDataParallel would expect every parameter in every phase.
        if self.accelerator.num_processes > 1:
            gradients = [p.grad for p in parameters if p.grad is not None]
            flat = self.total(torch.cat([g.flatten() for g in gradients]))
            for g, summed in zip(
                gradients, flat.split([g.numel() for g in gradients]), strict=True
            ):
                g.copy_(summed.view_as(g))
        return dict(zip(sums, self.total(torch.stack(list(sums.values()))).tolist(), strict=True))

    def _own_share(
        self, phase: str, turn: int, parameters: list[nn.Parameter], photos: int
    ) -> dict[str, Tensor]:
        """This process's share of the gradient and of the losses, `photos` at a time."""
        config, device, epoch = self.config, self.accelerator.device, self.task.epoch
        indices = epoch[batch_indices(self.step, config.batch_size, len(epoch), config.seed)]
        losses_of = guarded(
            f"kind of model {self.task.recipe.kind}", self.task.losses, check_losses
        )
        self.model.zero_grad()  # An attempt that ran out of memory may have left some.
        sums: dict[str, Any] = defaultdict(float)
        for slots in self.passes(photos):
            noise = Noise(((config.seed, self.step, turn, slot) for slot in slots), device)
            with torch.autocast(device.type, torch.bfloat16, enabled=self.bf16):
                losses = losses_of(indices[slots], noise, phase)
            share = len(slots) / config.batch_size
            (losses["loss"] * share).backward(inputs=parameters)
            for name, value in losses.items():
                sums[name] += share * value.detach().float()
        return sums
