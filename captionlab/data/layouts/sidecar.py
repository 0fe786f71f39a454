"""Photos with a text file each, one caption a line."""

from collections.abc import Sequence
from pathlib import Path

from captionlab.data.dataset import Dataset
from captionlab.data.layouts.index import PhotoIndex
from captionlab.data.layouts.splits import Collector
from captionlab.data.scan import NOTES
from captionlab.data.textfile import read_text

SUFFIXES = (".txt", ".caption")
MAX_BYTES = 1_000_000
_TEXT_FOLDERS = ("text", "texts", "text_c10", "captions")


def find_files(files: Sequence[Path]) -> list[Path]:
    """Text files other than a README or a licence."""
    return [p for p in files if p.suffix.lower() in SUFFIXES and p.stem.lower() not in NOTES]


def read_captions(path: Path, encoding: str = "") -> list[str]:
    """The filled lines of a caption file."""
    lines = read_text(path, MAX_BYTES, encoding).split("\n")
    return [text for line in lines if (text := line.strip())]


def read(texts: Sequence[Path], index: PhotoIndex, encoding: str = "") -> Dataset:
    collector = Collector(index)
    for text in texts:
        if photo := photo_of(text, index):
            collector.add(photo, read_captions(text, encoding))
        else:
            collector.add(text, [])  # It stands in for its photo, so that the check names it.
    collector.add_uncaptioned()
    return collector.dataset("text files")


def photo_of(text: Path, index: PhotoIndex) -> Path | None:
    """`a.txt` or `a.jpg.txt` lies beside `a.jpg`, or in a tree of its own such as `captions/`."""
    *folders, _ = index.name(text).split("/")
    at = next((i for i, folder in enumerate(folders) if folder.lower() in _TEXT_FOLDERS), None)
    if at is None:
        photo = index.find(text.stem, text.parent, nearby=True)
    else:  # In `train/captions/a.txt`, the photo is somewhere under `train/`.
        name = "/".join([*folders[at + 1 :], text.stem])
        photo = index.find(name, index.root.joinpath(*folders[:at]))
    return photo if index.holds(photo) else None
