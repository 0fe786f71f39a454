"""The table of unmasking orders.

The schedule decides how many positions unmask in a step, and an order decides which. It gets the
(B, L, V) guided probabilities, and returns a (B, L) urgency: the highest goes first. None leaves
it to chance.
"""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING

from captionlab.tables import Entry, Table

if TYPE_CHECKING:
    from torch import Tensor


@dataclass(frozen=True)
class Order(Entry):
    """`remask` is ReMDM's η: the chance, in each step, that a written word is masked again."""

    remask: float = 0.0


def by_chance(probabilities: Tensor) -> None:
    """Any masked position may be next, as in the thesis."""


def by_confidence(probabilities: Tensor) -> Tensor:
    """The position whose likeliest word is likeliest goes first."""
    return probabilities.amax(-1)


def left_to_right(probabilities: Tensor) -> Tensor:
    """The first masked position goes first."""
    return -probabilities.new_ones(probabilities.shape[:2]).cumsum(-1)


ORDERS = Table("unmasking order", Order)
ORDERS.add("random", by_chance)
ORDERS.add("confidence", by_confidence)
ORDERS.add("left-to-right", left_to_right)
ORDERS.add(
    "remask", by_chance, help="By chance, and unsure words are masked again (ReMDM).", remask=0.03
)
ORDERS.seal()
