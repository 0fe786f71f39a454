"""Files of captions and of references, in the shapes that captioning tools write."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from captionlab.data.records import DATASET_KEYS, NO_HINTS, Hints, read_records
from captionlab.data.table import PHOTO_COLUMNS, TEXT_COLUMNS, column_name
from captionlab.errors import UserError

ID_KEYS = tuple(map(column_name, PHOTO_COLUMNS))
# One table often holds a model's captions beside people's, and is given in both roles.
_PEOPLE = ("reference", "references")
_MODEL = ("prediction", "pred", "predictedcaption", "generatedcaption", "generated", "hypothesis")
CAPTION_KEYS = (*_MODEL, *(key for key in TEXT_COLUMNS if key not in _PEOPLE))
REFERENCE_KEYS = (*_PEOPLE, *DATASET_KEYS)


@dataclass
class CaptionFile:
    """`texts` by key. A key is the photo's name, or else its id. In COCO's files it is the id."""

    path: Path
    texts: dict[str, list[str]] = field(default_factory=dict)
    files: dict[str, str] = field(default_factory=dict)  # the file name of a key that is none
    failed: list[str] = field(default_factory=list)  # photos that have an error for a caption
    ids: dict[str, str] = field(default_factory=dict)  # the keys of the ids that it states
    counted: bool = False  # whether those ids may only count the rows


def read_captions(path: Path, hints: Hints = NO_HINTS) -> CaptionFile:
    """A file with exactly one caption a photo."""
    found = _read(path, CAPTION_KEYS, hints)
    for name, texts in found.texts.items():
        if len(texts) != 1:
            raise UserError(f"{path} has {len(texts)} captions for {name!r:.120}; it needs one.")
    return found


def read_references(path: Path, hints: Hints = NO_HINTS) -> CaptionFile:
    """A file with any number of captions a photo. Blank ones are dropped."""
    found = _read(path, REFERENCE_KEYS, hints)
    found.texts = {name: [t for t in texts if t.strip()] for name, texts in found.texts.items()}
    return found


def _read(path: Path, keys: Sequence[str], hints: Hints) -> CaptionFile:
    shape, records = read_records(path, keys, hints)
    found = CaptionFile(path)
    for record in records:
        key = record.id if shape == "coco" else record.photo
        if record.texts is not None:
            found.texts.setdefault(key, []).extend(record.texts)
        elif record.error:
            found.failed.append(key)
        elif shape != "coco":
            raise UserError(f"{path}, {record.where}, has no “caption” for {key!r:.120}.")
        if key != record.photo:
            found.files[key] = record.photo
        if record.is_known_by_id(shape) or record.id and not record.id.isdigit():
            found.ids[record.id] = key
            found.counted |= record.id_column == "id"
    if not found.texts:
        raise UserError(f"{path} holds no captions.")
    return found
