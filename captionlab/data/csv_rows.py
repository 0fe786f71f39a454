"""Turns CSV, as any spreadsheet or person saves it, into rows."""

import csv
import io
import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path
from string import digits
from typing import Any

from captionlab.data.columns import PHOTO_COLUMNS, NoCaptions, Row, column_name, is_phrase
from captionlab.data.names import photo_named
from captionlab.errors import UserError

DELIMITERS = ",;\t|"
HEADER_WITHIN = 30  # rows
_END = "\uffff"  # no character, and so a row that shows whether every quote was closed


def csv_rows(text: str, path: Path, known: Collection[str]) -> Iterator[Row]:
    """Each filled row under the header, which is the top row with the most `known` headings.

    Rows of just a photo's name and a caption, as in Flickr8k.token.txt, need no header at all.
    """
    if not (first_line := text.strip().partition("\n")[0]):
        return
    if not (header := _find_header(text, known)):  # A space may be all that follows each name.
        text = re.sub(r"(?m)^(\S+) +", r"\1\t", text)
    if not (header := header or _find_header(text, known)):
        gap = [*re.findall(r"[\t|;]|,(?! )", first_line), " "][0]
        raise (UserError if is_phrase(first_line, 3) else NoCaptions)(
            f"{path} has no header row: it starts with {first_line!r:.60}. "
            f"Add a first line that names its columns, such as “image{gap}caption”."
        )
    delimiter, start, headings = header
    while not headings[-1]:
        headings.pop()
    # A second `caption` column becomes `caption 2`, and so is read too.
    keys = [f"{h} {i + 1}" if h in headings[:i] else h for i, h in enumerate(headings)]
    last = len(keys) - 1
    for line, cells in _rows(text, delimiter, path):
        if line <= start or cells[: last + 1] == headings:
            continue
        if any(cells[last + 1 :]):
            if not (start and column_name(keys[last]).rstrip(digits) in known):
                raise UserError(
                    f"{path.name}, line {line}, has more cells than the header. "
                    f"Put double quotes around text that contains {delimiter!r}."
                )
            # Typed by hand, as Flickr8k's file is: the caption's own commas are not quoted.
            cells[last:] = [f"{delimiter} ".join(filter(None, cells[last:]))]
        if start or any(cells[1:]) or photo_named(cells[0]):  # Else it is a title.
            yield f"line {line}", dict(zip(keys, [*cells, *[""] * last], strict=False))


def _find_header(text: str, known: Collection[str]) -> tuple[str, int, list[str]] | None:
    """The delimiter, the header's line and its headings. The line is 0 for rows that need none."""
    candidates, bare = [], []
    for delimiter in DELIMITERS:
        top = list(islice(_parse(text[:100_000], delimiter), HEADER_WITHIN))
        above = list(takewhile(lambda row: not any(map(photo_named, row[1])), top))
        below = [cells for _, cells in top[len(above) :]]
        for line, cells in (row for row in above if any(row[1][1:])):
            names = {name for h in map(column_name, cells) for name in (h, h.rstrip(digits))}
            count = len(names & {*known, *PHOTO_COLUMNS})
            if count or below or not any(is_phrase(cell, 3) for cell in cells):
                rank = (min(count, 2), bool(below), sum(map(bool, cells)), -line)
                candidates.append((rank, delimiter, line, cells))
        if below and all(photo_named(row[0]) and row[1:] and not any(row[2:]) for row in below):
            bare.append(delimiter)
    best = max(candidates, default=None)
    if bare and not (best and any(best[0][:2])):
        return bare[0], 0, ["image", "caption"]
    return best[1:] if best else None


def _parse(text: str, delimiter: str, **dialect: Any) -> Iterator[tuple[int, list[str]]]:
    """The filled rows, each with its first line."""
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True, **dialect)
    line = 1
    for cells in reader:
        if any(cells := [cell.strip() for cell in cells]):
            yield line, cells
        line = reader.line_num + 1


def _rows(text: str, delimiter: str, path: Path) -> list[tuple[int, list[str]]]:
    """A stray quote takes in the rows below. Tabs and bars often come with no quoting at all."""
    rows, limit = list[tuple[int, list[str]]](), csv.field_size_limit()
    with suppress(csv.Error):  # It is raised for a cell that is too long.
        for line, cells in _parse(f"{text}\n{_END}", delimiter):
            if cells == [_END]:
                return rows
            inner = [part for cell in cells for part in cell.split("\n")[1:] if delimiter in part]
            if _END in cells[-1] or any(map(photo_named, delimiter.join(inner).split(delimiter))):
                break
            rows.append((line, cells))
    if delimiter in ",;" or max(map(len, text.split("\n"))) > limit:
        raise UserError(
            f"{path.name}, in the row after line {rows[-1][0] if rows else 0}, opens a double "
            f"quote that is never closed, or has a cell of over {limit:,} characters."
        )
    return list(_parse(text, delimiter, quoting=csv.QUOTE_NONE))
