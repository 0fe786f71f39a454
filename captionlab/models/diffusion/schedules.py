"""The table of noise schedules.

A schedule gets a tensor of times from 0 to 1, and returns the share of the final noise that a
caption has by then. It should rise steadily from 0 to 1.
"""

from __future__ import annotations

import math
from typing import TYPE_CHECKING, Annotated, Any

from pydantic import AfterValidator

from captionlab.faults import is_tensor
from captionlab.tables import Entry, Table

if TYPE_CHECKING:
    from torch import Tensor


def linear(t: Tensor) -> Tensor:
    """noise = t: as many words unmask in each step, as in the thesis."""
    return t


def cosine(t: Tensor) -> Tensor:
    """noise = sin(πt / 2): few words unmask at first, and many at the end (MaskGIT)."""
    return (t * math.pi / 2).sin()


def _check_curve(noise: Any, times: Tensor) -> str | None:
    """For `times` that run from 0 to 1."""
    ends = is_tensor(noise, times.shape) and abs(noise[0]) < 1e-6 and abs(noise[-1] - 1) < 1e-6
    if ends and (noise.diff() > 0).all():
        return None
    return "a tensor that rises steadily from 0 to 1, as the times do"


SCHEDULES = Table("noise schedule", Entry, _check_curve)
SCHEDULES.add("linear", linear)
SCHEDULES.add("cosine", cosine)
SCHEDULES.seal()
ScheduleName = Annotated[str, AfterValidator(SCHEDULES.checked)]
