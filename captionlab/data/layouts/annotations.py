"""Captions in JSON: COCO's annotation files, and Karpathy's splits of COCO and Flickr."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from captionlab.data.dataset import Dataset
from captionlab.data.layouts.index import PhotoIndex, plain_id
from captionlab.data.layouts.splits import Collector, split_named
from captionlab.data.textfile import parse_json, read_text
from captionlab.errors import UserError

# COCO's other annotations come in the same archive, and run to 470 MB.
_NOT_CAPTIONS = ("instances", "person_keypoints", "panoptic", "stuff", "image_info")
_LIKELY = ("caption", "dataset", "annotation", "coco", "karpathy")
_MOST_FILES = 12  # more are a file a photo


def find_files(files: Sequence[Path], top: Path) -> list[Path]:
    """JSON files near the top that may hold captions."""
    found = [
        path
        for path in files
        if path.suffix.lower() == ".json"
        and top in path.parents[:3]
        and not path.name.lower().startswith(_NOT_CAPTIONS)
    ]
    likely = [path for path in found if any(word in path.name.lower() for word in _LIKELY)]
    found = likely or found
    return found if len(found) <= _MOST_FILES else []


def read(paths: Sequence[Path], index: PhotoIndex) -> Dataset | None:
    """None if no file is of either kind. Karpathy's wins: it splits the same photos anew."""
    collectors = {"karpathy": Collector(index), "coco": Collector(index)}
    sources: dict[tuple[str, str], Path] = {}
    for path in paths:
        text = read_text(path)
        # A metadata.json may be JSON lines, which the table reader takes.
        data = parse_json(text, path) if '"annotations"' in text or '"images"' in text else None
        del text
        if not (layout := _layout(data)):
            continue
        split = split_named(*reversed(index.name(path).split("/")))
        first = sources.setdefault((layout, split if layout == "coco" else ""), path)
        if first != path:
            raise UserError(
                f"{index.name(first)} and {index.name(path)} both give the captions of a split. "
                "Remove one, or give the path of the one to use as the dataset."
            )
        try:
            if layout == "coco":
                _read_coco(data, path.parent, split, collectors[layout])
            else:
                _read_karpathy(data, path, collectors[layout])
        except KeyError as error:
            raise UserError(f"An entry of {index.name(path)} has no {error} field.") from None
        except (TypeError, AttributeError):
            raise UserError(f"{index.name(path)} is not laid out as {layout} files are.") from None
    found = {layout for layout, _ in sources}
    return next((c.dataset(layout) for layout, c in collectors.items() if layout in found), None)


def _layout(data: Any) -> str:
    def holds(section: str, field: str) -> bool:
        entries = data.get(section) if isinstance(data, dict) else None
        return isinstance(entries, list) and any(
            isinstance(entry, dict) and field in entry for entry in entries
        )

    if holds("images", "sentences"):
        return "karpathy"
    return "coco" if holds("annotations", "caption") else ""


def _read_coco(data: Any, folder: Path, split: str, collector: Collector) -> None:
    captions = defaultdict(list)
    for annotation in data["annotations"]:
        captions[plain_id(annotation["image_id"])].append(str(annotation["caption"] or ""))
    names = {plain_id(image["id"]): str(image["file_name"]) for image in data.get("images", [])}
    # A caption whose id has no entry is looked up by that id, and else reported as a lost photo.
    for key in names | captions:
        collector.add(collector.index.find(names.get(key, key), folder), captions[key], split)


def _read_karpathy(data: Any, path: Path, collector: Collector) -> None:
    for image in data["images"]:
        stated = str(image.get("split") or "")
        if stated and not split_named(stated):
            raise UserError(f"{path.name} has the split “{stated}”. Use train, val or test.")
        name = f"{image.get('filepath') or ''}/{image['filename']}"
        photo = collector.index.find(name, collector.index.root)
        if image.get("filepath") and not collector.index.holds(photo):  # moved into one folder
            photo = collector.index.find(image["filename"], collector.index.root)
        captions = [s.get("raw") or " ".join(s.get("tokens", [])) for s in image["sentences"]]
        collector.add(photo, captions, split_named(stated))
