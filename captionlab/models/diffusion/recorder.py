"""Keeps what the player and the explanations need of each step."""

from dataclasses import dataclass

import torch
from torch import Tensor

from captionlab.models.diffusion.run import Run
from captionlab.models.drawing import chance_of
from captionlab.models.network import ALTERNATIVES, Frames


@dataclass(frozen=True, kw_only=True)
class DiffusionFrames(Frames):
    """`Frames`, with all that is needed to make each step's prediction again."""

    seen: Tensor  # (F, L): the tokens that the step's prediction was made from
    time: Tensor  # (F,)


class Recorder:
    """A frame holds the tokens after a step, and the prediction that the step acted on."""

    def __init__(self, run: Run) -> None:
        self._run, self._count = run, min(ALTERNATIVES, run.mask)
        self._steps: list[dict[str, Tensor]] = []

    def add(self, tokens: Tensor) -> None:
        """A token's confidence is the chance that it had when it was written."""
        run, last = self._run, self._steps[-1] if self._steps else self._start()
        chance, best = chance_of(tokens, run.guided), run.guided.topk(self._count)
        step = {
            "tokens": tokens,
            "confidence": last["confidence"].where(tokens == last["tokens"], chance),
            "alternatives": best.indices,
            "probabilities": best.values,
            "image_mask": run.image_mask.clone(),
            "seen": run.seen.clone(),
            "time": run.time,
        }
        self._steps.append(step)

    def frames(self, steps_taken: list[int]) -> list[DiffusionFrames]:
        """Each caption's start and its own steps. One that was given whole still gets one step."""
        steps = [self._start(), *(self._steps or [self._start()])]
        columns = {name: torch.stack([s[name] for s in steps], 1).cpu() for name in steps[0]}
        frames = []
        for row, taken in enumerate(steps_taken):
            # Copies, so that a trace which is kept does not hold the whole batch in memory.
            own = {name: x[row, : max(taken, 1) + 1].clone() for name, x in columns.items()}
            frames.append(DiffusionFrames(**own))
        return frames

    def _start(self) -> dict[str, Tensor]:
        """Frame 0, in which the tokens that a person gave count as sure."""
        run, start = self._run, self._run.start
        given = (start != run.mask) & (~run.free | bool(run.settings.start))
        no_ids = start.new_zeros(*start.shape, self._count)
        return {
            "tokens": start,
            "confidence": given.float(),
            "alternatives": no_ids,
            "probabilities": no_ids.float(),
            "image_mask": run.paint,
            "seen": start,
            "time": torch.ones_like(run.time),
        }
