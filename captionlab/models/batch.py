"""What a network learns from in one step."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from torch import Tensor

Extras = Mapping[str, Tensor]  # what a subject's `Targets` added, with a row a photo


@dataclass(frozen=True)
class Batch:
    """B photos with C captions each. A photo's captions share the work of reading its codes."""

    codes: Tensor  # (B, N)
    hidden: Tensor  # (B, N) bool: Algorithm 1's masked condition, and the paint
    tokens: Tensor  # (B, C, L)
    style: Tensor  # (B, C): an index into `NetworkConfig.styles`
    word_shares: Tensor  # (B, V): the share of the photo's references that use each token
    paint: Tensor | None = None  # (B, N) bool: those of `hidden` that stand for a person's paint
    seen: Tensor | None = None  # (B, n): the only positions that need be read; else all are
    choices: Tensor | None = None  # (B, `Network.choices`, L): more targets of each photo
    extras: Extras = field(default_factory=dict)
