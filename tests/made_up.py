"""A dataset of drawn shapes, for tests that must run without anybody's photos."""

import csv
import pickle
import random
import re
import struct
import zlib

from PIL import Image, ImageDraw

COLOURS = {
    "red": (210, 40, 40),
    "blue": (40, 70, 210),
    "yellow": (240, 210, 40),
    "green": (40, 150, 60),
    "black": (15, 15, 15),
}
SHAPES = ("circle", "square", "triangle")
PHRASES = (
    "a {colour} {shape} on a {ground} ground",
    "this {shape} is {colour}",
    "a {colour} {shape}",
    "the {shape} is {colour} and the ground is {ground}",
    "this is a {colour} {shape}",
)


def draw_shape(number, size=(96, 72)):
    """Photo `number` and its five captions; the same every time."""
    rng = random.Random(number)
    colour, shape = list(COLOURS)[number % 5], SHAPES[number % 3]
    ground = ("white", "grey")[number % 2]
    photo = Image.new("RGB", size, ground)
    x, y = (side * rng.uniform(0.4, 0.6) for side in size)
    sides = {"circle": 40, "square": 4, "triangle": 3}[shape]
    radius = min(size) * rng.uniform(0.25, 0.38)
    ImageDraw.Draw(photo).regular_polygon((x, y, radius), sides, fill=COLOURS[colour])
    return photo, [text.format(colour=colour, shape=shape, ground=ground) for text in PHRASES]


def make_dataset(folder, photos=24):
    """Write `shape-N.jpg` and a metadata.csv into `folder`. 24 photos split 20, 2 and 2."""
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / "metadata.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["file_name", "caption"])
        for number in range(photos):
            photo, captions = draw_shape(number)
            photo.save(folder / f"shape-{number}.jpg", quality=92)
            table.writerows([f"shape-{number}.jpg", caption] for caption in captions)
    return folder


def make_cub(folder, text="text"):
    """CUB's layout with boxes: eight species of two photos, the last two species for testing."""
    names = [f"{number // 2 + 1:03}.Kind/bird_{number}" for number in range(16)]
    home = folder / "CUB_200_2011"
    for number, name in enumerate(names):
        photo, captions = draw_shape(number, (32, 16))
        for path in (home / "images" / name, folder / text / name):
            path.parent.mkdir(parents=True, exist_ok=True)
        photo.save(home / "images" / f"{name}.jpg")
        (folder / text / f"{name}.txt").write_text("\n".join(captions) + "\n")
    (home / "images.txt").write_text("".join(f"{i} {n}.jpg\n" for i, n in enumerate(names, 1)))
    (home / "bounding_boxes.txt").write_text("".join(f"{i} 8.0 4 16 12\n" for i in range(1, 17)))
    for split, part in {"train": names[:12], "test": names[12:]}.items():
        (folder / split).mkdir()
        (folder / split / "filenames.pickle").write_bytes(pickle.dumps(part, protocol=2))
    return folder


def add_part_points(folder):
    """The same points in every photo of `make_cub`: part k at x = 8 + k, and no tail in sight."""
    path = folder / "CUB_200_2011" / "parts" / "part_locs.txt"
    path.parent.mkdir()
    rows = ((photo, part) for photo in range(1, 17) for part in range(1, 16))
    path.write_text("".join(f"{i} {k} {8 + k}.0 10.0 {int(k != 14)}\n" for i, k in rows))
    return path


def describe_as_birds(folder):
    """Give the photos of `make_cub` captions about parts."""
    for path in (folder / "text").glob("*/*.txt"):
        colour = list(COLOURS)[int(path.stem.rpartition("_")[2]) % 5]
        path.write_text(
            f"this is the bird, and it has a {colour} crown and a white belly\n"
            f"a small {colour} bird with black wings and a long beak\n" * 2
        )


def png_header(width, height):
    """A PNG with no pixel data: only a refusal before decoding can name its size."""
    header = b"IHDR" + struct.pack(">2I5B", width, height, 8, 2, 0, 0, 0)
    checksum = struct.pack(">I", zlib.crc32(header))
    return b"\x89PNG\r\n\x1a\n\0\0\0\r" + header + checksum + b"\0\0\0\0IDAT"


def unpadded(markdown):
    """A Markdown table without the spaces that line its columns up."""
    return re.sub(" +", " ", markdown)
