"""CUB-200-2011 with captions, as StackGAN and AttnGAN lay it out."""

import io
import pickle
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import NoReturn

import numpy as np

from captionlab.data.dataset import Dataset, Sample
from captionlab.data.layouts.sidecar import MAX_BYTES
from captionlab.data.layouts.splits import hold_out
from captionlab.data.photos import Box, PhotoError, photo_size
from captionlab.data.scan import could_be_photo, walk
from captionlab.data.sources import Source, describe
from captionlab.data.textfile import read_and_guess, read_text
from captionlab.errors import UserError

# Archive tools often unpack into a folder of the archive's name, which doubles it.
PHOTO_HOMES = ("CUB_200_2011", "CUB_200_2011/CUB_200_2011", ".")
TEXT_FOLDERS = ("text/text", "text", "text_c10/text_c10", "text_c10", "cvpr2016_cub/text_c10")
MAX_SPLIT_BYTES = 50_000_000
POINTS = 15  # the body parts that CUB marks in each photo


class _DataOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> NoReturn:
        raise pickle.UnpicklingError(f"it refers to {module}.{name}, which is never run")


def read_cub(path: Path, encoding: str) -> Dataset | None:
    """CUB-200-2011 with its captions.

    Every tenth training species, in name order from the fifth, is held out for validation.
    """
    marks = ("CUB_200_2011", "train/filenames.pickle", "test/filenames.pickle")
    if not any((path / mark).exists() for mark in marks):
        return None
    root = path.resolve()
    home = _home(root)
    texts = next((root / name for name in TEXT_FOLDERS if (root / name).is_dir()), None)
    if home is None or texts is None:
        lacking = "CUB_200_2011/images" if home is None else "captions in text/ or text_c10/"
        raise UserError(f"{root} looks like CUB, but has no {lacking}. See `captionlab prepare`.")
    boxes = _boxes(home)
    images = home / "images"
    photos = filter(could_be_photo, walk(images))
    present = {"/".join((*p.parts[len(images.parts) : -1], p.stem)) for p in photos}
    listed = _split_names(root, present)
    sources: list[Source] = []

    def sample(name: str) -> Sample:
        path, file, captions = images / f"{name}.jpg", texts / f"{name}.txt", list[str]()
        if file.is_file():
            text, guess = read_and_guess(file, MAX_BYTES, encoding)
            captions = [caption for line in text.split("\n") if (caption := line.strip())]
            example = (name, captions[0]) if captions else None
            sources.append(Source(file, guess, "a caption a line", example))
        box = _box(path, boxes[name]) if name in boxes else None
        return Sample(name, path, tuple(captions), name.split("/")[0], box)

    train, test = (list(map(sample, sorted(names))) for names in listed)
    notes = describe(sources, root)
    if unlisted := present.difference(*listed):
        notes.append(f"Photos in no split file: {len(unlisted):,} (left out), as {min(unlisted)}")
    cropped = not boxes
    dataset = Dataset(root, "cub", train, [], test, cropped, tuple(notes), subject="birds")
    held_out = set(sorted({sample.group for sample in train})[4::10])
    if not held_out or not held_out.isdisjoint(sample.group for sample in test):
        # Too few species, or a split by photo, where no species is new at test time.
        return hold_out(dataset, test=False)
    val = [sample for sample in train if sample.group in held_out]
    return replace(dataset, train=[s for s in train if s.group not in held_out], val=val)


def read_names(path: Path) -> set[str]:
    """The photo names in a split pickle of Python 2 or 3. It can hold data only."""
    try:
        if path.stat().st_size > MAX_SPLIT_BYTES:
            raise ValueError("it is too large")
        data = path.read_bytes()
        if data.startswith(b"(l"):  # A text pickle, whose line ends Git for Windows rewrites.
            data = data.replace(b"\r\n", b"\n")
        names = _DataOnly(io.BytesIO(data), encoding="bytes").load()
        if not isinstance(names, list | tuple):
            raise ValueError(f"it holds a {type(names).__name__}")
        found = {
            (name if isinstance(name, str) else name.decode()).replace("\\", "/") for name in names
        }
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise UserError(f"{path} is not a list of photo names ({error}).") from None
    for name in found:
        if name.startswith("/") or ":" in name or "\0" in name or ".." in PurePosixPath(name).parts:
            raise UserError(f"{path} names {name!r}, which is outside the dataset.")
    return {name.removesuffix(".jpg") for name in found}


def read_points(root: Path) -> dict[str, np.ndarray]:
    """Each photo's (POINTS, 2) part points in pixels, NaN where a part is out of sight."""
    home = _home(root) or root
    path = home / "parts" / "part_locs.txt"
    if not path.exists():
        return {}
    names = _photo_names(home)
    points: dict[str, np.ndarray] = {}
    for line, key, rest in _numbered(path):
        try:
            part, x, y, visible = map(float, rest.split())
            if part not in range(1, POINTS + 1) or not abs(x) + abs(y) < 1e6:
                raise ValueError
            if names[key] not in points:
                points[names[key]] = np.full((POINTS, 2), np.nan)
        except (ValueError, KeyError):
            raise UserError(
                f"{path}, line {line}, should be an id of images.txt, a part from 1 to {POINTS}, "
                "x, y, and 1 or 0 for whether it is visible."
            ) from None
        if visible:
            points[names[key]][int(part) - 1] = x, y
    return points


def _home(root: Path) -> Path | None:
    return next((root / name for name in PHOTO_HOMES if (root / name / "images").is_dir()), None)


def _photo_names(home: Path) -> dict[str, str]:
    """Each id of images.txt, with its photo's "species/name"."""
    rows = _numbered(home / "images.txt")
    return {key: rest.replace("\\", "/").removesuffix(".jpg") for _, key, rest in rows}


def _split_names(root: Path, names: set[str]) -> tuple[set[str], set[str]]:
    paths = [root / split / "filenames.pickle" for split in ("train", "test")]
    if any(path.exists() for path in paths):
        train, test = (read_names(path) if path.exists() else set() for path in paths)
        if both := train & test:
            raise UserError(f"{min(both)} is in both the train and the test split of {root}.")
        return train, test
    listed = [root / folder / "testclasses.txt" for folder in (".", "cvpr2016_cub")]
    if path := next(filter(Path.is_file, listed), None):  # Reed et al.'s own archive
        unseen = set(read_text(path).split())
    else:
        unseen = set(sorted({name.split("/")[0] for name in names})[3::4])
    test = {name for name in names if name.split("/")[0] in unseen}
    return names - test, test


def _box(path: Path, pixels: list[float]) -> Box | None:
    x, y, w, h = pixels
    try:
        width, height = photo_size(path)
    except PhotoError:
        return None  # The check reports the photo.
    return Box(x / width, y / height, (x + w) / width, (y + h) / height)


def _boxes(home: Path) -> dict[str, list[float]]:
    """Each photo's x, y, width and height in pixels."""
    path = home / "bounding_boxes.txt"
    if not path.exists():
        return {}
    names = _photo_names(home)
    boxes = {}
    for line, key, rest in _numbered(path):
        try:
            x, y, w, h = map(float, rest.split())
            if not (w > 0 and h > 0 and abs(x) + abs(y) + w + h < 1e6):
                raise ValueError
            boxes[names[key]] = [x, y, w, h]
        except (ValueError, KeyError):
            raise UserError(
                f"{path}, line {line}, should be an id of images.txt, then x, y, width and height."
            ) from None
    return boxes


def _numbered(path: Path) -> list[tuple[int, str, str]]:
    """Each filled line's number, first word and remainder."""
    rows = enumerate((line.split(None, 1) for line in read_text(path).split("\n")), 1)
    return [(line, row[0], "".join(row[1:]).strip()) for line, row in rows if row]
