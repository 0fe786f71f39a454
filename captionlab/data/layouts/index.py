"""Finds the photo that a caption file or a table row means, and only inside the dataset."""

import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from captionlab.data.names import Names, astray, extension_of, outdone, parts_of
from captionlab.data.scan import could_be_photo
from captionlab.errors import UserError

# A camera saves these beside the JPEG of the same name.
RAW = frozenset({".arw", ".cr2", ".cr3", ".dng", ".nef", ".orf", ".raf", ".rw2"})


class PhotoIndex:
    """The photos among `files`, by name."""

    def __init__(self, root: Path, files: Iterable[Path]) -> None:
        self.root = root
        self.photos = [path for path in files if could_be_photo(path)]
        self._depth = len(root.parts)
        self._paths = {self.name(path): path for path in self.photos}
        # `Names` drops only the usual extensions, and a photo is known by its content.
        odd = (name for name in self._paths if not extension_of(name))
        bare = [(name, name.removesuffix(self._paths[name].suffix) + ".jpg") for name in odd]
        self._names = Names([*((name, name) for name in self._paths), *bare], root)

    def name(self, path: Path) -> str:
        """`path` from the dataset's folder, with forward slashes."""
        return "/".join(path.parts[self._depth :])

    def holds(self, path: Path) -> bool:
        """Whether `path` is one of the photos."""
        return self._paths.get(self.name(path)) == path

    def find_all(self, names: Iterable[str], beside: Path, merged: bool = False) -> dict[str, Path]:
        """The photo of each name in a file in `beside`, or else where it would be in the dataset.

        With `merged`, any of the names' folders may have been merged into another.
        """
        short = {name: name.removeprefix(f"{beside}{os.sep}") for name in names}
        candidates = {name: self.candidates(name, beside) for name in short.values()}
        if merged:
            for name, photos in candidates.items():
                photos += [] if photos else self.candidates(parts_of(name)[-1], beside)
        found = self.settle(candidates, None if merged else beside)
        return {
            written: found.get(name) or beside.joinpath(*_safe_parts(name))
            for written, name in short.items()
        }

    def candidates(self, written: str, beside: Path, nearby: bool = False) -> list[Path]:
        """The photos that a name in a file in `beside` could mean, if it stood alone.

        With `nearby`, the name counts from `beside` only.
        """
        parts = _safe_parts(written)
        local = "/".join([*beside.parts[self._depth :], *parts])
        found = self._matches(local, whole=True)
        if not found and not nearby:
            found = self._matches("/".join(parts), whole=False)
        if len(found) > 1:
            found = [path for path in found if path.is_relative_to(beside)] or found
            found = [path for path in found if path.suffix.lower() not in RAW] or found
        return found

    def settle(
        self, candidates: Mapping[str, Sequence[Path]], home: Path | None
    ) -> dict[str, Path]:
        """The photo of each name that has one, once the names of one list are seen together.

        `home` is the folder that they may count from. Without it, each may lie anywhere.
        """
        found = {name: self.name(photos[0]) for name, photos in candidates.items() if photos}
        missing = astray(found, self.name(home)) if home else set()
        missing |= outdone({name: found[name] for name in found.keys() - missing})
        kept = {name: candidates[name] for name in found if name not in missing}
        for name, (first, *others) in kept.items():
            if others:
                raise UserError(
                    f"“{name}” could be {self.name(first)} or {self.name(others[0])}. "
                    "Write its folder and extension, or rename one of them."
                )
        return {name: photos[0] for name, photos in kept.items()}

    def _matches(self, name: str, whole: bool) -> list[Path]:
        """A missing a.jpg must not give its captions to a.png, which is another file."""
        ending = extension_of(name)
        keys = self._names.candidates(name, whole, lambda key: key.lower().endswith(ending))
        return [self._paths[key] for key in keys]


def _safe_parts(written: str) -> list[str]:
    return [part.replace("\0", "").replace(":", "") or "_" for part in parts_of(written)]
