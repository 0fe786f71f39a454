"""The table of samplers.

A sampler is given a `Run`, and yields the (B, L) tokens after each of its steps. A parameter with a
default is an option of its own. One without gets the setting of that name, such as `steps`.
Settings are checked against this table before torch is imported, so it uses tensor methods alone.
"""

from __future__ import annotations

import inspect
import math
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic import Field, create_model

from captionlab.errors import UserError
from captionlab.models.diffusion.surest import surest
from captionlab.schema import Schema
from captionlab.tables import Entry, Table

if TYPE_CHECKING:
    from torch import Tensor

    from captionlab.models.diffusion.run import Run
    from captionlab.models.diffusion.schedule import Schedule


def thesis(run: Run, steps: int, schedule: Schedule, order: str, mix: str) -> Iterator[Tensor]:
    """The thesis's Algorithm 2: start from noise, and follow the posterior back step by step."""
    from captionlab.models.diffusion.thesis import algorithm_2

    return algorithm_2(run, steps, schedule, order, mix)


def threshold(run: Run, confidence: float = 0.9) -> Iterator[Tensor]:
    """Write every word that the model is this sure of, and always at least one (Fast-dLLM)."""
    tokens = run.start
    while (masked := tokens == run.mask).any():
        word, chance = run.propose(tokens)
        sure = (chance >= confidence) | _highest(chance, masked, 1)
        tokens = word.where(masked & sure, tokens)
        yield tokens


def block(run: Run, steps: int, block_length: int = 4) -> Iterator[Tensor]:
    """Fill one block after another from the left, each with its surest words first (LLaDA)."""
    tokens = run.start
    blocks = tokens.new_tensor(range(tokens.shape[1])) // block_length
    open_blocks = blocks[tokens[0] == run.mask].unique()  # Every row starts alike.
    for index in open_blocks:
        for left in range(max(steps // len(open_blocks), 1), 0, -1):
            masked = (tokens == run.mask) & (blocks == index)
            if not masked.any():
                break
            word, chance = run.propose(tokens)
            count = (masked.sum(-1, keepdim=True) / left).ceil()
            tokens = word.where(_highest(chance, masked, count), tokens)
            yield tokens


def maskgit(run: Run, steps: int, choice_noise: float = 4.5) -> Iterator[Tensor]:
    """Keep the surest of the drawn words, few at first and many at the end (MaskGIT)."""
    tokens = run.start
    total = (tokens == run.mask).sum(-1, keepdim=True)
    for step in range(1, steps + 1):
        masked = tokens == run.mask
        if not masked.any():
            return
        word, chance = run.propose(tokens)
        gumbel = -(-run.uniform(tokens.shape[1]).clamp(min=1e-9).log()).log()
        score = chance.log() + choice_noise * (1 - step / steps) * gumbel
        staying = (total * math.cos(math.pi / 2 * step / steps)).floor()
        count = (masked.sum(-1, keepdim=True) - staying).clamp(min=1)
        tokens = word.where(_highest(score, masked, count), tokens)
        yield tokens


def _highest(scores: Tensor, among: Tensor, count: Tensor | int) -> Tensor:
    """(B, L) bool: each row's `count` highest scores, of the positions in `among`."""
    ranks = (-scores).where(among, math.inf).argsort(stable=True).argsort()
    return among & (ranks < count)


@dataclass(frozen=True)
class Sampler(Entry):
    """A caption's run ends with its last change, unless the sampler `revises`."""

    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # of its options
    revises: bool = False  # it goes on with captions that have no mask left, so all steps count
    random: bool = True  # False if it draws nothing but words, so that temperature 0 needs no seed

    def __post_init__(self) -> None:
        if unknown := self.ranges.keys() - self.options.model_fields.keys():
            raise UserError(f"The sampler has a range for {min(unknown)}, but no such option.")

    @cached_property
    def settings(self) -> tuple[str, ...]:
        """The names of the settings that it asks for."""
        return tuple(p.name for p in self._parameters if p.default is p.empty)

    @cached_property
    def reads(self) -> tuple[str, ...]:
        """The names of those settings and of its options."""
        return (*self.settings, *self.options.model_fields)

    @cached_property
    def options(self) -> type[Schema]:
        """Its own options. Each has the type of its default."""
        fields: dict[str, Any] = {}
        for option in (p for p in self._parameters if p.default is not p.empty):
            kind = float if option.annotation in (float, "float") else type(option.default)
            if kind not in (bool, int, float, str):
                raise UserError(
                    f"The default of a sampler's option {option.name} should be a number, "
                    f"a bool or a string, not {option.default!r:.40}."
                )
            if hasattr(Schema, option.name) or option.name.startswith("_"):
                raise UserError(f"A sampler's option cannot be called {option.name}. Rename it.")
            low, high = self.ranges.get(option.name, (None, None))
            fields[option.name] = kind, Field(option.default, ge=low, le=high)
        return create_model("Options", __base__=Schema, **fields)

    def check_parameters(self, name: str, settings: Collection[str]) -> None:
        """Refuse a sampler whose parameters do not fit the names of the `settings`."""
        if taken := [key for key in self.options.model_fields if key in settings]:
            raise UserError(
                f"The sampler {name} has an option {taken[0]}, which is a setting already. "
                "Drop its default to be given that setting, or rename it."
            )
        if unknown := [key for key in self.settings if key not in settings]:
            raise UserError(
                f"The sampler {name} asks for {unknown[0]}, which is no setting. "
                "Give it a default to make it an option."
            )

    @property
    def _parameters(self) -> list[inspect.Parameter]:
        after_run = list(inspect.signature(self.function).parameters.values())[1:]
        return [p for p in after_run if p.kind not in (p.VAR_POSITIONAL, p.VAR_KEYWORD)]


SAMPLERS = Table("sampler", Sampler)
SAMPLERS.add("thesis", thesis, revises=True)
SAMPLERS.add("surest", surest, random=False)
SAMPLERS.add("threshold", threshold, ranges={"confidence": (0, 1)}, random=False)
SAMPLERS.add("block", block, ranges={"block_length": (1, 256)}, random=False)
SAMPLERS.add("maskgit", maskgit, ranges={"choice_noise": (0, 20)})
SAMPLERS.seal()


def declared_options() -> dict[str, str]:
    """Each option's name, with the newest sampler that declares it."""
    return {option: name for name in SAMPLERS for option in SAMPLERS[name].options.model_fields}
