"""Pictures as a page takes them, and as it sends them back."""

import base64
import io

from PIL import Image

from captionlab.errors import UserError

JPEG_PREFIX = "data:image/jpeg;base64,"
LARGEST_SIDE = 1024


def to_url(picture: Image.Image, side: int) -> str:
    """`picture` at most `side` pixels wide, as a data URL: a file could be fetched by others."""
    small = picture.convert("RGB")
    small.thumbnail((side, side), Image.Resampling.BICUBIC)
    buffer = io.BytesIO()
    small.save(buffer, "JPEG", quality=85)
    return JPEG_PREFIX + base64.b64encode(buffer.getvalue()).decode()


def from_url(url: str) -> Image.Image:
    """The inverse of `to_url`."""
    try:
        stored = io.BytesIO(base64.b64decode(url.removeprefix(JPEG_PREFIX)))
        picture = Image.open(stored, formats=["JPEG"])
        if max(picture.size) <= LARGEST_SIDE:
            return picture.convert("RGB")
    except (OSError, ValueError, Image.DecompressionBombError):
        pass
    raise UserError("A picture inside this run is damaged or too large.")
