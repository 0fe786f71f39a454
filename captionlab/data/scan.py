"""Which files in a folder are a person's photos, in the order that a file manager shows them."""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from captionlab.errors import UserError, reason

JUNK = frozenset(
    {"thumbs.db", "ehthumbs.db", "desktop.ini", "icon\r", "__macosx", "@eadir", "$recycle.bin"}
)
# Any other file counts as a photo, so that one with a wrong extension is read or reported.
SIDECARS = frozenset(
    """.txt .caption .token .csv .tsv .json .jsonl .xml .xmp .aae .pp3 .dop .md .rst .toml .yaml
    .yml .ini .cfg .log .html .htm .pdf .rtf .doc .docx .xls .xlsx .ods .numbers .py .ipynb .sh .bat
    .lnk .url .pickle .pkl .npy .npz .pt .pth .ckpt .safetensors .h5 .t7 .mat .db .parquet .arrow
    .zip .tar .gz .tgz .7z .rar .mov .mp4 .m4v .avi .mkv .mp3 .wav .bak .tmp .part .partial
    .crdownload""".split()
)
DEEPEST = 100  # folders within folders
NOTES = frozenset({"readme", "license", "licence", "copying", "notice"})


def is_junk(name: str) -> bool:
    """Hidden files, and what operating systems and office programs leave in folders."""
    return name.startswith((".", "~$")) or name.endswith("~") or name.lower() in JUNK


def could_be_photo(path: Path) -> bool:
    """False for caption files, notes, archives, videos and the like."""
    return path.suffix.lower() not in SIDECARS and path.name.lower() not in NOTES


def find_photos(paths: Iterable[Path]) -> Iterator[Path]:
    """Files as given, even missing ones, for the loader to report; folders searched in depth."""
    for path in paths:
        yield from filter(could_be_photo, walk(path)) if path.is_dir() else [path]


def natural_key(name: str) -> tuple[list[str | int], str]:
    """Sorts img2 before img10, and ignores case."""
    parts = re.split(r"([0-9]{1,30})", name.casefold())
    return [int(part) if i % 2 else part for i, part in enumerate(parts)], name


def walk(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[Path]:
    """Every file under `folder` but junk. Links are followed, though not back to one `above`."""
    if (real := folder.resolve()) in above:
        return
    if len(above) > DEEPEST:
        raise UserError(f"{above[0]} has folders more than {DEEPEST} deep.")
    try:
        with os.scandir(folder) as listing:
            entries = [(entry.name, entry.is_dir()) for entry in listing if not is_junk(entry.name)]
    except OSError as error:
        raise UserError(f"{folder} cannot be read: {reason(error)}.") from None
    for name, is_folder in sorted(entries, key=lambda entry: natural_key(entry[0])):
        yield from walk(folder / name, (*above, real)) if is_folder else [folder / name]
