"""Files of captions and of references, in the shapes that captioning tools write."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from captionlab.data.columns import (
    DATASET_COLUMNS,
    MODEL_COLUMNS,
    NO_HINTS,
    PEOPLE_COLUMNS,
    TEXT_COLUMNS,
    Hints,
)
from captionlab.data.records import RecordFile, read_table
from captionlab.data.sources import describe
from captionlab.errors import UserError


@dataclass
class CaptionFile:
    """`texts` by key. A key is the photo's name, or else its id. In COCO's files it is the id."""

    path: Path
    texts: dict[str, list[str]] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # the file name of a key that is none
    failed: list[str] = field(default_factory=list)  # photos that have an error for a caption
    ids: dict[str, str] = field(default_factory=dict)  # the keys of the ids that it states
    counted: bool = False  # whether those ids may only count the rows
    tables: Mapping[Path, Sequence[str]] = field(default_factory=dict)  # as in `Dataset`
    notes: Sequence[str] = ()  # what was read


def read_captions(given: Any, hints: Hints = NO_HINTS) -> CaptionFile:
    """A file or DataFrame with one caption a photo, which may be repeated in several rows."""
    found = _by_photo(read_table(given, hints, (*MODEL_COLUMNS, *TEXT_COLUMNS), of_a_model=True))
    found.texts = {name: list(dict.fromkeys(texts)) for name, texts in found.texts.items()}
    for name, texts in found.texts.items():
        if len(texts) != 1:
            raise UserError(
                f"{found.path} has {len(texts)} captions for {name!r:.120}; it needs one."
            )
    return found


def read_references(given: Any, hints: Hints = NO_HINTS) -> CaptionFile:
    """A file or DataFrame with any number of captions a photo. Blank ones are dropped."""
    found = _by_photo(read_table(given, hints, (*PEOPLE_COLUMNS, *DATASET_COLUMNS)))
    found.texts = {name: list(filter(None, texts)) for name, texts in found.texts.items()}
    return found


def _by_photo(table: RecordFile) -> CaptionFile:
    path = table.source.path
    found = CaptionFile(path, tables={path: table.columns}, notes=describe([table.source]))
    for record in table.records:
        key = record.id if table.shape == "coco" and record.id else record.photo
        if record.texts is not None:
            found.texts.setdefault(key, []).extend(record.texts)
        elif record.error:
            found.failed.append(key)
        elif table.shape != "coco":
            raise UserError(f"{path}, {record.where}, has no “caption” for {key!r:.120}.")
        if key != record.photo:
            found.files[key] = record.photo
        if record.id and (table.states_ids or not record.id.isdigit()):
            found.ids[record.id] = key
            found.counted |= table.id_column == "id"
    if not found.texts:
        raise UserError(f"{path} holds no captions.")
    return found
