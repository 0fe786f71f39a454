"""The one photo loader: any ordinary image file in, upright 8-bit sRGB out."""

import io
import os
import re
import struct
import warnings
from collections.abc import Mapping
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, ImageCms, PngImagePlugin, UnidentifiedImageError
from PIL.JpegImagePlugin import JpegImageFile

from captionlab.errors import UserError, too_large

MAX_BYTES = 100_000_000
MAX_PIXELS = 200_000_000
LIGHT_PIXELS = 52_000_000  # A phone's "50 megapixels" are 50.3.
WORKING_SIDE = 1024
# Naming the decoders keeps out those that start other programs, such as EPS.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF", "PPM", "JPEG2000")
_DECODING_FAULTS = (OSError, ValueError, SyntaxError, EOFError, RuntimeError)
_TURNS = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

pillow_heif.register_heif_opener()
# Pillow warns above this figure and raises above twice it; `_open` enforces the limit itself.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
# Pillow allows a PNG 1 MB for a colour profile or an editor's notes, and real ones have more.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY

PhotoSource = str | os.PathLike[str] | Image.Image | np.ndarray
Extent = tuple[float, float, float, float]


class PhotoError(UserError):
    """A file that cannot be used as a photo."""


class Box(NamedTuple):
    """A rectangle in fractions of the upright photo's width and height."""

    left: float = 0.0
    top: float = 0.0
    right: float = 1.0
    bottom: float = 1.0


def load_photo(source: PhotoSource) -> Image.Image:
    """Return an upright sRGB copy, flattened onto white, at most `WORKING_SIDE` pixels a side."""
    if isinstance(source, np.ndarray):
        source = _from_array(source)
    if isinstance(source, Image.Image):
        return _normalise(source, WORKING_SIDE)
    if not isinstance(source, str | os.PathLike):
        kind = type(source).__name__
        raise PhotoError(f"A photo is a path, a PIL image or a NumPy array, not a {kind}.")
    return _decode(Path(source), WORKING_SIDE)


def photo_size(path: Path) -> tuple[int, int]:
    """The stored width and height, from the header alone."""
    with _open(path) as image:
        return image.size


def require_light(path: Path) -> None:
    """Refuse, from its header, a photo that a server could not decode in well under 1 GB."""
    with _open(path) as image:
        in_parts = isinstance(image, JpegImageFile) and not image.info.get("progressive")
        if image.width * image.height > LIGHT_PIXELS and not in_parts:
            raise PhotoError(
                f"{path.name} is over the app's limit of {LIGHT_PIXELS // 10**6} megapixels. "
                "Shrink it, or save it as an ordinary JPEG."
            )


def verify_photo(path: Path) -> None:
    """Raise as `load_photo` would, at less cost: a JPEG is read whole but decoded at an eighth."""
    _decode(path, 16)


def crop(photo: Image.Image, box: Box) -> Image.Image:
    """Cut `box` out of `photo`, keeping at least one pixel."""
    width, height = photo.size
    left = min(max(round(box.left * width), 0), width - 1)
    top = min(max(round(box.top * height), 0), height - 1)
    right = min(max(round(box.right * width), left + 1), width)
    bottom = min(max(round(box.bottom * height), top + 1), height)
    return photo.crop((left, top, right, bottom))


def _from_array(pixels: np.ndarray) -> Image.Image:
    """Grey, RGB or RGBA, as scikit-image and Matplotlib give it."""
    if pixels.ndim < 2 or pixels.shape[2:] not in ((), (1,), (3,), (4,)) or not pixels.size:
        raise PhotoError(
            f"An array should be height × width, with 1, 3 or 4 channels last, not {pixels.shape}."
        )
    if pixels.shape[0] * pixels.shape[1] > MAX_PIXELS:
        raise PhotoError(
            f"The array is over the limit of {MAX_PIXELS // 10**6} megapixels. Shrink it."
        )
    white = {"uint8": 255, "uint16": 65535}.get(pixels.dtype.name, 1)
    # Other integers could mean any white, and so could floats above 1.
    if white == 1 and not (pixels.dtype.kind in "fb" and 0 <= pixels.min() <= pixels.max() <= 1):
        raise PhotoError(
            f"An array holds uint8, uint16, or floats from 0 to 1, unlike this {pixels.dtype}. "
            "Convert it to one of those."
        )
    if white != 255:
        pixels = (pixels.astype(np.float32) * (255 / white)).round().astype(np.uint8)
    return Image.fromarray(pixels[..., 0] if pixels.shape[2:] == (1,) else pixels)


def _decode(path: Path, side: int) -> Image.Image:
    with _open(path) as image:
        scan = image.fp.tell() if isinstance(image, JpegImageFile) and image.fp else 0
        try:
            return _shrunk(image, side)
        except _DECODING_FAULTS as error:
            if scan and (whole := _without_end_marker(path, scan, image.info, side)):
                return whole
            raise _damaged(path, error) from error


def _shrunk(image: Image.Image, side: int) -> Image.Image:
    # A JPEG can be decoded at a half, a quarter or an eighth of its size, for far less.
    least = _fitted(image.size, side * 3 // 2)
    draft = image.draft(None, least) if isinstance(image, JpegImageFile) else None
    return _normalise(image, side, draft[1] if draft else None)


def _without_end_marker(
    path: Path, scan: int, info: Mapping[Any, Any], side: int
) -> Image.Image | None:
    """The photo in a JPEG that has every pixel and no end marker, as some phones' panoramas do.

    It is decoded with two different endings. If they give the same pixels, neither was needed.
    """
    data = path.read_bytes()
    marker = re.compile(rb"\xff[^\x00\xd0-\xd7\xff]").search(data, scan)
    data = data[: marker.start()] if marker and not info.get("progressive") else data
    try:
        ended = (io.BytesIO(data + filler * 512 + b"\xff\xd9") for filler in (b"\x00", b"\xaa"))
        first, second = (_shrunk(Image.open(file), WORKING_SIDE) for file in ended)
    except _DECODING_FAULTS:
        return None
    return first.resize(_fitted(first.size, side)) if first == second else None


def _open(path: Path) -> Image.Image:
    """Read the header only, and refuse what is past the limits."""
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise PhotoError(f"{path.name} is not a file.")
        if size == 0:
            raise PhotoError(f"{path.name} is empty.")
        if size > MAX_BYTES:
            raise PhotoError(f"{path.name} {too_large(size, MAX_BYTES)}")
        image = Image.open(path, formats=FORMATS)
    except FileNotFoundError:
        raise PhotoError(f"{path} does not exist.") from None
    except PermissionError:
        raise PhotoError(f"{path} cannot be read: permission denied.") from None
    except Image.DecompressionBombError:
        raise _too_many_pixels(path) from None
    except UnidentifiedImageError:
        raise PhotoError(
            f"{path.name} is not a photo, or its start is damaged. "
            "JPEG, PNG, WebP, HEIC, AVIF, GIF, BMP and TIFF can be read."
        ) from None
    except _DECODING_FAULTS as error:
        raise _damaged(path, error) from error
    if image.width * image.height > MAX_PIXELS:
        image.close()
        raise _too_many_pixels(path)
    return image


def _too_many_pixels(path: Path) -> PhotoError:
    return PhotoError(f"{path.name} is over the limit of {MAX_PIXELS // 10**6} megapixels.")


def _damaged(path: Path, error: Exception) -> PhotoError:
    if "MAX_TEXT" in str(error):
        limit = PngImagePlugin.MAX_TEXT_MEMORY // 2**20
        return PhotoError(f"{path.name} has over {limit} MB of metadata. Save it without that.")
    return PhotoError(f"{path.name} is cut off or damaged ({' '.join(str(error).split())}).")


def _fitted(size: tuple[float, float], side: int) -> tuple[int, int]:
    scale = min(side / max(size), 1)
    return max(round(size[0] * scale), 1), max(round(size[1] * scale), 1)


def _normalise(image: Image.Image, side: int, extent: Extent | None = None) -> Image.Image:
    """Shrink first, which makes the other steps cheap. `extent` is the part that a draft fills."""
    image.load()  # This also turns a TIFF upright, and finds a PNG's EXIF.
    profile, turn = image.info.get("icc_profile"), _turn(image)
    image = _to_eight_bits(image)
    mode = "L" if image.mode in ("1", "L", "LA") else "CMYK" if image.mode == "CMYK" else "RGB"
    wanted = f"{mode}A" if image.has_transparency_data else mode
    image = image if image.mode == wanted else image.convert(wanted)
    size = _fitted(extent[2:] if extent else image.size, side)
    # Pillow weights colours by their alpha here, so hidden pixels do not bleed out.
    image = image.resize(size, Image.Resampling.BICUBIC, extent, reducing_gap=3)
    image = image if turn is None else image.transpose(turn)
    photo = _to_srgb(image.convert(mode), profile)
    if wanted != mode:
        photo = Image.composite(photo, Image.new("RGB", photo.size, "white"), image.getchannel("A"))
    photo.info = {}
    return photo


def _turn(image: Image.Image) -> Image.Transpose | None:
    """`ImageOps.exif_transpose` also writes the EXIF anew, which fails on some cameras' tags."""
    try:
        return _TURNS.get(image.getexif().get(ExifTags.Base.Orientation, 1))
    except (*_DECODING_FAULTS, struct.error):
        return None


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep greys at 255, which turns them white."""
    if not (image.mode.startswith("I") or image.mode == "F"):
        return image
    values = np.array(image, dtype=np.float32)
    peak = float(values.max())
    full_scale = 65535.0
    if image.mode == "F" and peak <= 1:
        full_scale = 1.0
    elif image.mode in ("I", "F") and peak <= 255:
        full_scale = 255.0
    if isinstance(hidden := image.info.get("transparency"), int):
        values[values == hidden] = full_scale
    values *= 255 / full_scale  # In place, since a copy can take hundreds of megabytes.
    return Image.fromarray(values.round(out=values).clip(0, 255, out=values).astype(np.uint8))


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if profile:
        try:
            embedded = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, embedded, srgb, outputMode="RGB") or image
        except (OSError, ImageCms.PyCMSError):
            pass  # Viewers ignore a profile that is broken or made for another colour mode.
    return image if image.mode == "RGB" else image.convert("RGB")
