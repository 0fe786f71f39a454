"""Pictures as a page takes them."""

import base64
import io

from PIL import Image

JPEG_PREFIX = "data:image/jpeg;base64,"


def to_url(picture: Image.Image, side: int) -> str:
    """`picture` at most `side` pixels wide, as a data URL: a file could be fetched by others."""
    small = picture.convert("RGB")
    small.thumbnail((side, side), Image.Resampling.BICUBIC)
    buffer = io.BytesIO()
    small.save(buffer, "JPEG", quality=85)
    return JPEG_PREFIX + base64.b64encode(buffer.getvalue()).decode()
