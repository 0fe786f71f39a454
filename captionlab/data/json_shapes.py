"""Turns the field's JSON files into rows: lines, lists, maps by name, COCO's and Karpathy's."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from itertools import chain
from pathlib import Path
from typing import Any

from captionlab.data.columns import (
    DATASET_COLUMNS,
    LOOKS,
    NAME_COLUMNS,
    PHOTO_COLUMNS,
    Hints,
    NoCaptions,
    Row,
    column_name,
)
from captionlab.data.names import SPLIT_NAMES, photo_named, plain_id
from captionlab.errors import UserError


def json_rows(values: list[Any], path: Path, hints: Hints) -> tuple[str, Iterator[Row]]:
    """The shape and the rows of `json_values`. Captions that the shape tells are `caption`."""
    if len(values) != 1 or not isinstance(document := values[0], dict):
        rows = [row for value in values for row in (value if isinstance(value, list) else [value])]
        if odd := next((where for where, row in _numbered(rows) if not isinstance(row, dict)), ""):
            raise NoCaptions(f'{path}, {odd}, should look like {{"image": "…", "caption": "…"}}.')
        return "table", _numbered(rows)
    if any("sentences" in image for image in _objects(document.get("images"))):
        return "karpathy", _numbered(_karpathy(row, hints) for row in _objects(document["images"]))
    if field := _coco_field(document, hints):
        return "coco", _numbered(_coco(document, path, field, hints))
    known = {column_name(hints.photo_column) or "image", *PHOTO_COLUMNS}
    is_row = any(column_name(k) in known or photo_named(v) for k, v in document.items())
    if is_row and not any(map(photo_named, document)):
        return "table", _numbered([document])
    splits = [name for name in document if name.lower() in SPLIT_NAMES]
    rows = [{"split": name} | row for name in splits for row in _objects(document[name])]
    rows = rows or _objects(document.get("annotations")) or _objects(document.get("data"))
    return "table" if rows else "map", _numbered(rows or _mapped(document, path, hints))


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _numbered(rows: Iterable[Any]) -> Iterator[tuple[str, Any]]:
    return ((f"entry {number}", row) for number, row in enumerate(rows, 1))


def _named_fields(
    hints: Hints, own: dict[str, Any], entries: list[dict[str, Any]]
) -> dict[str, Any]:
    """The cells that `hints` name, among a photo's `own` fields and those of its captions.

    The other fields are empty cells, so that a refusal lists them.
    """
    if not (hints.photo_column or hints.caption_column):
        return {}
    cells: dict[str, Any] = dict.fromkeys(chain(own, *entries))
    for field in cells:
        values = [entry[field] for entry in entries if field in entry]
        if hints.caption_column and column_name(field) == column_name(hints.caption_column):
            cells[field] = values or own.get(field)
        elif hints.photo_column and column_name(field) == column_name(hints.photo_column):
            cells[field] = own.get(field, values[:1])
    return cells


def _mapped(document: dict[str, Any], path: Path, hints: Hints) -> Iterator[dict[str, Any]]:
    """Each name has a caption, a list of them or, as kohya writes it, an object that holds one."""
    for name, value in document.items():
        if not isinstance(value, str | list | tuple | dict):
            raise NoCaptions(f"{path} has {value!r:.60} for {name!r:.120}, which is not text.")
        row = value if isinstance(value, dict) else {"caption": value}
        row = _named_fields(hints, {}, _objects(value)) | row
        inner = [cell for item in _objects(value) for cell in item.values()]
        if not photo_named(name) and any(map(photo_named, [*row, *inner])):
            raise UserError(f"{path} groups photos under {name!r:.60}. Give a plain list of rows.")
        names_its_photo = {*map(column_name, row)} & {*NAME_COLUMNS, "imageid"}
        yield row if names_its_photo and not photo_named(name) else row | {"file_name": name}


def _karpathy(image: dict[str, Any], hints: Hints) -> dict[str, Any]:
    """`cocoid` is the photo's id. `imgid` only counts the entries, as an `id` does."""
    name = "/".join(str(image[part]) for part in ("filepath", "filename") if image.get(part))
    sentences = image.get("sentences")
    cells = {"image": name, "image_id": image.get("cocoid"), "id": image.get("imgid")}
    cells |= {"split": image.get("split"), "caption": sentences}
    return _named_fields(hints, image, _objects(sentences)) | cells


def _coco_field(document: dict[str, Any], hints: Hints) -> str:
    """The annotations' field of captions, if the document is laid out as COCO's are."""
    entries = _objects(document.get("annotations"))
    if any("caption" in entry for entry in entries):
        return "caption"
    fields = {column_name(field): field for entry in entries[:LOOKS] for field in entry}
    if "imageid" not in fields or not _objects(document.get("images")):
        return ""
    wanted = (column_name(hints.caption_column), *DATASET_COLUMNS)
    return next((fields[name] for name in wanted if name in fields), "")


def _coco(
    document: dict[str, Any], path: Path, field: str, hints: Hints
) -> Iterator[dict[str, Any]]:
    """A row for each photo. One that only the annotations mention is known by its id."""
    entries, ids, images = defaultdict(list), {}, dict[str, Any]()
    try:
        for entry in document["annotations"]:
            name = next((entry[k] for k in ("image_id", "image", "file_name") if k in entry), None)
            ids[photo := plain_id(name)] = entry["image_id"] if name is None else name
            if not (entry.get("is_rejected") or entry.get("is_precanned")):  # as VizWiz scores
                entries[photo].append(entry)
        for image in document.get("images") or ():
            first = images.setdefault(plain_id(image["id"]), image)
            if first.get("file_name") != image.get("file_name"):
                both = f"{first.get('file_name')!r:.120} and {image.get('file_name')!r:.120}"
                raise UserError(f"{path} gives one id to {both}. Give each photo its own.")
        for photo in images | ids:
            image, said = images.get(photo, {}), entries[photo]
            cells = {"image": image.get("file_name"), "image_id": ids.get(photo, image.get("id"))}
            cells[field] = [entry[field] for entry in said] or None
            named = _named_fields(hints, image, said)
            yield named | cells | {key: cell for key, cell in named.items() if cell}
    except KeyError as error:
        raise UserError(f"An entry of {path} has no {error} field.") from None
    except (TypeError, AttributeError):
        raise UserError(f"{path} is not laid out as COCO's files are.") from None
