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


def read_captions(path: Path) -> list[str]:
    """The filled lines of a caption file."""
    return [text for line in read_text(path, MAX_BYTES).split("\n") if (text := line.strip())]


def read(texts: Sequence[Path], index: PhotoIndex) -> Dataset:
    """`a.txt` or `a.jpg.txt` lies beside `a.jpg`, or in a tree of its own such as `captions/`."""
    collector = Collector(index)
    for text in texts:
        *folders, _ = index.name(text).split("/")
        kept = [folder for folder in folders if folder.lower() not in _TEXT_FOLDERS]
        if kept == folders:
            photo = index.find(text.stem, text.parent, nearby=True)
        else:
            # In `train/captions/a.txt`, the photo is somewhere under `train/`.
            at = next(i for i, folder in enumerate(folders) if folder.lower() in _TEXT_FOLDERS)
            name = "/".join([*folders[at + 1 :], text.stem])
            photo = index.find(name, index.root.joinpath(*folders[:at]))
        if index.holds(photo):
            collector.add(photo, read_captions(text))
        else:
            collector.add(text, [])  # It stands in for its photo, so that the check names it.
    collector.add_uncaptioned()
    return collector.dataset("text files")
