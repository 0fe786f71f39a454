"""The one reader of text files that people bring, and the one guard for CSV cells going out."""

import codecs
import json
import re
from pathlib import Path
from typing import Any

from captionlab.errors import UserError, reason

MAX_BYTES = 500_000_000  # Karpathy's COCO file is 144 MB

# UTF-32's little-endian mark starts with UTF-16's, so it is tried first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NOT_TEXT = {
    b"PK\x03\x04": "a zip archive or an Excel workbook",
    b"\xd0\xcf\x11\xe0": "an Excel or Word file",
    b"%PDF-": "a PDF",
    b"{\\rtf": "rich text",
    b"\x1f\x8b": "compressed with gzip",
}
# What Windows, old Mac Excel and "CSV (MS-DOS)" write in Western locales. The first wins a tie.
_WESTERN = ("cp1252", "mac_roman", "cp850")
_USUAL = re.compile(
    r"[àáâãäåæçèéêëìíîïñòóôõöøùúûüœß£€°«»¿¡\xa0]|\b[ÀÁÄÅÇÈÉÑÓÖØÚÜ](?=[a-z])"
    r"|(?<=[a-z])’|(?<!\w)[‘“„]|[”…](?!\w)|(?<![a-z])[–—]"
)
_SAMPLE = 200_000


def read_text(path: Path, max_bytes: int = MAX_BYTES) -> str:
    """The file's text, whatever its encoding, without a byte-order mark, with newlines as \\n."""
    try:
        if (size := path.stat().st_size) > max_bytes:
            raise UserError(f"{path} is {size / 1e6:,.1f} MB; the limit is {max_bytes / 1e6:g} MB.")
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
        text = _decode(data)
    except UnicodeDecodeError:
        raise UserError(f"{path} is cut off or in an unknown encoding. Save it as UTF-8.") from None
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
    """Parse text that starts at `line` of `path`. A raw line break in a string is let through."""
    try:
        return json.loads(text, strict=False)
    except json.JSONDecodeError as error:
        where = f"line {line + error.lineno - 1}, column {error.colno}"
        raise UserError(f"{path} is not valid JSON at {where}: {error.msg}.") from None
    except (RecursionError, ValueError):
        raise UserError(f"{path} holds JSON too deep, or a number too long, to read.") from None


def csv_cell(value: object) -> object:
    """`value`, with an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(value, str) and re.match(r"[\t\r\n]|\s*[=+\-@＝＋－＠]", value):
        return f"'{value}"
    return value


def _decode(data: bytes) -> str:
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return data.decode(encoding)
    even, odd = data[:2000:2].count(0), data[1:2000:2].count(0)
    if abs(even - odd) > len(data[:2000]) / 8:  # ASCII in UTF-16 has a zero in every other byte.
        return data.decode("utf-16-be" if even > odd else "utf-16-le")
    try:
        return data.decode("utf-8")
    except UnicodeDecodeError:
        return _decode_legacy(data)


def _decode_legacy(data: bytes) -> str:
    text = data.decode("utf-8", "surrogateescape")
    stray = re.compile("[\udc80-\udcff]+")
    valid = stray.sub("", text)
    if len(valid.encode()) - len(valid) >= len(text) - len(valid):
        # Mostly UTF-8, with a few lines pasted in from a Windows program.
        return stray.sub(
            lambda run: run[0].encode("utf-8", "surrogateescape").decode("cp1252", "replace"), text
        )
    sample = b"\n".join(line for line in data.splitlines() if not line.isascii())[:_SAMPLE]
    runs = re.findall(rb"[\x80-\xff]+", sample)
    if sum(map(len, runs)) > 2 * len(runs) and b"\0" not in sample:
        # Accents come singly, so this is another script. Detectors are good at those, but mistake
        # short Western text for Baltic or Central European.
        from charset_normalizer import from_bytes

        if (best := from_bytes(data).best()) is not None:
            return str(best)
    encoding = max(_WESTERN, key=lambda name: len(_USUAL.findall(sample.decode(name, "replace"))))
    return data.decode(encoding, "replace")
