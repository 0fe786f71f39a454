"""Files of captions and of references, in the shapes that captioning tools write."""

import json
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from captionlab.data.table import (
    PHOTO_COLUMNS,
    TEXT_COLUMNS,
    column_name,
    numbered_cells,
    read_csv,
    read_json_lines,
)
from captionlab.data.text import without_debris
from captionlab.data.textfile import parse_json, read_text
from captionlab.errors import UserError

# The first that a record has names its photo. In COCO's records, `id` is the caption's own.
ID_KEYS = ("image", "imageid", *map(column_name, PHOTO_COLUMNS))
# One table often holds a model's captions beside people's, and is given in both roles.
_PEOPLE = ("reference", "references")
_MODEL = ("prediction", "pred", "predictedcaption", "generatedcaption", "generated", "hypothesis")
CAPTION_KEYS = (*_MODEL, *(key for key in TEXT_COLUMNS if key not in _PEOPLE))
REFERENCE_KEYS = (*_PEOPLE, *TEXT_COLUMNS)
_WIDE_DIGITS = str.maketrans("０１２３４５６７８９", "0123456789")


@dataclass
class CaptionFile:
    """`texts` by photo id. `files` has the file names that a COCO file gives its ids."""

    path: Path
    texts: dict[str, list[str]] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)
    failed: list[str] = field(default_factory=list)  # photos that have an error for a caption


def read_captions(path: Path) -> CaptionFile:
    """A file with exactly one caption a photo."""
    found = _read(path, CAPTION_KEYS)
    for name, texts in found.texts.items():
        if len(texts) != 1:
            raise UserError(f"{path} has {len(texts)} captions for {name!r:.120}; it needs one.")
    return found


def read_references(path: Path) -> CaptionFile:
    """A file with any number of captions a photo. Blank ones are dropped."""
    found = _read(path, REFERENCE_KEYS)
    found.texts = {name: [t for t in texts if t.strip()] for name, texts in found.texts.items()}
    return found


def _read(path: Path, keys: Sequence[str]) -> CaptionFile:
    text = read_text(path).strip()
    found = CaptionFile(path)
    if not text:
        raise UserError(f"{path} is empty.")
    if text[0] not in "[{" and path.suffix.lower() not in (".json", ".jsonl"):
        _add_records(found, _csv_records(path, keys), keys)
    elif re.match(r"\{.*\}[ \t]*\n[\s\ufeff]*\{", text):
        _add_records(found, ((f"line {n}", value) for n, value in read_json_lines(path)), keys)
    else:
        _add_document(found, _parse(text, path), keys)
    if not found.texts:
        raise UserError(f"{path} holds no captions.")
    return found


def _parse(text: str, path: Path) -> Any:
    def refuse_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):  # JSON would keep the last without a word.
            repeated = Counter(key for key, _ in pairs).most_common(1)[0][0]
            raise UserError(f"{path} lists {repeated!r:.120} more than once.")
        return found

    try:
        return json.loads(text, strict=False, object_pairs_hook=refuse_repeats)
    except (ValueError, RecursionError):
        return parse_json(read_text(path), path)  # which says where the fault is


def _add_document(found: CaptionFile, document: Any, keys: Sequence[str]) -> None:
    if isinstance(document, list):
        _add_records(found, _numbered(document), keys)
    elif not isinstance(document, dict):
        raise UserError(f"{found.path} should hold a JSON object or list.")
    elif isinstance(document.get("annotations"), list):
        _add_records(found, _numbered(document["annotations"]), keys)
        for image in document.get("images") or ():
            if isinstance(image, dict) and {"id", "file_name"} <= image.keys():
                found.files[_id(image["id"])] = str(image["file_name"])
    elif _pick(document, ID_KEYS) is not None and _pick(document, (*keys, "error")) is not None:
        _add_records(found, [("line 1", document)], keys)
    else:
        for name, value in document.items():
            _add(found, _id(name), value)


def _numbered(records: list[Any]) -> Iterator[tuple[str, Any]]:
    return ((f"entry {number}", record) for number, record in enumerate(records, 1))


def _csv_records(path: Path, keys: Sequence[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    for line, cells in read_csv(path, ID_KEYS, ["caption", *keys]):
        yield f"line {line}", dict(cells) | {keys[0]: numbered_cells(cells, keys)}


def _add_records(
    found: CaptionFile, records: Iterable[tuple[str, Any]], keys: Sequence[str]
) -> None:
    for where, record in records:
        name = _pick(record, ID_KEYS) if isinstance(record, dict) else None
        if not isinstance(name, str | int | float) or not _id(name):
            raise UserError(f"{found.path}, {where}, names no photo under “image” or “image_id”.")
        # A null prediction must not fall back on the person's caption beside it.
        present = [key for key in keys if key in map(column_name, record)]
        if (value := _pick(record, present[:1])) is not None:
            _add(found, _id(name), value)
        elif "error" in record:
            found.failed.append(_id(name))
        else:
            raise UserError(f"{found.path}, {where}, has no “caption” for {name!r:.120}.")


def _add(found: CaptionFile, name: str, value: Any) -> None:
    items = value if isinstance(value, list) else [value]
    texts = [_pick(item, ("caption", "raw")) if isinstance(item, dict) else item for item in items]
    if not all(isinstance(text, str) for text in texts):
        raise UserError(f"{found.path} has {value!r:.60} for {name!r:.120}, which is not text.")
    found.texts.setdefault(name, []).extend(without_debris(text) for text in texts)


def _pick(record: dict[str, Any], keys: Iterable[str]) -> Any:
    named = {column_name(key): value for key, value in record.items()}
    return next((named[key] for key in keys if named.get(key) is not None), None)


def _id(value: object) -> str:
    """42, 42.0 and "42" are one id."""
    return re.sub(r"^(\d+)\.0+$", r"\1", str(value).strip().translate(_WIDE_DIGITS))
