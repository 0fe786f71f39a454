"""The table of image masks: which codes the masked branch loses, in sampling and in training.

A mask gets (B, N) codes, the rate, and (B, N) uniform numbers, and returns (B, N) bool. If it has a
parameter named `salience`, it also gets the (B, N) weight that the network gives each code.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING

from captionlab.errors import UserError
from captionlab.models.guidance import RULES, branch_mask_rate
from captionlab.tables import Entry, Table

if TYPE_CHECKING:
    from torch import Tensor

    from captionlab.models.settings import Settings


def scattered(codes: Tensor, rate: float | Tensor, uniform: Tensor) -> Tensor:
    """Each code is masked by chance, as in the thesis."""
    return uniform < rate


def salient(codes: Tensor, rate: float | Tensor, uniform: Tensor, salience: Tensor) -> Tensor:
    """The codes that the model draws on most are masked first."""
    return _lowest(-salience, rate)


def region(codes: Tensor, rate: float | Tensor, uniform: Tensor) -> Tensor:
    """One round region is masked, about a random place."""
    grid = round(codes.shape[1] ** 0.5)
    places = (uniform.new_tensor(range(grid)) + 0.5) / grid
    across, down = places.repeat(grid), places.repeat_interleave(grid)
    return _lowest((across - uniform[:, :1]) ** 2 + (down - uniform[:, -1:]) ** 2, rate)


@dataclass(frozen=True)
class ImageMask(Entry):
    random: bool = True  # False if it ignores the uniform numbers, and so need be made only once


MASKS = Table("image mask", ImageMask)
MASKS.add("scattered", scattered)
MASKS.add("salient", salient, random=False)
MASKS.add("region", region)
MASKS.seal()


def apply_mask(
    name: str, codes: Tensor, rate: float | Tensor, uniform: Tensor, salience: Callable[[], Tensor]
) -> Tensor:
    """Call an entry. `salience` is computed only for one that asks for it."""
    function = MASKS[name].function
    asked = {"salience": salience()} if _takes_salience(function) else {}
    hidden: Tensor = function(codes, rate, uniform, **asked)
    if getattr(hidden, "shape", None) != codes.shape or str(hidden.dtype) != "torch.bool":
        raise UserError(
            f"The image mask {name} should return a bool tensor of the shape {tuple(codes.shape)}."
        )
    return hidden


def image_mask(settings: Settings) -> Callable[[Tensor, Tensor, Callable[[], Tensor]], Tensor]:
    """The masked branch's mask, as a function of the codes, uniform numbers and the salience."""
    # A rule that masks nothing or everything has no use for a choice of codes.
    name = settings.mask if RULES[settings.guidance].mask_rate is None else "scattered"
    rate = branch_mask_rate(settings)
    return lambda codes, uniform, salience: apply_mask(name, codes, rate, uniform, salience)


def mask_varies(settings: Settings) -> bool:
    """Whether `image_mask` can differ from step to step."""
    fixed = RULES[settings.guidance].mask_rate
    return MASKS[settings.mask].random if fixed is None else 0 < fixed < 1


@cache
def _takes_salience(function: Callable[..., Tensor]) -> bool:
    return "salience" in inspect.signature(function).parameters


def _lowest(scores: Tensor, rate: float | Tensor) -> Tensor:
    """The share `rate` of each row that has the lowest scores."""
    return scores.argsort(stable=True).argsort() + 0.5 < rate * scores.shape[-1]
