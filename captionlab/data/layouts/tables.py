"""Makes a dataset of tables: Hugging Face's `metadata.csv`, COCO's files, Karpathy's and others."""

import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

from captionlab.data.columns import Hints
from captionlab.data.dataset import Dataset
from captionlab.data.layouts.index import PhotoIndex
from captionlab.data.layouts.splits import split_named, split_up
from captionlab.data.records import RecordFile, read_table
from captionlab.data.scan import walk
from captionlab.data.sources import describe
from captionlab.data.textfile import read_text
from captionlab.errors import UserError

if TYPE_CHECKING:
    from pandas import DataFrame

Given: TypeAlias = "str | Path | DataFrame"


class Placed(NamedTuple):
    """A table, with each row's photo."""

    table: RecordFile
    path: Path  # It is made up for a table that is not in the dataset's folder.
    photos: list[Path]
    split: str  # the one that its name gives, for rows that state none


def place(table: RecordFile, index: PhotoIndex) -> Placed:
    """Find each row's photo."""
    path = table.source.path
    path = path if path.is_relative_to(index.root) else index.root / path.name
    is_karpathy = table.shape == "karpathy"  # Its folders are often merged into one.
    beside = index.root if is_karpathy else path.parent
    written = [record.photo + record.number for record in table.records]
    if table.records[0].number and not any(index.candidates(name, beside) for name in written):
        written = [record.photo for record in table.records]  # No photo is itself named a#1.jpg.
    found = index.find_all(written, beside, merged=is_karpathy)
    photos = [found[name] for name in written]
    if is_karpathy:
        return Placed(table, path, photos, "")
    names = index.name(path).split("/") if table.shape == "coco" else [path.stem]
    return Placed(table, path, photos, split_named(*reversed(names)))


def collect(found: Sequence[Placed], index: PhotoIndex, hints: Hints) -> Dataset:
    """A photo may have several rows, several caption columns, or a list of captions."""
    if hints.caption_per:
        raise UserError(
            f"caption_per is for a text file beside each photo, but the captions are in "
            f"{found[0].table.source.path}. Leave it out."
        )
    captions, ids = defaultdict[Path, list[str]](list), {}
    layout = shape if (shape := found[0].table.shape) in ("coco", "karpathy") else "metadata"
    splits = _split_lists({placed.path.parent for placed in found}, index, hints.encoding)
    for table, path, photos, named in found:
        for record, photo in zip(table.records, photos, strict=True):
            captions[photo] += record.texts or ([] if shape == "coco" else [""])
            split = split_named(record.split) if record.split else named
            if record.split and not split:
                fault = f"has the split “{record.split}”. Use train, val or test."
                raise UserError(f"{index.name(path)}, {record.where}, {fault}")
            if split and splits.setdefault(photo, split) != split:
                raise UserError(
                    f"{index.name(photo)} is in both the {splits[photo]} and the {split} split. "
                    "Keep all the captions of a photo in one."
                )
            if record.id and table.states_ids:
                ids[record.id] = index.name(photo)
    uncaptioned = [p for p in index.photos if p not in captions and layout == "metadata"]
    dataset = split_up(index, captions | dict.fromkeys(uncaptioned, []), splits)
    return replace(
        dataset,
        layout=layout,
        notes=(*describe([placed.table.source for placed in found], index.root), *dataset.notes),
        ids=ids,
        counted=bool(ids) and found[0].table.id_column == "id",
        tables={placed.path: placed.table.columns for placed in found},
    )


def _split_lists(folders: set[Path], index: PhotoIndex, encoding: str) -> dict[Path, str]:
    """Flickr8k lists each split's photos in a file such as Flickr_8k.devImages.txt."""
    splits: dict[Path, str] = {}
    for path in sorted(path for folder in folders for path in folder.glob("*Images.txt")):
        if split := split_named(path.stem.removesuffix("Images")):
            names = read_text(path, encoding=encoding).split()
            splits |= dict.fromkeys(index.find_all(names, path.parent).values(), split)
    return splits


def read_apart(given: Given, images: str | Path, hints: Hints) -> Dataset:
    """A table that lies apart from its photos, as a DataFrame does.

    Without `images`, the rows hold paths, and the dataset's folder is their shared one.
    """
    is_file = isinstance(given, str | os.PathLike)
    table = read_table(Path(given).expanduser().resolve() if is_file else given, hints)
    if images:
        folder = Path(images).expanduser().resolve()
        index = PhotoIndex(folder, walk(folder))
        return collect([place(table, index)], index, hints)
    written = (Path(r.photo + r.number).expanduser().absolute() for r in table.records)
    paths = [Path(os.path.normpath(path)) for path in written]
    if not (present := [path for path in dict.fromkeys(paths) if path.is_file()]):
        raise UserError(
            f"The DataFrame's photos, such as {table.records[0].photo!r:.120}, are not at those "
            "paths. Name their folder: captionlab.load_dataset(table, images=FOLDER)."
        )
    index = PhotoIndex(Path(os.path.commonpath([path.parent for path in paths])), present)
    return collect([Placed(table, index.root / table.source.path, paths, "")], index, hints)
