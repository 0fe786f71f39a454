"""A small bounded store for what many request threads share."""

import threading
import time
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")


class Lru(Generic[T]):
    """Keeps the `size` most recently used values, each for at most `seconds` after its last use."""

    def __init__(self, size: int, seconds: float = float("inf")) -> None:
        self._size = size
        self._seconds = seconds
        self._items: OrderedDict[Hashable, tuple[float, T]] = OrderedDict()
        self._lock = threading.Lock()

    def __len__(self) -> int:
        return len(self._items)

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            self._trim()
            if key not in self._items:
                return None
            value = self._items.pop(key)[1]
            self._items[key] = (time.monotonic(), value)
            return value

    def put(self, key: Hashable, value: T) -> T:
        with self._lock:
            self._items.pop(key, None)
            self._items[key] = (time.monotonic(), value)
            self._trim()
        return value

    def get_or_make(self, key: Hashable, make: Callable[[], T]) -> T:
        found = self.get(key)
        return self.put(key, make()) if found is None else found

    def drop(self, key: Hashable) -> None:
        with self._lock:
            self._items.pop(key, None)

    def _trim(self) -> None:
        oldest_kept = time.monotonic() - self._seconds
        while self._items and (
            len(self._items) > self._size or next(iter(self._items.values()))[0] < oldest_kept
        ):
            self._items.popitem(last=False)
