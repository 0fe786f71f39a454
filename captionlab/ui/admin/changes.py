"""Sends a polling page only what it does not show yet, so that menus stay open and text stays."""

import json
import zlib
from collections.abc import Mapping
from typing import Any

import plotly.graph_objects as go


class Changes:
    """The page keeps `seen`, a checksum of each thing that it shows, and sends it as it polls."""

    def __init__(self, seen: str | None) -> None:
        self._sums: dict[str, int] = json.loads(seen or "{}")

    def differs(self, name: str, value: object) -> bool:
        """Whether the page has seen another value under this name. It has seen this one after."""
        before, self._sums[name] = self._sums.get(name), zlib.crc32(ascii(value).encode())
        return before != self._sums[name]

    def of(self, updates: Mapping[Any, Any]) -> dict[Any, Any]:
        """Those of `updates`, by component, that change something. A figure always counts."""
        return {
            part: update
            for part, update in updates.items()
            if isinstance(update, go.Figure) or self.differs(str(part._id), update)
        }

    def seen(self) -> str:
        return json.dumps(self._sums)
