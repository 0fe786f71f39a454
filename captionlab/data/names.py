"""The one matcher of photos' names, for datasets and for files of captions alike.

People write a name with or without folders and extension, in another case or Unicode form, with
backslashes, as a path on another machine, or as a number whose zeros a spreadsheet has dropped.
"""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import takewhile
from typing import NamedTuple

from captionlab.errors import UserError

_EXTENSION = re.compile(
    r"\.(jpe?g?|jfif|png|webp|gif|bmp|tiff?|avif|hei[cf]|p[bgp]m|jp2)$", re.IGNORECASE
)
_COCO = re.compile(r"coco_(?:[a-z]+\d+_)?0*(?=\d+$)")  # before the number that is the photo's id
_UPLOAD = re.compile(r"(?:^|/)upload/(?:\d+/)?[0-9a-f]{8}-([^/]+)$")  # as Label Studio renames
_NUMBERED = re.compile(r"(.+?)(?:#[a-z]+)?#\d+")  # with the caption's number, as Flickr8k has it
_ELSEWHERE = re.compile(r"\s*(?:[/\\~]|\w+:[/\\])")  # a full path, or an address
SPLIT_NAMES = {
    **dict.fromkeys(("train", "training", "trainval", "restval"), "train"),
    **dict.fromkeys(("val", "valid", "validation", "dev", "eval"), "val"),
    **dict.fromkeys(("test", "testing"), "test"),
}


class _Entry(NamedTuple):
    key: str
    name: str
    depth: int  # the folders in its name


class Names:
    """Finds the key that a name means. `spellings` are pairs of a key and a name for it."""

    def __init__(self, spellings: Iterable[tuple[str, str]], source: object) -> None:
        self._source = source
        self._exact: dict[str, str] = {}
        self._folders: set[str] = set()
        # Every ending of every name: (stem,), (folder, stem), and so on up to the whole name.
        self._endings: dict[tuple[str, ...], list[_Entry]] = defaultdict(list)
        for key, name in spellings:
            self._exact.setdefault(name, key)
            name = renamed[1] if (renamed := _UPLOAD.search(name)) else name
            *folders, leaf = map(_fold, parts_of(name))
            self._folders.update(folders)
            entry = _Entry(key, name, len(folders))
            for stem in _stems(leaf):
                for start in range(len(folders) + 1):
                    self._endings[(*folders[start:], stem)].append(entry)

    def find(self, name: str) -> str | None:
        """The one key that `name` can mean. A name that could mean two is refused."""
        best = self.candidates(name)
        if len(best) > 1:
            raise UserError(f"{name!r:.120} could be any of {some(best)} in {self._source}.")
        return best[0] if best else None

    def candidates(
        self, name: str, whole: bool = False, allowed: Callable[[str], bool] = lambda key: True
    ) -> list[str]:
        """The `allowed` keys that fit `name` best. With `whole`, no folder may be left off."""
        if name in self._exact:
            return [self._exact[name]]
        *folders, leaf = parts_of(name)
        for entries in self._fits(list(map(_fold, folders)), _fold(leaf), whole):
            if found := [entry for entry in entries if allowed(entry.key)]:
                ranks = [_likeness(leaf, parts_of(entry.name)[-1]) for entry in found]
                top = max(ranks)
                return sorted({e.key for e, rank in zip(found, ranks, strict=True) if rank == top})
        renamed = _UPLOAD.search(name)
        return self.candidates(renamed[1], whole, allowed) if renamed else []

    def _fits(self, folders: Sequence[str], leaf: str, whole: bool) -> Iterator[list[_Entry]]:
        """Groups of entries, from those that share the most folders to those that share none."""
        for stem in _stems(leaf):
            for start in range(1 if whole else len(folders) + 1):
                ending = self._endings.get((*folders[start:], stem), [])
                yield [entry for entry in ending if entry.depth == len(folders) - start]
                # a/1.jpg is not b/1.jpg. But old/a/1.jpg is new/a/1.jpg, if there is no old/ here.
                moved = 0 < start < len(folders) and folders[start - 1] not in self._folders
                if not whole and (moved or not start):
                    yield ending


def astray(found: Mapping[str, str], home: str = "") -> set[str]:
    """The names that found only a look-alike, in a list that is to be taken at its word.

    `found` gives the stored name for each written one. Where most of them say exactly where their
    photo is, from the top or from the folder `home`, nothing was moved or renamed, and so a name
    that had to be bent to fit is that of a missing photo. Nobody can take a full path at its word.
    """
    pairs = [pair for pair in found.items() if not _ELSEWHERE.match(pair[0])]
    readings = (
        {name for name, stored in pairs if not _says_where(f"{start}/{name}", stored)}
        for start in dict.fromkeys(("", home))
    )
    bent = min(readings, key=len)
    return bent if 2 * len(bent) <= len(pairs) else set()


def outdone(found: Mapping[str, str]) -> set[str]:
    """The names that found a photo which another name fits as well or better.

    Two names in one list are two photos: beside 1.jpg, dogs/1.jpg and 01.jpg are not that file.
    """
    rivals = defaultdict(list)
    for name, stored in found.items():
        rivals[stored].append(name)
    losers: set[str] = set()
    for stored, names in rivals.items():
        if names[1:]:
            fits = {name: _fit(name, stored) for name in names}
            best = max(fits.values())
            winners = {name for name in names if fits[name] == best}
            is_tie = len(set(map(_spelling, winners))) > 1
            losers.update(name for name in names if is_tie or name not in winners)
    return losers


def parts_of(name: str) -> list[str]:
    """Its folders and its file, whichever slash it has."""
    parts = name.strip().replace("\\", "/").split("/")
    return [part for part in parts if part not in ("", ".", "..")] or ["_"]


def extension_of(name: str) -> str:
    """That of a photo, in lower case; nothing for any other name."""
    return found[0].lower() if (found := _EXTENSION.search(name)) else ""


def photo_named(cell: object) -> str:
    """The photo's name that `cell` is, less Flickr's "#0" for the caption's number; or nothing.

    Without an extension the number stays, since it may be part of the name.
    """
    text = cell.strip() if isinstance(cell, str) else ""
    if extension_of(name := unnumbered(text)):
        return name
    return text if name != text and len(text.split()) == 1 else ""


def unnumbered(name: str) -> str:
    """`name` without a caption's number, such as "#0" or Flickr8k-CN's "#zhc#1"."""
    return numbered[1] if "#" in name and (numbered := _NUMBERED.fullmatch(name)) else name


def plain_id(value: object) -> str:
    """7, 7.0, "7" and "007" are one id."""
    text = str(value).strip()
    number = re.fullmatch(r"0*([0-9]+)(?:\.0+)?", text)
    return number[1] if number else text


def some(names: Sequence[str]) -> str:
    """The first few of `names`, and how many more there are."""
    more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
    return ", ".join(f"{name!r:.120}" for name in names[:3]) + more


def _fold(name: str) -> str:
    return name.lower() if name.isascii() else unicodedata.normalize("NFKC", name).casefold()


def _stems(leaf: str) -> list[str]:
    """The name without its extension, and then the number in a name of COCO's."""
    stem = plain_id(_EXTENSION.sub("", leaf))
    return [stem, stem[coco.end() :]] if (coco := _COCO.match(stem)) else [stem]


def _likeness(written: str, stored: str) -> tuple[bool, bool, bool]:
    bare = (_EXTENSION.sub("", leaf) for leaf in (written, stored))
    return written == stored, _fold(written) == _fold(stored), len(set(bare)) == 1


def _spelling(name: str) -> tuple[str, ...]:
    """What is left of a name when its slashes, Unicode form and extension's case are set aside."""
    text = unicodedata.normalize("NFC", name.strip())
    return tuple(parts_of(_EXTENSION.sub(lambda found: found[0].lower(), text)))


def _fit(written: str, stored: str) -> tuple[int, ...]:
    """Higher for more shared folders, then for fewer others, and then for a closer file name."""
    (*ours, leaf), (*theirs, stored_leaf) = _spelling(written), _spelling(stored)
    pairs = zip(reversed(ours), reversed(theirs), strict=False)
    shared = len(list(takewhile(lambda pair: _fold(pair[0]) == _fold(pair[1]), pairs)))
    return shared, -len(ours), *_likeness(leaf, stored_leaf), ours == theirs


def _says_where(written: str, stored: str) -> bool:
    """Whether it has the stored folders and file name. A bare number may have lost its zeros."""
    *ours, leaf = parts_of(_fold(written))
    *theirs, stored_leaf = parts_of(_fold(stored))
    spellings = (stored_leaf, stored_leaf.rpartition(".")[0], *_stems(stored_leaf))
    return ours == theirs and "." in stored_leaf and leaf in spellings
