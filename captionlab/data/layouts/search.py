"""Looks for captions in a folder whose files have none of the usual names."""

import re
from collections.abc import Sequence
from pathlib import Path

from captionlab.data.layouts import metadata
from captionlab.data.layouts.index import PhotoIndex
from captionlab.data.layouts.splits import split_named
from captionlab.data.records import Hints, Table, read_records
from captionlab.errors import UserError

SUFFIXES = (*metadata.SUFFIXES, ".json", ".txt", ".token")
_MOST_FILES = 12  # of one kind; more are a file a photo
_CAPTIONS = re.compile("token|caption|description", re.IGNORECASE)  # in the name of a .txt file
_PACKED = {
    (".xlsx", ".xls", ".ods"): "is a workbook. Save it as metadata.csv.",
    (".parquet", ".arrow"): "cannot be read as it is. Convert it to photos and a metadata.csv.",
    (".tar", ".tgz", ".gz", ".zip", ".7z", ".rar"): "is an archive. Unpack it first.",
}


def tables_of_photos(
    files: Sequence[Path], index: PhotoIndex, hints: Hints
) -> tuple[dict[Path, Table], list[UserError]]:
    """The files that give these photos captions, and why other tables do not."""
    found: dict[Path, Table] = {}
    unmatched: dict[Path, Table] = {}
    faults = []
    for path in _candidates(files):
        try:
            table = read_records(path, hints=hints)
            named = any(map(index.holds, metadata.photos_of(path, table, index)))
        except UserError as fault:
            is_note = path.suffix.lower() == ".txt" and not _CAPTIONS.search(path.stem)
            likely = not is_note and (index.photos or path.suffix != ".json")
            faults += [fault] if likely else []
            continue
        meant = path.suffix.lower() in metadata.SUFFIXES or path.stem in ("metadata", "captions")
        if named or meant:
            (found if named else unmatched)[path] = table
    sources: dict[str, Path] = {}
    for path in found:
        split = split_named(*reversed(index.name(path).split("/")))
        other = sources.get(split) or sources.get("") or (not split and next(iter(found)))
        if other and other != path:
            both = f"{index.name(other)} and {index.name(path)}"
            raise UserError(f"{index.root} holds both {both}, with captions. {metadata.CHOOSE}")
        sources[split] = path
    # A lone table whose photos are all missing is read, so that the check names them.
    lone = unmatched if len(unmatched) == 1 and not any(p.suffix == ".txt" for p in files) else {}
    return found or lone, faults


def nothing_found(files: Sequence[Path], index: PhotoIndex) -> UserError:
    for suffixes, remedy in _PACKED.items():
        if packed := [path for path in files if path.suffix.lower() in suffixes]:
            return UserError(f"{packed[0]} {remedy}")
    return UserError(
        f"{index.root} holds {len(index.photos):,} photos and no captions. Add a metadata.csv with "
        "the columns file_name and caption, a .txt file beside each photo, or COCO annotations."
    )


def _candidates(files: Sequence[Path]) -> list[Path]:
    """Flickr8k and BLIP each ship a second copy of their captions, which is left out."""
    kinds = ([path for path in files if path.suffix.lower() == suffix] for suffix in SUFFIXES)
    few = (path for kind in kinds if len(kind) <= _MOST_FILES for path in kind)
    return [path for path in few if not path.stem.endswith((".lemma.token", "_gt"))]
