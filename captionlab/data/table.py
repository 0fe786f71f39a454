"""Tables as people save them: CSV from any spreadsheet, and JSON lines."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from itertools import chain, dropwhile, islice
from pathlib import Path
from string import digits
from typing import Any, TypeVar

from captionlab.data.names import extension_of
from captionlab.data.textfile import json_values, read_text
from captionlab.errors import UserError

DELIMITERS = ",;\t|"
HEADER_WITHIN = 30  # rows
# In order of preference, where a table has several.
NAME_COLUMNS = (
    *("file_name", "image", "image_path", "image_file", "image_name", "file", "file_path"),
    *("path", "photo", "img", "picture"),
)
ID_COLUMNS = ("image_id", "name", "id")
PHOTO_COLUMNS = (*NAME_COLUMNS, *ID_COLUMNS)
TEXT_COLUMNS = (
    *("caption", "captions", "text", "description", "sentence", "sentences", "comment"),
    *("reference", "references", "captiontext"),
)

T = TypeVar("T")
Row = tuple[int, list[tuple[str, str]]]


class NoCaptions(UserError):
    """A file that can be read, and has no column or field of photos or of captions."""


def column_name(heading: str) -> str:
    """`File Name`, `file-name` and `FILE_NAME` are all `filename`."""
    return re.sub(r"[\W_]+", "", heading).casefold()


def numbered_cells(cells: Sequence[tuple[str, T]], names: Sequence[str]) -> list[T]:
    """The cells under the first of `names` that the row has, be it `caption` or `caption 1`, …"""
    for name in names:
        if found := [cell for key, cell in cells if name in (key, key.rstrip(digits))]:
            return found
    return []


def read_csv(path: Path, *required: Collection[str]) -> Iterator[Row]:
    """Each filled row's line number, and its cells as (`column_name`, stripped text).

    The header is the first row that, under some delimiter, has a heading out of each of the
    `required` groups. Titles above it, empty rows and repeats of it are passed over.
    """
    return csv_rows(read_text(path), path, *required)


def csv_rows(text: str, path: Path, *required: Collection[str]) -> Iterator[Row]:
    """`read_csv` of a text. A column of photos' names needs no known heading.

    Rows of just a photo's name and a caption, as in Flickr8k.token.txt, need no header at all.
    """
    delimiter, first_line, headings = _find_header(text, path, required)
    names = [column_name(heading) for heading in headings]
    while not names[-1]:
        names.pop()
    for line, cells in _rows(text, delimiter, path):
        if line < abs(first_line):
            continue
        if any(cells[len(names) :]):
            if not names[-1].startswith(TEXT_COLUMNS) or first_line < 0:
                raise UserError(
                    f"{path.name}, line {line}, has more cells than the header. "
                    f"Put double quotes around text that contains {delimiter!r}."
                )
            # Typed by hand, as Flickr8k's file is: the caption's own commas are not quoted.
            cells[len(names) - 1 :] = [f"{delimiter} ".join(filter(None, cells[len(names) - 1 :]))]
        repeats = all(column_name(cell) == name for cell, name in zip(cells, names, strict=False))
        if any(cells) and not repeats:
            yield line, list(zip(names, [*cells, *[""] * len(names)], strict=False))


def read_json_lines(path: Path) -> Iterator[tuple[int, Any]]:
    """Each value with its line's number. One array of objects is numbered by its objects."""
    values = json_values(read_text(path), path)
    lone = values[0][1] if len(values) == 1 else None
    if lone and isinstance(lone, list) and isinstance(lone[0], dict):
        return enumerate(lone, 1)
    return iter(values)


def photo_named(cell: object) -> str:
    """The photo's name that `cell` is, less Flickr's "#0" for the caption's number; or nothing."""
    name = re.sub(r"#\d+$", "", cell.strip()) if isinstance(cell, str) else ""
    return name if extension_of(name) else ""


def _find_header(
    text: str, path: Path, required: tuple[Collection[str], ...]
) -> tuple[str, int, list[str]]:
    """The delimiter, the header's line, and the headings. With no header: minus the first row's."""
    photos, *others = [{column_name(name) for name in group} for group in required]
    tops = {delimiter: _top(text, delimiter) for delimiter in DELIMITERS}
    for by_content in (False, True):
        for delimiter, top in tops.items():
            for (line, cells), (_, below) in zip(top, [*top[1:], (0, [])], strict=False):
                found = {column_name(cell) for cell in cells}
                found |= {name.rstrip(digits) for name in found}
                has_photos = any(map(photo_named, below)) if by_content else photos & found
                if has_photos and all(group & found for group in others):
                    return delimiter, line, cells
    for delimiter, top in tops.items():
        rows = list(dropwhile(lambda row: not photo_named(row[1][0]), top))  # less any titles
        has_header = len(rows) < len(top) and top[-len(rows) - 1][1][1:2] not in ([], [""])
        if rows and not has_header and all(_is_pair(cells) for _, cells in rows):
            return delimiter, -rows[0][0], [next(iter(group)) for group in required]
    widest = max((top[0][1] for top in tops.values() if top), key=len, default=[])
    needs = " and ".join(f"“{next(iter(group))}”" for group in required)
    raise NoCaptions(
        f"{path.name} has no header row with the columns {needs}. "
        f"Its first row has {', '.join(f'“{cell:.40}”' for cell in widest[:20]) or 'nothing'}."
    )


def _is_pair(cells: Sequence[str]) -> bool:
    return len(cells) > 1 and bool(photo_named(cells[0])) and not any(cells[2:])


def _top(text: str, delimiter: str) -> list[tuple[int, list[str]]]:
    """The first filled rows, with their lines."""
    reader = csv.reader(io.StringIO(text[:100_000]), delimiter=delimiter, skipinitialspace=True)
    rows, line = [], 1
    for cells in islice(reader, HEADER_WITHIN):
        rows += [(line, cells)] if any(cells) else []
        line = reader.line_num + 1
    return rows


def _rows(text: str, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    lines, at = text.split("\n"), 0
    while at < len(lines):
        cells, used = _row(lines, at, delimiter)
        if cells is None and len(lines[at]) > (most := csv.field_size_limit()):
            raise UserError(f"{path.name}, line {at + 1}, has a cell of over {most:,} characters.")
        if cells is None and delimiter in ",;":
            raise UserError(
                f"{path.name}, line {at + 1}, opens a double quote that is never closed."
            )
        if cells is None:  # Tables with tabs or bars are often written with no quoting.
            cells, used = lines[at].split(delimiter), 1
        yield at + 1, [cell.strip() for cell in cells]
        at += used


def _row(lines: Sequence[str], at: int, delimiter: str) -> tuple[list[str] | None, int]:
    """The row that starts at this line, and how many lines it takes. None for a stray quote."""
    rest = chain((f"{lines[i]}\n" for i in range(at, len(lines))), ["\n"])
    reader = csv.reader(rest, delimiter=delimiter, skipinitialspace=True)
    try:
        cells = next(reader)
        if reader.line_num > 1:
            taken = lines[at : at + reader.line_num]
            # A quote that takes in another photo's row was not meant as one.
            inner = (part for cell in cells for part in cell.split("\n")[1:] if delimiter in part)
            if any(photo_named(cell) for part in inner for cell in part.split(delimiter)):
                return None, 1
            strict = delimiter not in ",;" or len(taken) < reader.line_num
            next(csv.reader(taken, delimiter=delimiter, skipinitialspace=True, strict=strict))
    except csv.Error:
        return None, 1
    return cells, reader.line_num
