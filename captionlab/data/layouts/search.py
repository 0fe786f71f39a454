"""Which files in a folder hold its captions. Two that could both be meant are refused."""

import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from captionlab.data.columns import Hints, NoCaptions, WhichColumn
from captionlab.data.dataset import Dataset
from captionlab.data.layouts import sidecar
from captionlab.data.layouts.index import PhotoIndex
from captionlab.data.layouts.splits import split_named
from captionlab.data.layouts.tables import Placed, collect, place
from captionlab.data.records import read_table
from captionlab.data.scan import walk
from captionlab.data.sources import listed
from captionlab.errors import UserError

TABLES = (".csv", ".tsv", ".jsonl")
SUFFIXES = (*TABLES, ".json", ".txt", ".token")
_MOST_FILES = 12  # of JSON or text; more are a file a photo
_USUAL = re.compile(r"metadata|captions|_?annotations?(\.coco)?|dataset(_\w+)?", re.IGNORECASE)
_ABOUT_CAPTIONS = re.compile("token|caption|description", re.IGNORECASE)
# COCO's other annotations, which run to 470 MB, and Flickr8k's and BLIP's second copies.
_NEVER = re.compile(r"(instances|person_key|panoptic|stuff|image_info|coco.*_gt).*json|.*lemma.*")
_CHOOSE = "Either could be the captions. Move one out, or give one table's path as the dataset."
_PACKED = ".xlsx .xls .ods .parquet .arrow .tar .tgz .gz .zip .7z .rar".split()


def read_folder(root: Path, hints: Hints) -> Dataset:
    """Take `metadata` tables, else tables of the usual names, else text files, else any table."""
    files = list(walk(root))
    index = PhotoIndex(root, files)
    pairs = sidecar.pair(files, index)
    column = hints.caption_column or hints.photo_column  # To name one is to ask for a table.
    has_sidecars = not column and 2 * len(set(pairs.values()) - {None}) > len(index.photos)
    metadata, usual, others = _groups([path for path in files if not pairs.get(path)])
    faults: list[UserError] = []
    for group in (metadata, usual, [] if has_sidecars else others):
        tables = [t for path in group if (t := _read(path, index, hints, faults))]
        # A table whose photos are all missing is read too, so that the check names them.
        meant = [t for t in tables if _says_captions(t.path) or t.table.shape == "coco"]
        if found := [t for t in tables if any(map(index.holds, t.photos))] or meant:
            break
    if found and has_sidecars and group is usual:
        raise UserError(f"{root} holds both {found[0].path.name} and text files. {_CHOOSE}")
    if not (found or any(pairs.values())):
        packed = [f"Unpack {p.name}, or save it as CSV. " for p in files if p.suffix in _PACKED]
        nothing = UserError(
            f"{root} holds {len(index.photos):,} photos and no captions. {''.join(packed[:1])}They "
            "go in a metadata.csv with the columns file_name and caption, or in a.txt for a.jpg."
        )
        raise faults[0] if faults else nothing
    if column and not found:
        no_table = UserError(
            f"{root} has a text file for each photo, and no table with a column “{column}”. "
            "To read the text files, name no column."
        )
        raise next((fault for fault in faults if isinstance(fault, WhichColumn)), no_table)
    if any(placed.table.shape == "karpathy" for placed in found):  # It splits COCO's photos anew.
        found = [placed for placed in found if placed.table.shape != "coco"]
    _require_one_source(found, index)
    dataset = collect(found, index, hints) if found else sidecar.read(pairs, index, hints)
    left = [p for p in metadata + usual + others if p not in dataset.tables and p.suffix != ".txt"]
    notes = [f"Not read: {listed(left, root)}."] if left else []
    return replace(dataset, notes=(*dataset.notes, *notes))


def _groups(files: Sequence[Path]) -> tuple[list[Path], list[Path], list[Path]]:
    """The files that may be tables: those named `metadata`, those of usual names, and the rest."""
    files = [p for p in files if p.suffix.lower() in SUFFIXES and not _NEVER.fullmatch(p.name)]
    counts = Counter(path.suffix for path in files if path.suffix.lower() not in TABLES)
    files = [p for p in files if counts[p.suffix] <= _MOST_FILES or _USUAL.fullmatch(p.stem)]
    metadata = [p for p in files if p.stem.lower() == "metadata" and p.suffix.lower() in TABLES]
    usual = [path for path in files if _is_usual(path) and path not in metadata]
    # Without any for training, test_predictions.csv is no likelier than my-captions.csv.
    if all(split_named(path.stem) in ("val", "test") for path in usual):
        usual = []
    return metadata, usual, sorted(set(files).difference(metadata, usual))


def _is_usual(path: Path) -> bool:
    return bool(_USUAL.fullmatch(path.stem) or path.suffix != ".txt" and split_named(path.stem))


def _says_captions(path: Path) -> bool:
    """Whether its name alone shows that it is meant as a table of captions."""
    return path.suffix in TABLES or bool(_ABOUT_CAPTIONS.search(path.name))


def _read(path: Path, index: PhotoIndex, hints: Hints, faults: list[UserError]) -> Placed | None:
    """A fault stops all if the file may hold the captions. Else it is kept for a last resort."""
    try:
        return place(read_table(path, hints), index)
    except UserError as fault:
        if path.suffix.lower() == ".txt" and not _ABOUT_CAPTIONS.search(path.stem):
            return None
        is_meant = (_is_usual(path) or path.suffix in TABLES) and not isinstance(fault, NoCaptions)
        if isinstance(fault, WhichColumn):
            is_meant = fault.has_sentences and not hints.caption_column
        if is_meant:
            raise
        faults += [fault] if index.photos or path.suffix != ".json" else []
        return None


def _require_one_source(found: Sequence[Placed], index: PhotoIndex) -> None:
    """Tables may share out the photos, by split, by folder or in numbered parts."""
    owners: dict[Path, int] = {}
    for number, second in enumerate(found):
        sharing = {owners.setdefault(photo, number) for photo in second.photos}
        for earlier in sorted((sharing | {0}) - {number}):
            first = found[earlier]
            names = [index.name(first.path), index.name(second.path)]
            are_shards = len({re.sub(r"\d+-of-", "", name) for name in names}) == 1
            are_alike = len({re.sub(r".*/|\d", "", name) for name in names}) == 1
            have_splits = bool(first.split and second.split)
            if are_shards or have_splits and first.split != second.split:
                continue
            if earlier in sharing or not (are_alike or have_splits):
                raise UserError(f"{index.root} holds both {' and '.join(names)}. {_CHOOSE}")
