"""Finds how many photos fit in the device's memory at once, so that a step takes enough passes."""

from collections.abc import Callable
from typing import TypeVar

from accelerate.utils.memory import find_executable_batch_size, should_reduce_batch_size

from captionlab.errors import UserError

T = TypeVar("T")


class Room:
    """`photos` is the most that a pass may hold. It shrinks whenever memory runs out."""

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
