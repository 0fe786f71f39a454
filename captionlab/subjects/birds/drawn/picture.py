"""Draws a `Bird`. A point is a complex number x + iy, with y downwards, so that to turn a shape is
to multiply it. The bird is laid out facing right, with a trunk of length 2 around 0.
"""

import random
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageOps

from captionlab.subjects.birds.drawn.bird import Bird

SIDE = 224
SMOOTHING = 2  # It is drawn this many times larger, then shrunk.
# Backgrounds, in colours duller than any bird's: the colour at the top, at the bottom and of the
# blobs between, and a blob's width to its height.
SCENES = {
    "sky": ((150, 190, 225), (205, 222, 232), (224, 230, 236), 2.5),
    "leaves": ((168, 192, 150), (128, 158, 122), (188, 206, 160), 1.0),
    "shore": ((176, 204, 214), (214, 198, 166), (196, 204, 196), 5.0),
    "dusk": ((160, 150, 190), (228, 190, 170), (204, 172, 186), 3.0),
}
SMALL = 28  # A background is drawn this small and enlarged, since it is out of focus.
PAINTS = {
    "black": (28, 28, 32),
    "white": (245, 245, 240),
    "grey": (135, 138, 142),
    "brown": (122, 78, 44),
    "red": (208, 36, 36),
    "orange": (244, 138, 28),
    "yellow": (248, 218, 44),
    "green": (58, 150, 62),
    "blue": (44, 98, 212),
}
# For each pose: how far the trunk is turned and the wing raised, in radians, and the head's place.
POSES = {
    "perched": (-0.6, 0.0, 1.0 - 0.3j),
    "standing": (-0.15, 0.0, 0.88 - 0.55j),
    "pecking": (0.3, 0.0, 1.08 - 0.2j),
    "flying": (-0.1, 1.25, 1.08 - 0.28j),
}
BILLS = {
    "short thick": (0.75 - 0.4j, 1.85, 0.75 + 0.4j),
    "long thin": (0.8 - 0.22j, 3.0 + 0.1j, 0.8 + 0.22j),
    "hooked": (0.75 - 0.42j, 1.5 - 0.42j, 1.95 - 0.1j, 1.98 + 0.6j, 1.6 + 0.22j, 0.8 + 0.34j),
}
WING = (0.12, 0.02 - 0.2j, -0.3 - 0.3j, -0.8 - 0.22j, -1.45, -0.85 + 0.24j, -0.35 + 0.32j, 0.2j)
# The part at each of CUB's 15 points. The far eye, leg and wing cannot be seen.
CUB_POINTS = "back beak belly breast crown crown eye leg wing nape - - - tail throat".split()

Shape = np.ndarray  # (n,) complex: a polygon's corners


def draw(bird: Bird) -> Image.Image:
    figure, rng = Figure(bird), random.Random(f"paint {bird.seed}")
    image = scenery(bird.scene, SIDE * SMOOTHING, rng)
    pen = ImageDraw.Draw(image)
    tints = {name: np.add(rgb, rng.randint(-10, 10)).clip(0, 255) for name, rgb in PAINTS.items()}

    def fill(shape: Shape, colour: np.ndarray, outline: bool = False) -> None:
        corners = [(z.real, z.imag) for z in (figure.place(shape) * SMOOTHING).tolist()]
        pen.polygon(corners, tuple(colour.astype(int).tolist()))
        if outline:
            pen.line([*corners, corners[0]], tuple(_shade(colour).astype(int).tolist()), SMOOTHING)

    if bird.pose != "flying":
        ground = figure.feet[0].imag * 1j + 0.08j
        fill(_line(ground - 5, ground + 5, 0.07), np.array((104, 92, 76)))
    for part, shape in figure.shapes:
        colour = tints[bird.colours[part]]
        if part == "eye":  # A pale ring keeps it in sight on a black face.
            fill(shape.mean() + 1.4 * (shape - shape.mean()), tints["white"])
        fill(shape, colour, outline=part in ("wing", "tail", "beak"))
        for mark in figure.marks(part, rng):
            fill(mark, _shade(colour))
    return image.reduce(SMOOTHING)


def part_points(bird: Bird) -> np.ndarray:
    """(15, 2) in pixels, in CUB's order. A point that cannot be seen is NaN."""
    figure = Figure(bird)
    known = figure.points
    points = figure.place(np.array([known.get(part, np.nan) for part in CUB_POINTS]))
    return np.stack([points.real, points.imag], 1)


@dataclass
class Figure:
    """A bird's shapes, before `place` fits them into the picture."""

    bird: Bird

    def __post_init__(self) -> None:
        rng = random.Random(f"figure {self.bird.seed}")
        tilt, lift, head = POSES[self.bird.pose]
        self.turn = np.exp(1j * (tilt + rng.uniform(-0.15, 0.15)))
        self.girth, self.tail_length = rng.uniform(0.6, 0.74), rng.uniform(0.7, 1.15)
        self.head = head * self.turn
        gaze = rng.uniform(0.4, 0.7) if self.bird.pose == "pecking" else rng.uniform(-0.25, 0.15)
        self.gaze = rng.uniform(0.42, 0.5) * np.exp(1j * gaze)  # its length is the head's radius
        self.shoulder = (0.35 - 0.16j) * self.turn
        self.sweep = self.turn * np.exp(1j * lift) * (1.15 if lift else 0.92)
        self.hips = [hip * self.turn for hip in (-0.2 + 0.45j, 0.1 + 0.45j)]
        reach = -0.55 + 0.45j if lift else 1j * rng.uniform(0.55, 0.75)
        self.feet = [hip.real + 1j * self.hips[0].imag + reach for hip in self.hips]
        self.mirrored, self.size = rng.random() < 0.5, rng.uniform(0.82, 0.97)
        self.shift = complex(rng.uniform(-1, 1), rng.uniform(-1, 1)) * (1 - self.size) / 2

    @cached_property
    def shapes(self) -> list[tuple[str, Shape]]:
        """Each part's polygons, from the back of the picture to the front."""
        end = -0.9 - self.tail_length
        tail = np.array([-0.7 - 0.25j, end - 0.3j, end + 0.14, end + 0.24j, -0.7 + 0.2j])
        legs = [
            ("leg", _line(start, stop, 0.05))
            for hip, foot in zip(self.hips, self.feet, strict=True)
            for start, stop in ((hip, foot), (foot - 0.12, foot + 0.24))
        ]
        return [
            *legs,
            ("tail", tail * self.turn),
            ("belly", self._trunk(_arc(0, 360))),
            ("back", self._trunk(_arc(175, 345))),
            ("breast", self._trunk(np.append(_arc(-30, 78), 0.2))),
            ("wing", self._wing(np.array(WING))),
            ("beak", self._head(np.array(BILLS[self.bird.bill]))),
            ("face", self._head(_arc(0, 360))),
            ("nape", self._head(np.append(_arc(120, 215), -0.35))),
            ("throat", self._head(_arc(28, 135))),
            ("crown", self._head(1.04 * _arc(195, 345))),
            ("eye", self._head(0.42 + 0.13 * _arc(0, 360))),
        ]

    @property
    def points(self) -> dict[str, complex]:
        """A point well inside each part."""
        trunk = {"back": -0.1 - 0.88j, "belly": -0.2 + 0.68j, "breast": 0.58 + 0.48j}
        head = {"crown": -0.68j, "nape": -0.75 + 0.15j, "throat": 0.1 + 0.8j}
        head |= {"eye": 0.42, "beak": 1.25}
        if self.bird.pose == "flying":  # The raised wing covers the middle of the back.
            trunk["back"] = -0.62 - 0.4j
        return {
            **{part: complex(self._trunk(np.array(at))) for part, at in trunk.items()},
            **{part: complex(self._head(np.array(at))) for part, at in head.items()},
            "wing": complex(self._wing(np.array(-0.52 + 0j))),
            "tail": (-0.85 - 0.6 * self.tail_length) * self.turn,
            "leg": 0.2 * self.hips[0] + 0.8 * self.feet[0],
        }

    def marks(self, part: str, rng: random.Random) -> list[Shape]:
        """The stripes, spots or speckles on a part."""
        match self.bird.patterns.get(part):
            case "striped":
                bars = ((-0.12, 0.23), (-0.38, 0.28), (-0.66, 0.24), (-0.92, 0.17))
                return [self._wing(_line(x - y * 1j, x + y * 1j, 0.035)) for x, y in bars]
            case "spotted":
                places = (-0.12, -0.34 - 0.15j, -0.34 + 0.16j, -0.7 - 0.12j, -0.7 + 0.13j, -0.98)
                return [self._wing(at + 0.06 * _arc(0, 360)) for at in places]
            case "speckled":
                angles = (rng.uniform(0.1, 1.1) for _ in range(16))
                spots = [0.2 + rng.uniform(0.25, 0.72) * np.exp(1j * angle) for angle in angles]
                return [self._trunk(np.array(at)) + 0.028 * _arc(0, 360) for at in spots]
        return []

    def place(self, shape: Shape) -> Shape:
        """In pixels, so that the whole bird is in the picture."""
        centre, extent = self._bounds
        fitted = (shape - centre) / extent * self.size
        fitted = -fitted.conj() if self.mirrored else fitted
        return np.asarray((fitted + self.shift + 0.5 + 0.5j) * SIDE)

    @cached_property
    def _bounds(self) -> tuple[complex, float]:
        corners = np.concatenate([shape for _, shape in self.shapes])
        x, y = corners.real, corners.imag
        return complex(x.min() + x.max(), y.min() + y.max()) / 2, max(np.ptp(x), np.ptp(y))

    def _trunk(self, disc: Shape) -> Shape:
        return np.asarray((disc.real + 1j * self.girth * disc.imag) * self.turn)

    def _head(self, disc: Shape) -> Shape:
        return np.asarray(self.head + self.gaze * disc)

    def _wing(self, shape: Shape) -> Shape:
        return np.asarray(self.shoulder + self.sweep * shape)


def _arc(start: float, stop: float) -> Shape:
    """Part of the unit circle, clockwise from the right, in degrees."""
    return np.exp(1j * np.radians(np.linspace(start, stop, 32)))


def _line(start: complex, stop: complex, half_width: float) -> Shape:
    side = 1j * (stop - start) / abs(stop - start) * half_width
    return np.array([start + side, stop + side, stop - side, start - side])


def _shade(colour: np.ndarray) -> np.ndarray:
    """A darker shade, or a lighter one of black."""
    return colour + 60 if colour.max() < 60 else 0.58 * colour


def scenery(name: str, side: int, rng: random.Random) -> Image.Image:
    *colours, stretch = SCENES[name]
    top, bottom, blob = (tuple(c + rng.randint(-12, 12) for c in rgb) for rgb in colours)
    image = ImageOps.colorize(Image.linear_gradient("L").resize((SMALL, SMALL)), top, bottom)
    pen = ImageDraw.Draw(image)
    for _ in range(7):
        x, y, radius = rng.uniform(0, SMALL), rng.uniform(0, SMALL), rng.uniform(1, 3)
        width, height = radius * stretch**0.5, radius / stretch**0.5
        pen.ellipse((x - width, y - height, x + width, y + height), blob)
    return image.filter(ImageFilter.GaussianBlur(0.7)).resize(
        (side, side), Image.Resampling.BILINEAR
    )
