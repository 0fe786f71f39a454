"""The one reader of text files that people bring, and the one guard for CSV cells going out."""

import codecs
import json
import re
from collections import Counter
from pathlib import Path
from typing import Any

from captionlab.errors import UserError, reason, too_large

MAX_BYTES = 500_000_000  # Karpathy's COCO file is 144 MB
_WESTERN = ("cp1252", "mac-roman", "cp850")  # Windows, old Mac Excel, and "CSV (MS-DOS)"
_USUAL = re.compile(
    r"[àáâãäåæçèéêëìíîïñòóôõöøùúûüœß£€°«»¿¡\xa0]|\b[ÀÁÄÅÇÈÉÑÓÖØÚÜ](?=[a-z])"
    r"|(?<=[a-z])’|(?<!\w)[‘“„]|[”…](?!\w)|(?<![a-z])[–—]"
)
ENCODINGS = (  # Any other must be named.
    *("utf-8", "utf-16", "utf-16-le", "utf-16-be", "utf-32", *_WESTERN, "cp1251", "cp1253"),
    *("cp1255", "cp1256", "cp874", "gb18030", "big5", "cp932", "cp949"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel or Word file",
    b"%PDF-": "a PDF",
    b"{\\rtf": "rich text",
    b"\x1f\x8b": "compressed with gzip",
}
_NOT_UTF8 = re.compile("^.*[\udc80-\udcff].*$", re.MULTILINE)
_BLANK = re.compile(r"[\s\ufeff]*")


def read_text(path: Path, max_bytes: int = MAX_BYTES, encoding: str = "") -> str:
    """The file's text, whatever its encoding, without a byte-order mark, with newlines as \\n."""
    try:
        if (size := path.stat().st_size) > max_bytes:
            raise UserError(f"{path} {too_large(size, max_bytes)}")
        with path.open("rb") as file:
            # A pipe has no size to check beforehand.
            data = file.read() if size else file.read(max_bytes + 1)
    except FileNotFoundError:
        raise UserError(f"{path} does not exist.") from None
    except OSError as error:
        raise UserError(f"{path} cannot be read: {reason(error)}.") from None
    if len(data) > max_bytes:
        raise UserError(f"{path} is over the limit of {max_bytes / 1e6:g} MB.")
    for magic, kind in _NOT_TEXT.items():
        if data.startswith(magic):
            raise UserError(f"{path} is {kind}. Save it as plain text or CSV.")
    try:
        text = data.decode(encoding) if encoding else _decode(data)
    except LookupError:
        raise UserError(f"There is no text encoding named {encoding!r:.40}.") from None
    except UnicodeError:
        raise UserError(
            f"{path} is cut off, or is not in {encoding or 'an encoding that can be recognised'}. "
            "Save it as UTF-8, or name its encoding with --encoding."
        ) from None
    text = text.lstrip("\ufeff").rstrip("\0\x1a")  # DOS tools end a file with Ctrl-Z.
    if "\0" in text:
        raise UserError(f"{path} is not a text file.")
    text = re.sub(r"\r+\n|\r", "\n", text) if "\r" in text else text
    fenced = re.fullmatch(r"```\w*(\n.*\n)```\s*", text, re.DOTALL)  # as pasted from a chat
    return fenced[1] if fenced else text


def read_json(path: Path) -> Any:
    """The value in a JSON file."""
    return parse_json(read_text(path), path)


def parse_json(text: str, path: Path, line: int = 1) -> Any:
    """Parse text that starts at `line` of `path`, and holds one value."""
    values = json_values(text, path, line)
    if len(values) != 1:
        raise UserError(f"{path} is not valid JSON: it holds {len(values):,} values, not one.")
    return values[0][1]


def json_values(text: str, path: Path, line: int = 1) -> list[tuple[int, Any]]:
    """The values that follow one another in `text`, as in JSON lines, each with its first line.

    A raw line break in a string is let through.
    """

    def refuse_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):  # JSON would keep the last without a word.
            repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise UserError(f"{path} lists {repeated!r:.120} more than once.")
        return found

    decoder = json.JSONDecoder(strict=False, object_pairs_hook=refuse_repeats)
    values, counted, end, now = [], 0, 0, line
    try:
        while (blank := _BLANK.match(text, end)) and blank.end() < len(text):
            now, counted = now + text.count("\n", counted, blank.end()), blank.end()
            value, end = decoder.raw_decode(text, counted)
            values.append((now, value))
    except json.JSONDecodeError as error:
        where = f"line {line + error.lineno - 1}, column {error.colno}"
        raise UserError(f"{path} is not valid JSON at {where}: {error.msg}.") from None
    except UserError:
        raise
    except (RecursionError, ValueError):
        raise UserError(f"{path} holds JSON too deep, or a number too long, to read.") from None
    return values


def csv_cell(value: object) -> object:
    """`value`, with an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(value, str) and re.match(r"[\t\r\n]|\s*[=+\-@＝＋－＠]", value):
        return f"'{value}"
    return value


def _decode(data: bytes) -> str:
    if b"\0" in data[:2000] or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return data.decode(_detect(data))
    # Only lines that are not UTF-8 go to the detector. English around them would hide their
    # accents from it, and a Windows program may have added them to a UTF-8 file.
    text = data.decode("utf-8", "surrogateescape")
    if text.isascii() or not (lines := _NOT_UTF8.findall(text)):
        return text
    encoding = _detect(_raw("\n".join(lines)))
    return _NOT_UTF8.sub(lambda line: _raw(line[0]).decode(encoding), text)


def _detect(data: bytes) -> str:
    from chardet import detect

    guess = detect(data, include_encodings=ENCODINGS, compat_names=False)
    if b"\0" in data or guess["confidence"] > 0.1 and guess["encoding"] not in _WESTERN:
        return guess["encoding"] or "utf-8"
    # On a lone ’ or é, detectors confuse the Western code pages: "it’s" becomes "itís".
    return max(_WESTERN, key=lambda name: len(_USUAL.findall(data.decode(name, "replace"))))


def _raw(text: str) -> bytes:
    return text.encode("utf-8", "surrogateescape")
