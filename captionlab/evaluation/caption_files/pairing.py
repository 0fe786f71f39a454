"""Which caption, references and photo file belong together, however each file names them."""

from collections.abc import Iterable, Mapping
from pathlib import Path

from captionlab.data.dataset import Dataset, Sample
from captionlab.data.names import Names, astray, extension_of, outdone, plain_id, some
from captionlab.data.scan import find_photos
from captionlab.errors import UserError
from captionlab.evaluation.caption_files.reading import CaptionFile


def pair(captions: CaptionFile, references: CaptionFile) -> dict[str, str]:
    """Each caption under its id in `references`, in the order of `references`."""
    claimed: dict[str, str] = {}
    lacking = []
    for name, key in _meanings(captions, references).items():
        if key is None or not references.texts.get(key):
            lacking.append(name)
        elif claimed.setdefault(key, name) != name:
            raise UserError(
                f"{captions.path} has 2 captions for {key!r:.120}, as {some([claimed[key], name])}."
            )
    if lacking:
        raise UserError(f"{references.path} has no references for {some(lacking)}.")
    return {key: captions.texts[claimed[key]][0] for key in references.texts if key in claimed}


def _meanings(captions: CaptionFile, references: CaptionFile) -> dict[str, str | None]:
    """The key in `references` of each caption: by its photo's name, or by an id that both state."""
    files = Names(((k, references.files.get(k, k)) for k in references.texts), references.path)
    keys = Names(((key, key) for key in references.texts), references.path)
    stated = {plain_id(identity): key for identity, key in references.ids.items()}
    own = {key: identity for identity, key in captions.ids.items()}
    by_name, by_id = {}, {}
    for name in captions.texts:
        is_key = name in references.texts
        by_name[name] = name if is_key else files.find(name) or keys.find(name)
        by_id[name] = stated.get(plain_id(own.get(name, name)))
    keyed = {name: key for name, key in by_name.items() if key}
    stored = {
        n: key if extension_of(key) else references.files.get(key, key) for n, key in keyed.items()
    }
    by_name |= dict.fromkeys(astray(stored) - references.texts.keys())
    if all(by_name.values()) != all(by_id.values()):
        return by_id if all(by_id.values()) else by_name
    for name, key in by_name.items():
        if not (key and by_id[name]) or key == by_id[name]:
            continue
        if own.get(name) == name and not extension_of(name) and not references.counted:
            return by_id  # Both files call it `image_id`.
        both = [references.files.get(k, k) for k in (key, str(by_id[name]))]
        raise UserError(
            f"In {references.path}, {name!r:.120} of {captions.path} is {both[0]!r:.120} by name, "
            f"and {both[1]!r:.120} by id. Give file names alone, or name --photo-column."
        )
    return {name: key or by_id[name] for name, key in by_name.items()}


def with_photos(keys: Iterable[str], references: CaptionFile, folder: Path) -> list[Sample]:
    """The photo in `folder` of each id."""
    if not folder.is_dir():
        raise UserError(f"{folder} is not a folder.")
    files = [path.relative_to(folder).as_posix() for path in find_photos([folder])]
    names = Names(((name, name) for name in files), folder)
    written = {key: references.files.get(key, key) for key in keys}
    found = {name: file for name in written.values() if (file := names.find(name))}
    present = found.keys() - astray(found) - outdone(found)
    if missing := [key for key, name in written.items() if name not in present]:
        raise UserError(f"{folder} has no photo for {some(missing)}.")
    return [Sample(k, folder / found[n], tuple(references.texts[k])) for k, n in written.items()]


def references_of(dataset: Dataset) -> CaptionFile:
    """All of a dataset's photos, to be found by path, or by the ids in its own files."""
    found = CaptionFile(dataset.root, ids=dict(dataset.ids), counted=dataset.counted)
    found.tables, found.notes = dataset.tables, dataset.notes
    for sample in dataset.by_id().values():
        found.texts[sample.id] = [text for text in sample.captions if text.strip()]
        found.files[sample.id] = sample.path.as_posix()
    return found


def same_photos(first: Mapping[str, str], second: Mapping[str, str], source: Path) -> list[str]:
    """The captions of `second` in the order of `first`, for a paired comparison."""
    if missing := [key for key in first if key not in second]:
        raise UserError(f"{source} has no caption for {some(missing)}, so it cannot be compared.")
    return [second[key] for key in first]
