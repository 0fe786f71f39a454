"""Tables as people save them: CSV from any spreadsheet, and JSON lines."""

import csv
import io
import re
from collections.abc import Collection, Iterator, Sequence
from pathlib import Path
from string import digits
from typing import Any, TypeVar

from captionlab.data.textfile import parse_json, read_text
from captionlab.errors import UserError

DELIMITERS = ",;\t|"
HEADER_WITHIN = 30  # rows
# In order of preference, where a table has several.
PHOTO_COLUMNS = (
    *("file_name", "image", "image_path", "image_file", "image_name", "file", "file_path"),
    *("path", "photo", "img", "picture", "image_id", "name", "id"),
)
TEXT_COLUMNS = (
    *("caption", "captions", "text", "description", "sentence", "sentences", "comment"),
    *("reference", "references"),
)

T = TypeVar("T")


def column_name(heading: str) -> str:
    """`File Name`, `file-name` and `FILE_NAME` are all `filename`."""
    return re.sub(r"[\W_]+", "", heading).casefold()


def numbered_cells(cells: Sequence[tuple[str, T]], names: Sequence[str]) -> list[T]:
    """The cells under the first of `names` that the row has, be it `caption` or `caption 1`, …"""
    groups = ([cell for key, cell in cells if key.rstrip(digits) == name] for name in names)
    return next(filter(None, groups), [])


def read_csv(path: Path, *required: Collection[str]) -> Iterator[tuple[int, list[tuple[str, str]]]]:
    """Each filled row's line number, and its cells as (`column_name`, stripped text).

    The header is the first row that, under some delimiter, has a heading out of each of the
    `required` groups. Titles above it, empty rows and repeats of it are passed over.
    """
    text = read_text(path)
    delimiter, header_line = _find_header(text, path, required)
    rows = (row for row in _rows(text, delimiter, path) if row[0] >= header_line)
    names = [column_name(cell) for cell in next(rows)[1]]
    while not names[-1]:
        names.pop()
    for line, cells in rows:
        if any(cells[len(names) :]):
            if not names[-1].startswith(TEXT_COLUMNS):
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
    """Each filled line's number and value. One array of objects is numbered by its objects."""
    text = read_text(path)
    if re.fullmatch(r"\s*\[\s*\{.*\}\s*\]\s*", text, re.DOTALL) and not re.search(
        r"\]\s*\n\[", text
    ):
        yield from enumerate(parse_json(text, path), 1)
        return
    # Not splitlines(), which would also cut at a U+2028 inside a caption.
    for number, line in enumerate(text.split("\n"), 1):
        if line := line.lstrip("\ufeff").strip():
            yield number, parse_json(line, path, number)


def _find_header(text: str, path: Path, required: tuple[Collection[str], ...]) -> tuple[str, int]:
    wanted = [{column_name(name) for name in group} for group in required]
    for delimiter in DELIMITERS:
        top = csv.reader(io.StringIO(text[:100_000]), delimiter=delimiter, skipinitialspace=True)
        line = 1
        for _, cells in zip(range(HEADER_WITHIN), top, strict=False):
            found = {column_name(cell).rstrip(digits) for cell in cells}
            if all(group & found for group in wanted):
                return delimiter, line
            line = top.line_num + 1
    needs = " and ".join(f"“{next(iter(group))}”" for group in required)
    raise UserError(f"{path.name} has no header row with the columns {needs}.")


def _rows(text: str, delimiter: str, path: Path) -> Iterator[tuple[int, list[str]]]:
    end = "\uffff"  # It stands in a row of its own unless a quote was left open.
    source = io.StringIO(f"{text}\n{end}")
    reader = csv.reader(source, delimiter=delimiter, skipinitialspace=True)
    line = 1
    try:
        for cells in reader:
            if cells == [end]:
                return
            if cells and cells[-1].endswith(end):
                break
            yield line, [cell.strip() for cell in cells]
            line = reader.line_num + 1
    except csv.Error:
        pass  # The open quote swallowed more text than a cell may hold.
    raise UserError(f"{path.name}, line {line}, opens a double quote that is never closed.")
