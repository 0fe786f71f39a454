"""The player's and the explorer's JavaScript, each joined into one module with its CSS."""

import json
import re
from pathlib import Path

STATIC = Path(__file__).with_name("static")

_IMPORT = re.compile(r'^import (?:\{[^}]*\}|(\w+)) from "([^"]+)".*;\n', re.MULTILINE)


def bundle(entry: str) -> str:
    """`entry` after all that it imports. Top-level names share one scope, so they must differ."""
    parts: dict[Path, str] = {}

    def include(path: Path) -> None:
        source = path.read_text(encoding="utf-8")
        for name, target in _IMPORT.findall(source):
            imported = (path.parent / target).resolve()
            if imported.suffix == ".css":
                parts[imported] = f"const {name} = {json.dumps(imported.read_text('utf-8'))};\n"
            elif imported not in parts:
                include(imported)
        parts[path] = _IMPORT.sub("", source)

    include((STATIC / entry).resolve())
    return "\n".join(parts.values())
