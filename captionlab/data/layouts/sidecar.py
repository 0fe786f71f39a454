"""Photos with a text file each, one caption a line."""

import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from captionlab.data.columns import Hints, is_phrase
from captionlab.data.dataset import Dataset
from captionlab.data.layouts.index import PhotoIndex
from captionlab.data.layouts.splits import split_up
from captionlab.data.scan import NOTES
from captionlab.data.sources import Source, describe
from captionlab.data.textfile import read_and_guess
from captionlab.errors import UserError

SUFFIXES = (".txt", ".caption")
MAX_BYTES = 1_000_000
_TEXT_FOLDERS = ("text", "texts", "text_c10", "captions")
_PARAGRAPHS = re.compile(r"\n\s*\n|\n\s*(?:[-*•#]|\d+\. )|:\**\n")  # or a list, or a heading


def pair(files: Sequence[Path], index: PhotoIndex) -> dict[Path, Path | None]:
    """Each text file's photo. In a tree such as `captions/`, the folders may be all its own."""
    texts = [p for p in files if p.suffix.lower() in SUFFIXES and p.stem.lower() not in NOTES]
    pairs = _photos_of(texts, index, by_folder=True)
    return pairs if any(pairs.values()) else _photos_of(texts, index, by_folder=False)


def read(pairs: Mapping[Path, Path | None], index: PhotoIndex, hints: Hints) -> Dataset:
    """A file without a photo stands in for it, so that the check names it."""
    if hints.caption_per not in ("", "file", "line"):
        raise UserError(f'caption_per is "file" or "line", not {hints.caption_per!r:.40}.')
    captions, sources, texts = dict[Path, list[str]](), dict[Path, Source](), dict[Path, str]()
    for path, photo in pairs.items():
        captions[photo or path] = []
        if photo is None:
            continue
        if photo in sources:
            both = f"{index.name(sources[photo].path)} and {index.name(path)}"
            raise UserError(f"{both} both describe {index.name(photo)}. Keep one file a photo.")
        text, guess = read_and_guess(path, MAX_BYTES, hints.encoding)
        sources[photo] = source = Source(path, guess, f"a caption a {hints.caption_per or 'line'}")
        texts[path] = text.strip()
        lines = [text] if hints.caption_per == "file" else text.split("\n")
        captions[photo] = [said for t in lines if (said := source.caption(t, index.name(photo)))]
    if not hints.caption_per:
        _require_captions(texts, index.root)
    dataset = split_up(index, captions | {p: [] for p in index.photos if p not in captions}, {})
    notes = (*describe(list(sources.values()), index.root), *dataset.notes)
    return replace(dataset, layout="text files", notes=notes)


def _require_captions(texts: Mapping[Path, str], root: Path) -> None:
    filled = [path for path, text in texts.items() if text]
    odd = [p for p in filled if texts[p][0] == "{" or not is_phrase(texts[p].partition("\n")[0])]
    long = [path for path in filled if "\n" in texts[path]]
    prose = [path for path in long if _PARAGRAPHS.search(texts[path])]
    how = (
        "give --caption-per file or --caption-per line, or "
        f'write caption_per = "file" or caption_per = "line" in {root / "dataset.toml"}.'
    )
    if 2 * len(prose) > len(long):
        raise UserError(f"{prose[0]} has paragraphs. To say if they are one caption or many, {how}")
    if 5 * len(odd) > 4 * len(filled):
        raise UserError(f"{odd[0]} has no sentences, but {texts[odd[0]]!r:.60}. To use it, {how}")


def _photos_of(
    texts: Sequence[Path], index: PhotoIndex, by_folder: bool
) -> dict[Path, Path | None]:
    """`a.txt` or `a.jpg.txt` lies beside `a.jpg`, or in a tree of its own such as `captions/`."""
    names: dict[Path, tuple[str, str]] = {}  # each file's tree, and the name that it gives
    trees = defaultdict[str, dict[str, list[Path]]](dict)
    for text in texts:
        *folders, _ = index.name(text).split("/")
        at = next((i for i, folder in enumerate(folders) if folder.lower() in _TEXT_FOLDERS), None)
        if at is None:
            tree, photos = "", index.candidates(text.stem, text.parent, nearby=True)
        else:  # In `train/captions/a.txt`, the photo is somewhere under `train/`.
            tree = "/".join([*folders[:at], folders.pop(at)])
            inner = "/".join([*folders[at:], text.stem]) if by_folder else text.stem
            photos = index.candidates(inner, index.root.joinpath(*folders[:at]))
        names[text] = tree, "/".join([*folders, text.stem])
        trees[tree][names[text][1]] = photos
    found = {tree: index.settle(candidates, index.root) for tree, candidates in trees.items()}
    return {text: found[tree].get(name) for text, (tree, name) in names.items()}
