"""Tables of captions, such as the `metadata.csv` of Hugging Face's ImageFolder."""

import re
from collections.abc import Mapping, Sequence
from functools import cache, partial
from pathlib import Path

from captionlab.data.dataset import Dataset
from captionlab.data.layouts.index import PhotoIndex
from captionlab.data.layouts.splits import Collector, split_named
from captionlab.data.records import DATASET_KEYS, NO_HINTS, Hints, Record, Table, read_records
from captionlab.data.textfile import read_text
from captionlab.errors import UserError

SUFFIXES = (".csv", ".tsv", ".jsonl")
CAPTION = DATASET_KEYS
CHOOSE = "Remove one, or give the path of the one to use as the dataset."


def find_tables(files: Sequence[Path], top: Path) -> list[Path]:
    """Tables named `metadata` or `captions` in any folder; else `train.csv` and its kin on top."""
    tables = [path for path in files if path.suffix.lower() in SUFFIXES]
    named = [path for path in tables if path.stem.lower() in ("metadata", "captions")]
    for first, second in zip(named, named[1:], strict=False):
        if first.parent == second.parent:
            raise UserError(f"{first.parent} holds both {first.name} and {second.name}. {CHOOSE}")
    flickr = [path for path in files if path.name.lower() == "captions.txt" and path.parent == top]
    return named or flickr or [p for p in tables if p.parent == top and split_named(p.stem)]


def read(tables: Sequence[Path], index: PhotoIndex, hints: Hints = NO_HINTS) -> Dataset:
    """A photo may have several rows, several caption columns, or a list of captions."""
    return collect({path: read_records(path, hints=hints) for path in tables}, index)


def collect(tables: Mapping[Path, Table], index: PhotoIndex) -> Dataset:
    """The dataset of tables that have been read."""
    collector = Collector(index)
    for path, table in tables.items():
        add_table(collector, path, table, split_named(path.stem))
    for folder in {path.parent for path in tables}:
        _add_split_lists(collector, folder)
    collector.add_uncaptioned()
    return collector.dataset("metadata")


def add_table(collector: Collector, path: Path, table: Table, split: str) -> None:
    """`split` is for the rows that state none."""
    index = collector.index
    collector.tables.append(path)
    photos = photos_of(path, table, index)
    for record, photo in zip(table.records, photos, strict=True):
        if record.split and not split_named(record.split):
            raise UserError(
                f"{index.name(path)}, {record.where}, has the split “{record.split}”. "
                "Use train, val or test."
            )
        texts = record.texts or ([] if table.shape == "coco" else [""])
        collector.add(photo, texts, split_named(record.split) or split)
        if record.is_known_by_id(table.shape):
            collector.ids[record.id] = index.name(photo)
            collector.counted |= record.id_column == "id"


def photos_of(path: Path, table: Table, index: PhotoIndex) -> list[Path]:
    """Each row's photo. Ids serve where no name does, unless they may only count the rows."""
    beside = index.root if table.shape == "karpathy" else path.parent
    find = cache(partial(index.find, beside=beside))
    photos = [find(record.photo) for record in table.records]
    if table.shape == "karpathy":  # Its folders are often merged into one.
        moved = (find(photo.name) for photo in photos if not index.holds(photo))
        return [photo if index.holds(photo) else next(moved) for photo in photos]
    if table.shape == "coco" or any(map(index.holds, photos)):
        return photos
    by_id = [find(record.id or record.photo) for record in table.records]
    if found := [r for r, p in zip(table.records, by_id, strict=True) if index.holds(p)]:
        _refuse_counted(path, found[0], index.name(find(found[0].id)))
        return by_id
    return photos


def _refuse_counted(path: Path, record: Record, photo: str) -> None:
    if record.id_column == "id" and record.id.isdigit():
        raise UserError(
            f"{path.name}, {record.where}, names {record.photo!r:.120}, which is not there, and "
            f"its id would mean {photo}. If the ids name the photos, add --photo-column id."
        )


def _add_split_lists(collector: Collector, folder: Path) -> None:
    """Flickr8k lists each split's photos in a file such as Flickr_8k.devImages.txt."""
    for path in sorted(folder.glob("*Images.txt")):
        if split := split_named(re.sub("Images$", "", path.stem)):
            for photo in (collector.index.find(name, folder) for name in read_text(path).split()):
                if collector.holds(photo):
                    collector.add(photo, [], split)
