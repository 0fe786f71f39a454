"""A table of captions, `metadata.csv` or `metadata.jsonl`, as Hugging Face's ImageFolder has."""

import re
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, partial
from pathlib import Path

from captionlab.data.dataset import Dataset
from captionlab.data.layouts.index import PhotoIndex
from captionlab.data.layouts.splits import Collector, split_named
from captionlab.data.table import (
    PHOTO_COLUMNS,
    TEXT_COLUMNS,
    column_name,
    numbered_cells,
    read_csv,
    read_json_lines,
)
from captionlab.data.textfile import read_json, read_text
from captionlab.errors import UserError

SUFFIXES = (".csv", ".tsv", ".jsonl")
CAPTION = (*TEXT_COLUMNS, "prompt")  # as text-to-image datasets name it
_PHOTO = [column_name(name) for name in PHOTO_COLUMNS]

Cells = Sequence[tuple[str, object]]


def find_tables(files: Sequence[Path], top: Path) -> list[Path]:
    """Tables named `metadata` or `captions` in any folder; else `train.csv` and its kin on top."""
    tables = [path for path in files if path.suffix.lower() in SUFFIXES]
    named = [path for path in tables if path.stem.lower() in ("metadata", "captions")]
    for first, second in zip(named, named[1:], strict=False):
        if first.parent == second.parent:
            raise UserError(
                f"{first.parent} holds both {first.name} and {second.name}. "
                "Remove one, or give the path of the one to use as the dataset."
            )
    flickr = [path for path in files if path.name.lower() == "captions.txt" and path.parent == top]
    return named or flickr or [p for p in tables if p.parent == top and split_named(p.stem)]


def read(tables: Sequence[Path], index: PhotoIndex) -> Dataset:
    """A photo may have several rows, several caption columns, or a list of captions."""
    collector = Collector(index)
    for table in tables:
        name, split = index.name(table), split_named(table.stem)
        find = cache(partial(index.find, beside=table.parent))
        for line, cells in _rows(table):
            where = f"{name}, line {line},"
            photo = find(_photo(cells, where))
            collector.add(photo, _captions(cells, where), _split(cells, where) or split)
    collector.add_uncaptioned()
    return collector.dataset("metadata")


def _rows(table: Path) -> Iterator[tuple[int, Cells]]:
    if table.suffix.lower() not in (".jsonl", ".json"):
        yield from read_csv(table, PHOTO_COLUMNS, CAPTION)
        return
    for line, row in _json_rows(table):
        if not isinstance(row, dict):
            raise UserError(
                f'{table.name}, line {line}, should look like {{"file_name": "…", "text": "…"}}.'
            )
        yield line, [(column_name(key), value) for key, value in row.items()]


def _json_rows(table: Path) -> Iterable[tuple[int, object]]:
    """JSON lines, an array, or one object that maps each photo's name to its captions."""
    if table.suffix.lower() == ".json" and not re.search(r"\}\s*\n\{", read_text(table)):
        whole = read_json(table)
        if isinstance(whole, dict) and not any(column_name(key) in _PHOTO for key in whole):
            return [(1, {"image": name, "caption": texts}) for name, texts in whole.items()]
    return read_json_lines(table)


def _photo(cells: Cells, where: str) -> str:
    values = dict(cells)
    value = next((values[name] for name in _PHOTO if name in values), None)
    if not isinstance(value, str | int | float) or not str(value).strip():
        raise UserError(f"{where} names no photo. Give its file_name, or remove the row.")
    return str(value)


def _captions(cells: Cells, where: str) -> list[str]:
    """Blank cells of a wide table are no captions, but a row with none has an empty one."""
    values = numbered_cells(cells, CAPTION)
    texts = [text for value in values for text in (value if isinstance(value, list) else [value])]
    if any(isinstance(text, dict | list) for text in texts):
        raise UserError(f"{where} has a caption that is not text or a list of texts.")
    return [str(text) for text in texts if text not in (None, "")] or [""]


def _split(cells: Cells, where: str) -> str:
    stated = str(dict(cells).get("split") or "").strip()
    if stated and not split_named(stated):
        raise UserError(f"{where} has the split “{stated}”. Use train, val or test.")
    return split_named(stated)
