"""The one reader of text files that people bring."""

import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from chardet import detect

from captionlab.errors import UserError, reason, too_large

MAX_BYTES = 500_000_000  # Karpathy's COCO file is 144 MB
# Any other must be named. Given a second Western code page, chardet reads "it’s" as "itís".
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32", "cp1252"),
    *("cp1251", "cp1253", "cp1255", "cp1256", "cp874", "gb18030", "big5", "cp932", "cp949"),
)
_LINE_END = re.compile(r"\r*\n|\r")
_FILLED = re.compile(r"[^\s\ufeff]")


def read_text(path: Path, max_bytes: int = MAX_BYTES, encoding: str = "") -> str:
    """The file's text, without a byte-order mark, and with newlines as \\n."""
    return read_and_guess(path, max_bytes, encoding)[0]


def read_and_guess(path: Path, max_bytes: int = MAX_BYTES, encoding: str = "") -> tuple[str, str]:
    """`read_text`, and the encoding that was guessed if the file is not Unicode."""
    data = _read_bytes(path, max_bytes)
    guess = detect(data, include_encodings=ENCODINGS, max_bytes=max_bytes, compat_names=False)
    taken = encoding or guess["encoding"] or "utf-8"
    stray = None
    try:
        text = data.decode(taken)
    except UnicodeDecodeError as error:
        text, stray = data.decode(taken, "replace"), error
    except (LookupError, UnicodeError):
        raise UserError(
            f"There is no text encoding named {encoding!r:.40}. Give one such as utf-8 or cp1252."
        ) from None
    text = text.lstrip("\ufeff").rstrip("\0\x1a")  # DOS ends a file with Ctrl-Z.
    if "\0" in text or text.startswith(("PK\x03\x04", "%PDF-", "{\\rtf")):
        raise UserError(
            f"{path} is not plain text in {taken}: an Excel workbook, say, or text with NUL "
            "characters. Save it as text or CSV in UTF-8, or name its --encoding."
        )
    if stray:
        lines = _LINE_END.split(stray.object[: stray.start].decode(taken, "replace"))
        fault = "is cut off, or has" if stray.end == len(stray.object) else "has"
        raise UserError(
            f"{path}, line {len(lines)}, {fault} a character that is not {taken}, after "
            f"{lines[-1][-40:]!r}. Type it again and save the file, or name another --encoding."
        )
    is_sure = encoding or taken.startswith("utf") or text.isascii()
    return _LINE_END.sub("\n", text), "" if is_sure else taken


def json_values(text: str, path: Path) -> list[Any]:
    """The values that follow one another, as in JSON lines. A string may hold a raw line break."""

    def refuse_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):  # JSON would keep the last without a word.
            repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise UserError(f"{path} lists {repeated!r:.120} more than once.")
        return found

    decoder = json.JSONDecoder(strict=False, object_pairs_hook=refuse_repeats)
    values, end = [], 0
    try:
        while start := _FILLED.search(text, end):
            value, end = decoder.raw_decode(text, start.start())
            values.append(value)
    except json.JSONDecodeError as error:
        where = f"line {error.lineno}, column {error.colno}"
        raise UserError(f"{path} is not valid JSON at {where}: {error.msg}.") from None
    except (RecursionError, ValueError):
        raise UserError(f"{path} holds JSON too deep, or a number too long, to read.") from None
    return values


def _read_bytes(path: Path, max_bytes: int) -> bytes:
    try:
        size = path.stat().st_size  # A pipe's is 0.
        with path.open("rb") as file:
            data = file.read(size or max_bytes + 1) if size <= max_bytes else b""
    except FileNotFoundError:
        raise UserError(f"{path} does not exist.") from None
    except OSError as error:
        raise UserError(f"{path} cannot be read: {reason(error)}.") from None
    if (size := max(size, len(data))) > max_bytes:
        raise UserError(f"{path} {too_large(size, max_bytes)}")
    return data
