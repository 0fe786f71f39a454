"""CUB-200-2011 with captions, as StackGAN and AttnGAN lay it out."""

import pickle
from pathlib import Path

from PIL import Image

from captionlab.data.dataset import Dataset, Sample
from captionlab.data.photos import Box


class _DataOnly(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> None:
        raise pickle.UnpicklingError(f"it refers to {module}.{name}")


def read(root: Path) -> Dataset:
    """Every tenth training species, in name order from the fifth, is held out for validation."""
    boxes = _boxes(root / "CUB_200_2011")
    train, test = (_split(root, name, boxes) for name in ("train", "test"))
    held_out = set(sorted({sample.group for sample in train})[4::10])
    return Dataset(
        root,
        "cub",
        train=[sample for sample in train if sample.group not in held_out],
        val=[sample for sample in train if sample.group in held_out],
        test=test,
        cropped=not boxes,
    )


def _split(root: Path, split: str, boxes: dict[str, list[float]]) -> list[Sample]:
    with (root / split / "filenames.pickle").open("rb") as file:
        names = _DataOnly(file, encoding="latin1").load()
    samples = []
    for name in sorted(names):
        path = root / "CUB_200_2011" / "images" / f"{name}.jpg"
        lines = (root / "text" / f"{name}.txt").read_text("utf-8").split("\n")
        box = None
        if name in boxes:
            x, y, w, h = boxes[name]
            with Image.open(path) as image:
                width, height = image.size
            box = Box(x / width, y / height, (x + w) / width, (y + h) / height)
        captions = tuple(line.strip() for line in lines if line.strip())
        samples.append(Sample(name, path, captions, name.split("/")[0], box))
    return samples


def _boxes(folder: Path) -> dict[str, list[float]]:
    if not (folder / "bounding_boxes.txt").exists():
        return {}
    names = dict(line.split() for line in (folder / "images.txt").read_text().splitlines())
    rows = (line.split() for line in (folder / "bounding_boxes.txt").read_text().splitlines())
    return {names[key].removesuffix(".jpg"): [float(v) for v in box] for key, *box in rows}
