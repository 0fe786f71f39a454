"""The table of image masks: which codes the masked branch loses, in sampling and in training.

A mask gets (B, N) codes, the rate, and (B, N) uniform numbers, and returns (B, N) bool. If it has a
parameter named `salience`, it also gets the (B, N) weight that the network gives each code.
"""

from __future__ import annotations

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from typing import TYPE_CHECKING, Any

from captionlab.faults import is_tensor
from captionlab.lazy import torch
from captionlab.models.diffusion.method import scattered
from captionlab.tables import Entry, Table

if TYPE_CHECKING:
    from torch import Tensor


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


def _check_mask(hidden: Any, codes: Tensor, *others: Any) -> str | None:
    if is_tensor(hidden, codes.shape) and hidden.dtype == torch.bool:
        return None
    return f"a bool tensor of the shape {tuple(codes.shape)}"


MASKS = Table("image mask", ImageMask, _check_mask)
MASKS.add("scattered", scattered)
MASKS.add("salient", salient, random=False)
MASKS.add("region", region)
MASKS.seal()


def apply_mask(
    name: str, codes: Tensor, rate: float | Tensor, uniform: Tensor, salience: Callable[[], Tensor]
) -> Tensor:
    """Call an entry. `salience` is computed only for one that asks for it."""
    asked = {"salience": salience()} if asks_for(MASKS[name].function, "salience") else {}
    hidden: Tensor = MASKS.call(name, codes, rate, uniform, **asked)
    return hidden.to(codes.device)


@cache
def asks_for(function: Callable[..., Tensor], parameter: str) -> bool:
    """Whether an entry has this optional parameter."""
    return parameter in inspect.signature(function).parameters


def _lowest(scores: Tensor, rate: float | Tensor) -> Tensor:
    """The share `rate` of each row that has the lowest scores."""
    return scores.argsort(stable=True).argsort() + 0.5 < rate * scores.shape[-1]
