"""Dataset layouts, recognised by their files.

A reader drops nothing: a caption without a photo, or a photo without captions, stays in the
dataset for `captionlab.data.check` to report.
"""

import tomllib
from dataclasses import replace
from pathlib import Path

from captionlab.data import drawn
from captionlab.data.dataset import Dataset
from captionlab.data.layouts import annotations, cub, metadata, sidecar
from captionlab.data.layouts.index import PhotoIndex
from captionlab.data.scan import could_be_photo, is_junk, walk
from captionlab.data.textfile import read_text
from captionlab.errors import UserError

OPTIONS = "dataset.toml"


def load_dataset(root: str | Path) -> Dataset:
    """Read `drawn-birds`, the dataset in a folder, or one that a table or JSON file describes."""
    if drawn.is_named(root):
        return drawn.read()
    path = Path(root).expanduser().resolve()
    if not path.exists():
        raise UserError(f"The dataset {root} does not exist.")
    dataset = _read_folder(_unwrap(path)) if path.is_dir() else _read_file(path)
    if (dataset.root / OPTIONS).is_file():
        return replace(dataset, cropped=_says_cropped(dataset.root / OPTIONS))
    return dataset


def _unwrap(folder: Path) -> Path:
    """Step through the lone folders that unpacking an archive leaves."""
    for _ in range(4):
        try:
            entries = [entry for entry in folder.iterdir() if not is_junk(entry.name)]
        except OSError:
            break  # `walk` words the fault.
        if len(entries) != 1 or not entries[0].is_dir() or cub.recognises(folder):
            break
        folder = entries[0]
    return folder


def _read_folder(root: Path) -> Dataset:
    if cub.recognises(root):
        return cub.read(root)
    files = list(walk(root))
    index = PhotoIndex(root, files)
    if tables := metadata.find_tables(files, root):
        return metadata.read(tables, index)
    if dataset := annotations.read(annotations.find_files(files, root), index):
        return dataset
    texts = sidecar.find_files(files)
    lone = [path for path in files if path.suffix.lower() in metadata.SUFFIXES]
    if len(lone) == 1 and not texts:
        return metadata.read(lone, index)
    if texts:
        return sidecar.read(texts, index)
    if tables := [p for p in files if p.name.lower() in ("metadata.json", "captions.json")]:
        return metadata.read(tables, index)
    if sheets := [path for path in files if path.suffix.lower() in (".xlsx", ".xls", ".ods")]:
        raise UserError(f"{sheets[0]} is a workbook. Save it as metadata.csv.")
    raise UserError(
        f"{root} holds {len(index.photos):,} photos and no captions. Add a metadata.csv with the "
        "columns file_name and caption, a .txt file beside each photo, or COCO annotations."
    )


def _read_file(path: Path) -> Dataset:
    suffix = path.suffix.lower()
    if suffix not in (*metadata.SUFFIXES, ".txt", ".json"):
        raise UserError(f"{path} is no folder, table or JSON file. If it is an archive, unpack it.")
    root, files = path.parent, list(walk(path.parent))
    if root.name.lower().startswith(("annot", "caption")) and not any(map(could_be_photo, files)):
        root, files = root.parent, list(walk(root.parent))
    index = PhotoIndex(root, files)
    return (suffix == ".json" and annotations.read([path], index)) or metadata.read([path], index)


def _says_cropped(path: Path) -> bool:
    try:
        options = tomllib.loads(read_text(path, max_bytes=100_000))
    except tomllib.TOMLDecodeError:
        options = {}
    if set(options) != {"cropped"} or not isinstance(options["cropped"], bool):
        raise UserError(f"{path} should hold one line: cropped = true, or cropped = false.")
    return options["cropped"]
