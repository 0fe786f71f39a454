"""Stops a model that is too large while it is being built, before its memory is taken.

A trial on torch's meta device would give the same count, at a price. There, a layer's random
initialisation imports sympy, and most arithmetic imports torch's compiler, which together add half
to the time that `captionlab caption` takes. And a trial of a billion layers would never end.
"""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path
from typing import Any

import psutil
import torch
from torch.overrides import TorchFunctionMode

from captionlab.data.store import CONFIG, WEIGHTS
from captionlab.errors import UserError

FACTORIES = (torch.empty, torch.zeros, torch.ones, torch.full, torch.randn)
LEAST_COST = 2000  # numbers that any tensor counts as, so that a million tiny layers end too
UNSTORED = 20_000_000  # numbers allowed for the parts that only training needs
TRAINING_BYTES = 20  # for each weight: itself, its average, its gradient and two moments


def fitting_weights(folder: Path) -> AbstractContextManager[None]:
    """For building the model of a checkpoint, whose config may ask for more than it stores."""
    path = folder / WEIGHTS
    stored = path.stat().st_size if path.is_file() else 0
    fault = f"{path} does not fit the model that its {CONFIG} describes."
    return _at_most(stored + UNSTORED, fault)


def fitting_memory() -> AbstractContextManager[None]:
    """For building a model to train."""
    memory = psutil.virtual_memory().total
    fault = (
        f"The recipe's model is too large to train in {memory / 1e9:.0f} GB of memory. "
        "Lower the sizes in its [model] table."
    )
    return _at_most(memory // TRAINING_BYTES, fault)


@contextmanager
def _at_most(numbers: int, fault: str) -> Iterator[None]:
    try:
        with _Counter(numbers, fault):
            yield
    except RuntimeError as error:  # The process may have a lower limit than the machine.
        if "allocate" not in str(error):
            raise
        raise UserError(fault) from error


class _Counter(TorchFunctionMode):
    """Sees each call into torch from this thread, and counts the numbers of new tensors."""

    def __init__(self, numbers: int, fault: str) -> None:
        super().__init__()
        self.left, self.fault = numbers, fault

    def __torch_function__(
        self,
        func: Callable[..., Any],
        types: Any,
        args: Sequence[Any] = (),
        kwargs: Mapping[str, Any] | None = None,
    ) -> Any:
        if func in FACTORIES and args:
            shape = args[0] if isinstance(args[0], Sequence) else args
            self.left -= max(math.prod(shape), LEAST_COST)
            if self.left < 0:
                raise UserError(self.fault)
        return func(*args, **kwargs or {})
