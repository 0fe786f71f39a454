"""The one reader of captions in a table, JSON or a DataFrame, for datasets and `score` alike."""

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

from captionlab.data.cells import answers_in, are_words, name_in, parsed, texts_in
from captionlab.data.columns import DATASET_COLUMNS, Hints, Sheet, column_name, is_phrase, quoted
from captionlab.data.csv_rows import csv_rows
from captionlab.data.json_shapes import json_rows
from captionlab.data.names import unnumbered
from captionlab.data.sources import Source
from captionlab.data.textfile import json_values, read_and_guess
from captionlab.errors import UserError


class Record(NamedTuple):
    """What one row says. `texts` is None if it has no caption."""

    where: str
    photo: str  # its name, or else its id
    id: str  # the id that it has besides, or that `photo` is
    texts: list[str] | None
    split: str
    error: bool  # it has an error in place of a caption
    number: str = ""  # the "#0" that followed a name without an extension


class RecordFile(NamedTuple):
    source: Source
    shape: str  # "coco", "karpathy", "map" or "table"
    records: list[Record]
    id_column: str  # as `column_name` spells it
    columns: list[str]  # those of the captions

    @property
    def states_ids(self) -> bool:
        """Whether other files may name its photos by id. A table's plain `id` is the row's own."""
        return self.id_column == "imageid" or self.shape == "karpathy"


def read_table(
    given: Any, hints: Hints, names: Sequence[str] = DATASET_COLUMNS, of_a_model: bool = False
) -> RecordFile:
    """Read a `Path`, a DataFrame, or a dict or list. `names` are the captions' usual columns."""
    source, shape, sheet = _sheet(given, hints, names)
    photos = sheet.photo_columns(hints.photo_column)
    ids = [] if hints.photo_column else sheet.ids[:1]
    id_column = column_name("".join(ids))
    photos += ids if id_column == "imageid" else []
    wanted = [hints.caption_column] if hints.caption_column else [*names]
    wanted += ["title"] if not hints.caption_column and "filepath" in sheet.headings else []
    exact = sheet.named(wanted) if of_a_model and hints.caption_column else []
    columns = exact or sheet.named(wanted, numbered=True)
    splits, errors, records = sheet.named(["split"]), sheet.named(["error"]), []
    for where, cells in sheet.rows:
        try:
            if not (photo := _first_name(cells, photos)):
                raise UserError(f"names no photo in {quoted(photos)}.")
            values = [cells[h] for h in columns if cells.get(h) is not None]
            said = [source.caption(t, photo) for v in values for t in texts_in(v, of_a_model)]
        except UserError as fault:
            raise UserError(f"{source.path}, {where}, {fault}") from None
        error = any(cells.get(heading) for heading in errors)
        texts = list(filter(None, said)) or ([""] if values and not error else None)
        identity, split = _first_name(cells, ids), _first_name(cells, splits)
        records.append(Record(where, photo, identity, texts, split, error))
    if all(unnumbered(record.photo) != record.photo for record in records):
        records = list(map(_without_number, records))
    if all(record.texts is None and not record.error for record in records):
        raise sheet.ask(f"has no “{hints.caption_column or 'caption'}” for any photo", "caption")
    _require_sentences(sheet, columns, records, of_a_model, is_named=bool(hints.caption_column))
    unread = [heading for heading in sheet.sentences if heading not in (*columns, *photos)]
    if not hints.caption_column:
        sheet.require_no_rival(columns[0], unread, of_a_model)
    by_columns = f"photos in {quoted(photos[:1])}, captions in {quoted(columns)}"
    source.manner = by_columns if shape == "table" or unread else "the captions of each photo"
    source.manner += f" and not in {quoted(unread)}" if unread else ""
    return RecordFile(source, shape, records, id_column, columns)


def _sheet(given: Any, hints: Hints, names: Sequence[str]) -> tuple[Source, str, Sheet]:
    photo_key = column_name(hints.photo_column) or "image"
    key, shape = hints.caption_column or "caption", "table"
    source = Source(given if isinstance(given, Path) else Path(f"the {type(given).__name__}"))
    path, suffix = source.path, source.path.suffix.lower()
    if isinstance(given, Path):
        text, source.guessed_encoding = read_and_guess(path, encoding=hints.encoding)
        if suffix in (".json", ".jsonl") or suffix != ".csv" and re.match(r"\s*[\[{]", text):
            shape, rows = json_rows(json_values(text, path), path, hints)
        else:
            rows = csv_rows(text, path, {photo_key, *names, column_name(key)})
    elif isinstance(given, Mapping | list):
        document = given if isinstance(given, list) else {str(k): v for k, v in given.items()}
        shape, rows = json_rows([document], path, hints)
    else:
        rows = ((f"row {n}", cells) for n, cells in enumerate(frame_rows(given)))
    found = list(rows)
    if turn := re.fullmatch(r"turn([1-9]\d{0,3})", column_name(key)):
        for _, cells in found:
            answers = max((answers_in(parsed(c)) for c in cells.values()), key=len, default=[])
            cells.setdefault(key, answers[int(turn[1]) - 1 :][:1] or None)
    return source, shape, Sheet(path, found)


def _without_number(record: Record) -> Record:
    """COCO-CN numbers each photo's captions, as in NAME#0, and gives the names no extension."""
    name = unnumbered(record.photo)
    identity = name if record.id == record.photo else record.id
    return record._replace(photo=name, id=identity, number=record.photo.removeprefix(name))


def _first_name(cells: Mapping[str, Any], columns: Sequence[str]) -> str:
    return next(filter(None, (name_in(cells.get(heading)) for heading in columns)), "")


def _require_sentences(
    sheet: Sheet, columns: list[str], records: list[Record], of_a_model: bool, is_named: bool
) -> None:
    """A weak model may write one word, and a person may name a column of labels or numbers."""
    groups = [record.texts for record in records[:1000] if record.texts and record.texts[0]]
    fault = f"has no sentences in {quoted(columns)}, but"
    if len(columns) == 1 and 2 * len(lists := list(filter(are_words, groups))) > len(groups):
        raise UserError(
            f"{sheet.path} {fault} lists of single words, such as {lists[0]!r:.60}. "
            "Join the words of each caption with spaces."
        )
    texts = [group[0] for group in groups]
    worded = [text for text in texts if is_phrase(text, 1 if of_a_model else 2)]
    if not is_named and 5 * len(worded) < len(texts):
        raise sheet.ask(f"{fault} cells such as {texts[0]!r:.60}", "caption")


def frame_rows(frame: Any) -> list[dict[str, Any]]:
    """Its cells by heading. A missing value is an empty cell, as it is in CSV."""
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise UserError(f"Give a path or a pandas DataFrame, not a {type(frame).__name__}.")
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise UserError(f"Two columns are named “{twice}”. Rename or drop one.")
    # An index may name the photos, unless it only counts the rows.
    counts = frame.index.name is None and pd.api.types.is_integer_dtype(frame.index)
    frame = frame.reset_index(drop=counts or frame.index.name in frame).rename(columns=str)
    return list(frame.astype(object).where(frame.notna(), "").to_dict("records"))


@contextmanager
def way_out(folder: Path | None = None) -> Iterator[None]:
    """Add three lines of Python to any refusal of the dataset in `folder`, or else of a score."""
    try:
        yield
    except UserError as error:
        if hasattr(error, "__notes__") or "does not exist" in str(error):
            raise
        call = "scores = captionlab.score(table, references)"
        saved = "For a command, save the table with to_csv, and give that file"
        if folder:
            call = f"dataset = captionlab.load_dataset(table, images={str(folder)!r})"
            saved += ", in the photos' folder, as the dataset"
        error.add_note(
            "Captions in any other shape can go through pandas, with a row for each:\n"
            "    import captionlab, pandas\n"
            '    table = pandas.DataFrame({"image": photo_names, "caption": captions})\n'
            f"    {call}\n{saved}."
        )
        raise
