"""Finds the photo that a caption file or a table row means, and only inside the dataset."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path

from captionlab.data.scan import could_be_photo
from captionlab.errors import UserError

# A camera saves these beside the JPEG of the same name.
RAW = frozenset({".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".raf", ".rw2"})


class PhotoIndex:
    """The photos among `files`, by name.

    People write names with or without folders and extension, in another case or Unicode form, with
    backslashes, as paths on another machine, or as numbers whose zeros a spreadsheet has dropped.
    """

    def __init__(self, root: Path, files: Iterable[Path]) -> None:
        self.root = root
        self.photos = [path for path in files if could_be_photo(path)]
        self._depth = len(root.parts)
        self._by_stem: dict[str, list[Path]] = defaultdict(list)
        # Frames of videos all share a few names; their folder keeps the lookup short.
        self._by_folder: dict[tuple[str, str], list[Path]] = defaultdict(list)
        for path in self.photos:
            stem = _stem_key(path.stem)
            self._by_stem[stem].append(path)
            self._by_folder[_fold(path.parts[-2]), stem].append(path)

    def name(self, path: Path) -> str:
        """`path` from the dataset's folder, with forward slashes."""
        return "/".join(path.parts[self._depth :])

    def holds(self, path: Path) -> bool:
        """Whether `path` is one of the photos."""
        return path in self._by_folder.get((_fold(path.parts[-2]), _stem_key(path.stem)), [])

    def find(self, written: str, beside: Path, nearby: bool = False) -> Path:
        """The photo named in a file in `beside`, or else where it would be inside the dataset.

        With `nearby`, the name counts from `beside` only.
        """
        parts = [p for p in re.split(r"[\\/]", written.strip()) if p not in ("", ".", "..")]
        parts = [part.replace("\0", "").replace(":", "") or "_" for part in parts] or ["_"]
        found = self._matches([*beside.parts[self._depth :], *parts], whole=True)
        if not found and not nearby:
            found = self._matches(parts, whole=True) or self._matches(parts, whole=False)
        if len(found) > 1:
            exact = [path for path in found if parts[-1] in (path.name, path.stem)]
            found = exact or found
        if len(found) > 1:
            found = [p for p in found if p.is_relative_to(beside)] or found
            found = [p for p in found if p.suffix.lower() not in RAW] or found
        if len(found) > 1:
            raise UserError(
                f"“{written}” could be {self.name(found[0])} or {self.name(found[1])}. "
                "Write its folder and extension, or rename one of them."
            )
        return found[0] if found else beside.joinpath(*parts)

    def _matches(self, parts: list[str], whole: bool) -> list[Path]:
        """Photos whose folders are the written ones or, unless `whole`, end as they do."""
        *folders, name = map(_fold, parts)
        stem, dot, suffix = name.rpartition(".")
        found = []
        for key, ending in [(_stem_key(name), ""), (_stem_key(stem), dot + suffix)]:
            parent = folders[-1] if folders else _fold(self.root.name)
            near = self._by_folder.get((parent, key), [])
            for path in near or self._by_stem.get(key, [])[:100]:
                above = [_fold(part) for part in path.parts[self._depth : -1]]
                shared = min(len(above), len(folders))
                fits = above[len(above) - shared :] == folders[len(folders) - shared :]
                if (above == folders if whole else fits) and ending in ("", _fold(path.suffix)):
                    found.append(path)
        return list(dict.fromkeys(found))


def plain_id(value: object) -> str:
    """7, 7.0, "7" and "007" are one id."""
    text = str(value).strip()
    number = re.fullmatch(r"0*([0-9]+)(?:\.0+)?", text)
    return number[1] if number else text


def _fold(name: str) -> str:
    return name.lower() if name.isascii() else unicodedata.normalize("NFKC", name).casefold()


def _stem_key(stem: str) -> str:
    return plain_id(_fold(stem))
