"""The one reader of captions in a table or in JSON, for datasets and for `score` alike."""

import ast
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from captionlab.data.json_shapes import json_rows
from captionlab.data.table import (
    ID_COLUMNS,
    NAME_COLUMNS,
    PHOTO_COLUMNS,
    TEXT_COLUMNS,
    NoCaptions,
    column_name,
    csv_rows,
    numbered_cells,
    photo_named,
)
from captionlab.data.text import without_debris
from captionlab.data.textfile import read_text
from captionlab.errors import UserError

# Text-to-image sets say `prompt`, LLaVA `conversations`, and the Hub's Flickr30k `raw`.
DATASET_KEYS = (*TEXT_COLUMNS, "prompt", "conversations", "raw")
_NAMES, _IDS = ([column_name(name) for name in group] for group in (NAME_COLUMNS, ID_COLUMNS))
_STRING = r"""(?:'(?:[^'\\]|\\.)*+'|"(?:[^"\\]|\\.)*+")"""
_LIST = re.compile(rf"[\[(]\s*(?:{_STRING}\s*,?\s*)++[\])]")
_WIDE_DIGITS = str.maketrans("０１２３４５６７８９", "0123456789")

Cells = Sequence[tuple[str, Any]]


@dataclass(frozen=True)
class Hints:
    """What a person says about their files, where these do not say it themselves."""

    encoding: str = ""
    photo_column: str = ""
    caption_column: str = ""


NO_HINTS = Hints()


class Record(NamedTuple):
    """What one row says. `texts` is None if it has no caption."""

    where: str
    photo: str  # its name, or else its id
    id: str  # the id that it has besides, or that `photo` is
    id_column: str
    texts: list[str] | None
    split: str
    error: bool  # it has an error in place of a caption

    def is_known_by_id(self, shape: str) -> bool:
        """Whether other files may name its photo by `id`. A table's plain `id` is the row's own."""
        return bool(self.id) and (self.id_column == "imageid" or shape == "karpathy")


class Table(NamedTuple):
    shape: str  # "coco", "karpathy" or "table"
    records: list[Record]


def read_records(path: Path, keys: Sequence[str] = DATASET_KEYS, hints: Hints = NO_HINTS) -> Table:
    """`keys` are the columns that may hold the captions, best first."""
    text = read_text(path, encoding=hints.encoding)
    if not text.strip():
        raise NoCaptions(f"{path} is empty.")
    keys = [column_name(hints.caption_column)] if hints.caption_column else keys
    shape, rows = _rows(text, path, keys, hints)
    del text
    records, first = [], None
    for where, cells in rows:
        records.append(_record(path, where, cells, keys, hints))
        first = first or cells
    if first and all(r.texts is None and not r.error for r in records):
        raise NoCaptions(
            f"{path}, {records[0].where}, has no “{hints.caption_column or 'caption'}” for "
            f"{records[0].photo!r:.120}. {_choose(first, 'caption')}"
        )
    return Table(shape, records)


def _rows(
    text: str, path: Path, keys: Sequence[str], hints: Hints
) -> tuple[str, Iterator[tuple[str, Cells]]]:
    suffix = path.suffix.lower()
    if suffix in (".json", ".jsonl") or suffix != ".csv" and text.lstrip()[0] in "[{":
        known = {*_NAMES, *_IDS, column_name(hints.photo_column)} - {""}
        return json_rows(text, path, known, keys[0])
    return "table", _table_rows(text, path, keys, hints)


def _table_rows(
    text: str, path: Path, keys: Sequence[str], hints: Hints
) -> Iterator[tuple[str, Cells]]:
    photos = [hints.photo_column] if hints.photo_column else PHOTO_COLUMNS
    captions = [hints.caption_column] if hints.caption_column else ["caption", *keys]
    if not hints.caption_column and re.match(r"filepath\W+title\b", text):  # open_clip's defaults
        captions.append("title")
    try:
        for line, cells in csv_rows(text, path, photos, captions):
            yield f"line {line}", cells
    except NoCaptions as error:
        raise NoCaptions(f"{error} Name them with --photo-column and --caption-column.") from None


def _record(path: Path, where: str, cells: Cells, keys: Sequence[str], hints: Hints) -> Record:
    named, place = dict(cells), f"{path}, {where},"
    values = numbered_cells(cells, [*keys, "title"] if "filepath" in named else keys)
    id_column = next((key for key in _IDS if _name(named.get(key))), "")
    identity = _name(named.get(id_column))
    if hints.photo_column:
        photo, identity, id_column = _name(named.get(column_name(hints.photo_column))), "", ""
    elif columns := [key for key in _NAMES if key in named]:
        photo = next(filter(None, (_name(named[key]) for key in columns)), "")
        photo = photo or (identity if id_column == "imageid" else "")
    else:  # A photo's name, under any heading, outranks a bare id.
        found = {key: cell for key, cell in cells if photo_named(cell) and cell not in values}
        if len({photo_named(cell).rpartition("/")[2] for cell in found.values()}) > 1:
            raise UserError(f"{place} names two photos. {_choose(list(found.items()), 'photo')}")
        photo = _name(next(iter(found.values()), identity))
    if not photo:
        raise NoCaptions(f"{place} names no photo. {_choose(cells, 'photo')}")
    texts = [text for value in values for text in _texts(value, place, photo)]
    blank = [""] if any(value is not None for value in values) else None
    split = str(named.get("split") or "").strip()
    filled = [text for text in texts if text] or blank
    return Record(where, photo, identity, id_column, filled, split, "error" in named)


def _texts(value: Any, place: str, photo: str) -> Iterator[str]:
    if isinstance(value, str):
        yield from map(without_debris, _listed(value))
    elif isinstance(value, list):
        turns = [item for item in value if isinstance(item, dict) and "from" in item]
        answers = [turn.get("value") for turn in turns if turn["from"] in ("gpt", "assistant")]
        for item in answers[:1] if turns else value:  # Later answers are to other questions.
            yield from _texts(item, place, photo)
    elif isinstance(value, dict) and value.keys() & {"caption", "raw", "tokens"}:
        words = " ".join(map(str, value.get("tokens") or ()))
        yield from _texts(value.get("caption") or value.get("raw") or words, place, photo)
    elif isinstance(value, dict | bool):
        raise UserError(f"{place} has {value!r:.60} for {photo!r:.120}, which is not text.")
    elif value is not None and value == value:  # pandas writes NaN for an empty cell.
        yield str(value)


def _listed(cell: str) -> list[str]:
    """The texts of a list that Python, NumPy or JSON wrote into one cell; else the cell itself."""
    if _LIST.fullmatch(cell):
        with suppress(ValueError):
            return list(json.loads(cell))
        with suppress(SyntaxError, ValueError):
            return [ast.literal_eval(item) for item in re.findall(_STRING, cell)]
    return [cell]


def _name(value: object) -> str:
    """42, 42.0 and "42" are one name."""
    if isinstance(value, bool) or not isinstance(value, str | int | float):
        return ""
    name = photo_named(value) or str(value).strip().translate(_WIDE_DIGITS)
    return re.sub(r"^(\d+)\.0+$", r"\1", name)


def _choose(cells: Cells, what: str) -> str:
    found = ", ".join(f"“{key:.40}”" for key, _ in cells[:20])
    return f"It has {found}. Name the one to use with --{what}-column."
