"""The table of samplers.

A sampler is given a `Run`, and yields the (B, L) tokens after each of its steps. A parameter with a
default is an option of its own. One without gets the setting of that name, such as `steps`.
"""

from __future__ import annotations

import inspect
import math
from collections import Counter
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from pydantic import Field, create_model

from captionlab.data.text import PAD
from captionlab.errors import UserError
from captionlab.lazy import torch
from captionlab.models.diffusion.method import Schedule, algorithm_2
from captionlab.models.diffusion.orders import algorithm_2_in_order
from captionlab.models.diffusion.schedules import SCHEDULES
from captionlab.models.diffusion.vetoes import FALLBACKS, fill_with_vetoes, first_fresh
from captionlab.schema import Schema
from captionlab.tables import Entry, Table

if TYPE_CHECKING:
    from torch import Tensor

    from captionlab.models.diffusion.run import Run


def thesis(run: Run, steps: int, schedule: Schedule, order: str, mix: str) -> Iterator[Tensor]:
    """The thesis's Algorithm 2: start from noise, and follow the posterior back step by step."""
    if order == "random":
        return algorithm_2(run, steps, schedule, mix)
    return algorithm_2_in_order(run, steps, schedule, mix, order)


def surest(run: Run, steps: int, schedule: Schedule, ending: float = 0.9) -> Iterator[Tensor]:
    """Write the surest words first, an equal share in each pass.

    Words that are written in one pass cannot see each other, which is where most slips come from.
    So it keeps them apart, and settles where the caption ends before the last words must fit.
    """
    tokens, vetoes = run.start, run.settings.hold_repeats == "surest-only"
    noise = SCHEDULES[schedule.curve].function(torch.arange(steps + 1).double() / steps).tolist()
    for left in range(steps, 0, -1):
        if not (tokens == run.mask).any():
            return
        words, chances = run.candidates(tokens, FALLBACKS)
        word, chance = words[..., 0], chances[..., 0]
        tokens = settle_end(tokens, word, chance >= ending, run.mask)
        if left == 1:
            yield (
                fill_with_vetoes(words, chances, tokens, run)
                if vetoes
                else word.where(tokens == run.mask, tokens)
            )
            return
        if vetoes:
            word, chance = first_fresh(words, chances, tokens, run)
        # A position is as sure as its likeliest word, whichever was drawn. Otherwise ordinary
        # words would win twice, in the draw and in the order, and captions would sound alike.
        chance = chances[..., 1].where(word == words[..., 0], chance)
        tokens = write_surest(tokens, word, chance, 1 - noise[left - 1] / noise[left], run.mask)
        yield tokens


def settle_end(tokens: Tensor, word: Tensor, sure: Tensor, mask: int) -> Tensor:
    """Pad the caption from its end backwards, for as long as the drawn `word` is `sure` padding."""
    is_end = (tokens == PAD) | ((tokens == mask) & (word == PAD) & sure)
    return tokens.masked_fill((~is_end).long().flip(-1).cumsum(-1).flip(-1) == 0, PAD)


def write_surest(
    tokens: Tensor, word: Tensor, chance: Tensor, share: float | Tensor, mask: int
) -> Tensor:
    """Write this `share` of the drawn words, the surest first. Padding waits for all of them."""
    waiting = (tokens == mask) & (word != PAD)
    count = (share * waiting.sum(-1, keepdim=True) - 1e-4).ceil().clamp(min=1)
    only_padding = (tokens == mask) & ~waiting.any(-1, keepdim=True)
    return word.where(_apart(word, chance.where(waiting, -1), count) | only_padding, tokens)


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
    blocks = torch.arange(run.length, device=tokens.device) // block_length
    masks = Counter(blocks[tokens[0] == run.mask].tolist())  # Every row starts alike.
    if steps < len(masks):
        raise UserError(
            f"The sampler block needs a step for each of its {len(masks)} blocks, and has {steps}. "
            "Raise steps or block_length."
        )
    # The steps are dealt to the blocks in turn, until each has one for each of its masks.
    turns = [index for turn in range(block_length) for index in masks if turn < masks[index]]
    for index, share in Counter(turns[:steps]).items():
        for left in range(share, 0, -1):
            masked = (tokens == run.mask) & (blocks == index)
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


def _apart(words: Tensor, chances: Tensor, count: Tensor) -> Tensor:
    """(B, L) bool: up to `count` of the surest positions, none neighbours or with the same word.

    A position whose chance is negative is never chosen.
    """
    positions = words.new_tensor(range(words.shape[1]))
    chosen = words.new_zeros(words.shape).bool()
    # An exported graph cannot look at `count`, so it takes as many turns as could be needed.
    turns = (len(positions) + 1) // 2 if torch.compiler.is_compiling() else int(count.max())
    for taken in range(turns):
        chance, best = chances.max(-1, keepdim=True)
        chosen |= (positions == best) & (chance >= 0) & (count > taken)
        clashes = ((positions - best).abs() <= 1) | (words == words.gather(-1, best))
        chances = chances.masked_fill(clashes, -1)
    return chosen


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
