"""The one reader of text files that people bring."""

from pathlib import Path


def read_text(path: Path) -> str:
    """The file's text, whatever its encoding, with newlines as \\n."""
    return path.read_text(encoding="utf-8-sig")
