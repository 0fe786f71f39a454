"""Long work goes through `Progress.map`, so that its caller can show, pause or cancel it."""

from collections.abc import Callable, Sequence
from typing import TypeVar

from tqdm import tqdm

T = TypeVar("T")
R = TypeVar("R")


class Progress:
    """Draws a bar on standard error for any stage that lasts."""

    photos = 32  # a batch

    def map(
        self, stage: str, work: Callable[[Sequence[T]], R], items: Sequence[T], size: int = 0
    ) -> list[R]:
        """`work` on each batch of `items` in turn. Without a `size`, the items are photos."""
        size = size or self.photos
        results = []
        with tqdm(desc=stage, total=len(items), delay=2, leave=False, mininterval=1) as bar:
            for start in range(0, len(items), size):
                batch = items[start : start + size]
                results.append(self.run(stage, start / len(items), lambda: work(batch)))  # noqa: B023
                bar.update(len(batch))
        return results

    def run(self, stage: str, done: float, work: Callable[[], R]) -> R:
        """Do one batch, when the share `done` of `stage` lies behind. Calls never nest."""
        return work()
