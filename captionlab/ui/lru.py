"""A small bounded store for what many request threads share."""

import math
import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from cachetools import TTLCache

T = TypeVar("T")


class Lru(Generic[T]):
    """Keeps the `size` most recently used values, each for at most `seconds` after its last use."""

    def __init__(self, size: int, seconds: float = math.inf) -> None:
        self._items: TTLCache[Hashable, T] = TTLCache(size, seconds)
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            if (value := self._items.get(key)) is not None:
                self._items[key] = value  # cachetools counts the seconds from the last write.
            return value

    def put(self, key: Hashable, value: T) -> T:
        with self._lock:
            self._items[key] = value
        return value

    def get_or_make(self, key: Hashable, make: Callable[[], T]) -> T:
        found = self.get(key)
        return self.put(key, make()) if found is None else found

    def drop(self, key: Hashable) -> None:
        with self._lock:
            self._items.pop(key, None)
