"""Which caption, references and photo file belong together, however each file names them."""

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

from captionlab.data.dataset import Sample
from captionlab.data.scan import find_photos
from captionlab.errors import UserError
from captionlab.evaluation.caption_files.reading import CaptionFile

_EXTENSION = re.compile(r"\.(jpe?g|png|webp|gif|bmp|tiff?|avif|hei[cf])$")


class Names:
    """Finds an id from another spelling: with or without folders, extension or leading zeros."""

    def __init__(self, spellings: Iterable[tuple[str, str]], source: object) -> None:
        """`spellings` are (id, a name for it)."""
        self._source = source
        self._exact: dict[str, str] = {}
        self._by_stem: dict[str, list[tuple[str, list[str]]]] = defaultdict(list)
        for key, name in spellings:
            self._exact.setdefault(name, key)
            parts = _parts(name)
            self._by_stem[_stem(parts[-1])].append((key, parts))

    def find(self, name: str) -> str | None:
        """The one id that `name` can mean. A name that could mean two is refused."""
        if name in self._exact:
            return self._exact[name]
        parts = _parts(name)
        fits = defaultdict(set)
        for key, other in self._by_stem.get(_stem(parts[-1]), ()):
            folders = zip(parts[-2::-1], other[-2::-1], strict=False)
            agree = [ours == theirs for ours, theirs in folders]
            if not agree or agree[0]:  # a/1.jpg is not b/1.jpg, though its collection may move.
                fits[[*agree, False].index(False), parts[-1] == other[-1]].add(key)
        best = sorted(fits[max(fits)]) if fits else []
        if len(best) > 1:
            raise UserError(f"{name!r:.120} could be any of {some(best)} in {self._source}.")
        return best[0] if best else None


def pair(captions: CaptionFile, references: CaptionFile) -> dict[str, str]:
    """Each caption under its id in `references`, in the order of `references`."""
    ids = [(key, key) for key in references.texts]
    names = Names([*ids, *references.files.items()], references.path)
    claimed: dict[str, str] = {}
    lacking = []
    for name in captions.texts:
        key = names.find(name)
        if key is None or not references.texts.get(key):
            lacking.append(name)
        elif claimed.setdefault(key, name) != name:
            raise UserError(
                f"{captions.path} has 2 captions for {key!r:.120}, as {some([claimed[key], name])}."
            )
    if lacking:
        raise UserError(f"{references.path} has no references for {some(lacking)}.")
    return {key: captions.texts[claimed[key]][0] for key in references.texts if key in claimed}


def with_photos(keys: Iterable[str], references: CaptionFile, folder: Path) -> list[Sample]:
    """The photo in `folder` of each id."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder.")
    files = [path.relative_to(folder).as_posix() for path in find_photos([folder])]
    names = Names(((name, name) for name in files), folder)
    found = {key: names.find(references.files.get(key, key)) for key in keys}
    if missing := [key for key, name in found.items() if name is None]:
        raise UserError(f"{folder} has no photo for {some(missing)}.")
    return [Sample(k, folder / str(name), tuple(references.texts[k])) for k, name in found.items()]


def as_references(samples: Iterable[Sample], root: Path) -> CaptionFile:
    """A dataset's photos, to be found by id or by path."""
    found = CaptionFile(root)
    for sample in samples:
        found.texts[sample.id] = [text for text in sample.captions if text.strip()]
        found.files[sample.id] = sample.path.as_posix()
    return found


def same_photos(first: Mapping[str, str], second: Mapping[str, str], source: Path) -> list[str]:
    """The captions of `second` in the order of `first`, for a paired comparison."""
    if missing := [key for key in first if key not in second]:
        raise UserError(f"{source} has no caption for {some(missing)}, so it cannot be compared.")
    return [second[key] for key in first]


def some(names: Sequence[str]) -> str:
    """The first few of `names`, and how many more there are."""
    more = f" and {len(names) - 3:,} more" if len(names) > 3 else ""
    return ", ".join(f"{name!r:.120}" for name in names[:3]) + more


def _parts(name: str) -> list[str]:
    return unicodedata.normalize("NFC", name).casefold().replace("\\", "/").split("/")


def _stem(name: str) -> str:
    stem = _EXTENSION.sub("", name)
    number = re.fullmatch(r"(?:coco_[a-z]+\d+_)?0*(\d+)", stem)
    return number[1] if number else stem
