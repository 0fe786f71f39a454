"""The one photo loader: any ordinary image file in, upright 8-bit sRGB out."""

import io
import os
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pillow_heif
from PIL import Image, ImageCms, ImageOps, UnidentifiedImageError

from captionlab.data.scan import find_photos as find_photos
from captionlab.errors import UserError

MAX_BYTES = 100_000_000
MAX_PIXELS = 200_000_000
WORKING_SIDE = 1024
# Naming the decoders keeps out those that start other programs, such as EPS.
FORMATS = ("JPEG", "PNG", "WEBP", "GIF", "BMP", "TIFF", "AVIF", "HEIF", "PPM", "JPEG2000")
_DECODING_FAULTS = (OSError, ValueError, SyntaxError, EOFError, RuntimeError)

pillow_heif.register_heif_opener()
# Pillow warns above this figure and raises above twice it; `_open` enforces the limit itself.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS

PhotoSource = str | os.PathLike[str] | Image.Image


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
    if isinstance(source, Image.Image):
        return _normalise(source)
    path = Path(source)
    with _open(path) as image:
        try:
            return _normalise(image)
        except _DECODING_FAULTS as error:
            raise _damaged(path, error) from error


def photo_size(path: Path) -> tuple[int, int]:
    """The stored width and height, from the header alone."""
    with _open(path) as image:
        return image.size


def verify_photo(path: Path) -> None:
    """Raise as `load_photo` would, at less cost: a JPEG is read whole but decoded at an eighth."""
    with _open(path) as image:
        try:
            image.draft(None, (1, 1))
            _normalise(image)
        except _DECODING_FAULTS as error:
            raise _damaged(path, error) from error


def crop(photo: Image.Image, box: Box) -> Image.Image:
    """Cut `box` out of `photo`, keeping at least one pixel."""
    width, height = photo.size
    left = min(max(round(box.left * width), 0), width - 1)
    top = min(max(round(box.top * height), 0), height - 1)
    right = min(max(round(box.right * width), left + 1), width)
    bottom = min(max(round(box.bottom * height), top + 1), height)
    return photo.crop((left, top, right, bottom))


def _open(path: Path) -> Image.Image:
    """Read the header only, and refuse what is past the limits."""
    try:
        size = path.stat().st_size
        if not path.is_file():
            raise PhotoError(f"{path.name} is not a file.")
        if size == 0:
            raise PhotoError(f"{path.name} is empty.")
        if size > MAX_BYTES:
            raise PhotoError(f"{path.name} is {size / 1e6:.0f} MB; the limit is 100 MB.")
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
    return PhotoError(f"{path.name} is cut off or damaged ({' '.join(str(error).split())}).")


def _normalise(image: Image.Image) -> Image.Image:
    profile = image.info.get("icc_profile")
    image = _to_eight_bits(ImageOps.exif_transpose(image))
    alpha = None
    if image.has_transparency_data:
        image = image.convert("RGBA")
        alpha = image.getchannel("A")
    image = _to_srgb(image, profile)
    if alpha is not None:
        image = Image.composite(image, Image.new("RGB", image.size, "white"), alpha)
    image.thumbnail((WORKING_SIDE, WORKING_SIDE), Image.Resampling.BICUBIC)
    image.info = {}
    return image


def _to_eight_bits(image: Image.Image) -> Image.Image:
    """Pillow's own conversion clips deep greys at 255, which turns them white."""
    if not (image.mode.startswith("I") or image.mode == "F"):
        return image
    values = np.asarray(image, dtype=np.float32)
    peak = float(values.max())
    full_scale = 65535.0
    if image.mode == "F" and peak <= 1:
        full_scale = 1.0
    elif image.mode in ("I", "F") and peak <= 255:
        full_scale = 255.0
    return Image.fromarray((values * (255 / full_scale)).round().clip(0, 255).astype(np.uint8))


def _to_srgb(image: Image.Image, profile: bytes | None) -> Image.Image:
    if image.mode not in ("RGB", "L", "CMYK"):
        image = image.convert("RGB")
    if profile:
        try:
            embedded = ImageCms.ImageCmsProfile(io.BytesIO(profile))
            srgb = ImageCms.createProfile("sRGB")
            image = ImageCms.profileToProfile(image, embedded, srgb, outputMode="RGB") or image
        except (OSError, ImageCms.PyCMSError):
            pass  # Viewers ignore a profile that is broken or made for another colour mode.
    return image if image.mode == "RGB" else image.convert("RGB")
