"""Turns the field's JSON files into rows: lines, lists, maps by name, COCO's and Karpathy's."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

from captionlab.data.names import plain_id
from captionlab.data.table import NoCaptions, column_name, photo_named
from captionlab.data.textfile import json_values
from captionlab.errors import UserError

Rows = Iterator[tuple[str, list[tuple[str, Any]]]]  # each row's place, and its cells
_heading = lru_cache(maxsize=256)(column_name)


def json_rows(text: str, path: Path, photo_keys: Collection[str], key: str) -> tuple[str, Rows]:
    """The file's shape and its rows. Where the shape tells the captions, they go under `key`."""
    values = json_values(text, path)
    if len(values) > 1:
        joined = ((line, v if _objects(v) else [v]) for line, v in values)
        return "table", _cells(path, ((f"line {n}", row) for n, rows in joined for row in rows))
    line, document = values[0]
    if isinstance(document, list):
        word = "entry" if _objects(document) else "line"
        return "table", _cells(path, _numbered(document, word))
    if not isinstance(document, dict):
        raise NoCaptions(f"{path} should hold a JSON object or list.")
    if any("sentences" in image for image in _objects(document.get("images"))):
        images = (_karpathy(image, key) for image in _objects(document["images"]))
        return "karpathy", _cells(path, _numbered(images))
    if any("caption" in entry for entry in _objects(document.get("annotations"))):
        return "coco", _cells(path, _numbered(_coco(document, path, key), "photo"))
    is_row = any(_heading(k) in photo_keys or photo_named(v) for k, v in document.items())
    if is_row and not any(map(photo_named, document)):
        return "table", _cells(path, [(f"line {line}", document)])
    if rows := _objects(document.get("annotations")) or _objects(document.get("data")):
        return "table", _cells(path, _numbered(rows))
    return "table", _cells(path, _numbered(_mapped(document, path, key)))


def _objects(value: Any) -> list[dict[str, Any]]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


def _numbered(rows: Iterable[Any], word: str = "entry") -> Iterator[tuple[str, Any]]:
    return ((f"{word} {number}", row) for number, row in enumerate(rows, 1))


def _cells(path: Path, rows: Iterable[tuple[str, Any]]) -> Rows:
    for where, row in rows:
        if not isinstance(row, dict):
            example = '{"file_name": "…", "caption": "…"}'
            raise NoCaptions(f"{path}, {where}, should look like {example}.")
        yield where, [(_heading(key), value) for key, value in row.items()]


def _mapped(document: dict[str, Any], path: Path, key: str) -> Iterator[dict[str, Any]]:
    """Each name has a caption, a list of them or, as kohya writes it, an object that holds one."""
    for name, value in document.items():
        if not isinstance(value, str | list | dict):
            raise NoCaptions(f"{path} has {value!r:.60} for {name!r:.120}, which is not text.")
        yield (value if isinstance(value, dict) else {key: value}) | {"file_name": name}


def _karpathy(image: dict[str, Any], key: str) -> dict[str, Any]:
    """`cocoid` is the photo's id. `imgid` only counts the entries, as an `id` does."""
    name = "/".join(str(image[part]) for part in ("filepath", "filename") if image.get(part))
    ids = {"image_id": image.get("cocoid"), "id": image.get("imgid")}
    return {"image": name, **ids, "split": image.get("split"), key: image.get("sentences")}


def _coco(document: dict[str, Any], path: Path, key: str) -> Iterator[dict[str, Any]]:
    """A row for each photo. One that only the annotations mention is known by its id."""
    captions, ids = defaultdict(list), {}
    try:
        for entry in document["annotations"]:
            name = next((entry[k] for k in ("image_id", "image", "file_name") if k in entry), None)
            ids[photo := plain_id(name)] = entry["image_id"] if name is None else name
            if not (entry.get("is_rejected") or entry.get("is_precanned")):  # as VizWiz scores
                captions[photo].append(entry["caption"])
        images = {plain_id(image["id"]): image for image in document.get("images") or ()}
    except KeyError as error:
        raise UserError(f"An entry of {path} has no {error} field.") from None
    except (TypeError, AttributeError):
        raise UserError(f"{path} is not laid out as COCO's files are.") from None
    for photo in images | ids:
        image = images.get(photo, {})
        identity = ids.get(photo, image.get("id"))
        yield {"image": image.get("file_name"), "image_id": identity, key: captions.get(photo)}
