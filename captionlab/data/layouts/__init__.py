"""Dataset layouts, recognised by their files.

A reader drops nothing: a caption without a photo, or a photo without captions, stays in the
dataset for `captionlab.data.check` to report.
"""

import os
import tomllib
from collections.abc import Iterator
from dataclasses import asdict, replace
from pathlib import Path

from captionlab.data.columns import NO_HINTS, Hints
from captionlab.data.dataset import Dataset
from captionlab.data.layouts.index import PhotoIndex
from captionlab.data.layouts.search import SUFFIXES, read_folder
from captionlab.data.layouts.tables import Given, collect, place, read_apart
from captionlab.data.records import read_table, way_out
from captionlab.data.scan import could_be_photo, is_junk, walk
from captionlab.data.textfile import read_text
from captionlab.errors import UserError
from captionlab.faults import guarded
from captionlab.tables import LAYOUTS


def load_dataset(root: Given, hints: Hints = NO_HINTS, *, images: str | Path = "") -> Dataset:
    """Read an entry of `LAYOUTS`, a folder, a table or JSON file, or a DataFrame.

    `images` is the folder of a table's photos. A DataFrame that holds their paths needs none.
    """
    if images or not isinstance(root, str | os.PathLike):
        return read_apart(root, images, hints)
    given = Path(root).expanduser()
    if given.is_file():
        with way_out(given.parent):
            home = _home_of(given.resolve())
            cropped, hints = _read_options(home, hints)
            index = PhotoIndex(home, walk(home))
            dataset = collect([place(read_table(given.resolve(), hints), index)], index, hints)
    else:
        cropped, dataset = _read_directory(given, hints)
    return dataset if cropped is None else replace(dataset, cropped=cropped)


def _read_directory(given: Path, hints: Hints) -> tuple[bool | None, Dataset]:
    """What its options say of `cropped`, and the dataset. A layout may answer to a bare name."""
    for folder in _lone_folders(given):
        cropped, own_hints = _read_options(folder, hints)
        for name in LAYOUTS:
            if dataset := _read_layout(name, folder, own_hints):
                return cropped, dataset
    if not folder.is_dir():
        raise UserError(f"The dataset {given} does not exist.")
    with way_out(folder):
        return cropped, read_folder(folder.resolve(), own_hints)


def _check_dataset(dataset: object, *arguments: object) -> str | None:
    return None if isinstance(dataset, Dataset | None) else "a Dataset, or None"


def _read_layout(name: str, folder: Path, hints: Hints) -> Dataset | None:
    read = guarded(f"{LAYOUTS.noun} {name}", LAYOUTS[name].function, _check_dataset)
    dataset: Dataset | None = read(folder, hints.encoding)
    if dataset and (hints.photo_column or hints.caption_column or hints.caption_per):
        raise UserError(
            f"{folder} is in the {name} layout, which has no columns and takes no caption_per. "
            "Leave those out, or give a table's path as the dataset."
        )
    return dataset


def _read_options(root: Path, given: Hints) -> tuple[bool | None, Hints]:
    """What its dataset.toml says of `cropped`, and that file's hints under the `given` ones."""
    path, types = root / "dataset.toml", {"cropped": bool} | dict.fromkeys(asdict(given), str)
    fault = UserError(
        f"{path} may hold cropped = true or cropped = false, and names in quotes for encoding, "
        "photo_column, caption_column and caption_per."
    )
    try:
        options = tomllib.loads(read_text(path, max_bytes=100_000)) if path.is_file() else {}
    except (tomllib.TOMLDecodeError, RecursionError):
        raise fault from None
    nested = any(isinstance(value, dict | list) for value in options.values())
    if nested and not options.keys() & types:  # It is another tool's, such as kohya's.
        return None, given
    if any(type(value) is not types.get(key) for key, value in options.items()):
        raise fault
    hints = {key: value or options.get(key, "") for key, value in asdict(given).items()}
    return options.get("cropped"), Hints(**hints)


def _lone_folders(folder: Path) -> Iterator[Path]:
    """`folder`, and then each lone folder in it, such as unpacking an archive leaves."""
    yield folder
    for _ in range(4):
        try:
            entries = [entry for entry in folder.iterdir() if not is_junk(entry.name)]
        except OSError:
            return  # `walk` words the fault.
        if len(entries) != 1 or not entries[0].is_dir():
            return
        folder = entries[0]
        yield folder


def _home_of(table: Path) -> Path:
    """The folder of a table's photos: its own, or the one above `annotations/` and the like."""
    if table.suffix.lower() not in SUFFIXES:
        raise UserError(f"{table} is no folder, table or JSON file. Unpack it, or convert it.")
    name = table.parent.name.lower()
    apart = name.startswith(("annot", "caption")) or name.endswith("text")
    above = apart and not any(map(could_be_photo, walk(table.parent)))
    return table.parent.parent if above else table.parent
