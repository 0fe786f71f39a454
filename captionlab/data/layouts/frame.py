"""A table that lies apart from its photos, as a DataFrame does, as a dataset."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from captionlab.data.columns import Hints
from captionlab.data.dataset import Dataset
from captionlab.data.layouts.index import PhotoIndex
from captionlab.data.layouts.tables import Placed, collect, place
from captionlab.data.records import read_table
from captionlab.data.scan import walk
from captionlab.errors import UserError

if TYPE_CHECKING:
    from pandas import DataFrame

Given: TypeAlias = "str | Path | DataFrame"


def read_apart(given: Given, images: str | Path, hints: Hints) -> Dataset:
    """Without `images`, the rows hold paths, and the dataset's folder is their shared one."""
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
