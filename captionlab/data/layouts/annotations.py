"""Captions in JSON: COCO's annotation files, and Karpathy's splits of COCO and Flickr."""

from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from captionlab.data.dataset import Dataset
from captionlab.data.layouts.index import PhotoIndex
from captionlab.data.layouts.metadata import CHOOSE, add_table
from captionlab.data.layouts.splits import Collector, split_named
from captionlab.data.records import NO_HINTS, Hints, Table, read_records
from captionlab.data.table import NoCaptions
from captionlab.data.textfile import read_text
from captionlab.errors import UserError

# COCO's other annotations come in the same archive, and run to 470 MB.
_NOT_CAPTIONS = ("instances", "person_keypoints", "panoptic", "stuff", "image_info")
_LIKELY = ("caption", "dataset", "annotation", "coco", "karpathy")
_MOST_FILES = 12  # more are a file a photo


def find_files(files: Sequence[Path], top: Path) -> list[Path]:
    """JSON files near the top that may hold captions."""
    found = [
        path
        for path in files
        if path.suffix.lower() == ".json"
        and top in path.parents[:3]
        and not path.name.lower().startswith(_NOT_CAPTIONS)
    ]
    likely = [path for path in found if any(word in path.name.lower() for word in _LIKELY)]
    found = likely or found
    found = [p for p in found if not p.stem.endswith("_gt")] or found  # BLIP's copies, for scoring
    return found if len(found) <= _MOST_FILES else []


def read(paths: Sequence[Path], index: PhotoIndex, hints: Hints = NO_HINTS) -> Dataset | None:
    """None if no file is of either kind."""
    tables: dict[Path, Table] = {}
    for path in paths:
        text = read_text(path, encoding=hints.encoding)
        likely = '"sentences"' in text or '"annotations"' in text
        del text
        with suppress(NoCaptions):
            tables |= {path: read_records(path, hints=hints)} if likely else {}
    return collect(tables, index)


def collect(tables: Mapping[Path, Table], index: PhotoIndex) -> Dataset | None:
    """Karpathy's file wins over COCO's: it splits the same photos anew."""
    for shape in ("karpathy", "coco"):
        collector, sources = Collector(index), dict[str, Path]()
        for path in (path for path, table in tables.items() if table.shape == shape):
            split = split_named(*reversed(index.name(path).split("/"))) if shape == "coco" else ""
            if (first := sources.setdefault(split, path)) != path:
                both = f"{index.name(first)} and {index.name(path)}"
                raise UserError(f"{both} both give the captions of a split. {CHOOSE}")
            add_table(collector, path, tables[path], split)
        if sources:
            return collector.dataset(shape)
    return None
