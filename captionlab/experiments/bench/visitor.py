"""A stand-in for one person's browser: it sends what the explorer's page sends."""

import io
import secrets
from functools import cache
from typing import Any

import httpx
from PIL import Image

from captionlab.experiments.bench import gallery

UPLOAD_WIDTH = 2000


@cache
def photo_bytes(index: int, subject: str = "birds") -> bytes:
    """One of a gallery's photos as a JPEG of about 3 megapixels."""
    paths = gallery(subject)
    with Image.open(paths[index % len(paths)]) as photo:
        large = photo.resize((UPLOAD_WIDTH, UPLOAD_WIDTH * photo.height // photo.width))
    buffer = io.BytesIO()
    large.save(buffer, "JPEG", quality=90)
    return buffer.getvalue()


class Visitor:
    """Keeps a photo, settings and a seed, as a page does. A refusal raises `HTTPStatusError`."""

    def __init__(self, url: str) -> None:
        # The server closes idle connections; unlike a browser, httpx does not retry on one.
        limits = httpx.Limits(keepalive_expiry=2)
        self.http = httpx.Client(
            base_url=f"{url}/explorer", timeout=300, limits=limits, trust_env=False
        )
        self.photo: str | None = None
        self.settings: dict[str, Any] = {}
        self.seed = 0
        self._upload = ""
        self._secret = secrets.token_hex()
        self._asked = 0

    def post(self, action: str, **request: Any) -> httpx.Response:
        return self.http.post(action, **request).raise_for_status()

    def ask(self, action: str, **values: Any) -> dict[str, Any]:
        self._asked += 1
        state = {"photo": self.photo, "settings": self.settings, "seed": self.seed}
        turn = {"channel": f"{self._secret}/{action}", "number": self._asked}
        return dict(self.post(action, json=state | turn | values).json())

    def change(self, **settings: Any) -> dict[str, Any]:
        """Rerun with other settings, and return the recording."""
        self.settings = self.settings | settings
        return dict(self.ask("run")["recording"])

    def choose(self, photo: str | None) -> dict[str, Any]:
        """Caption an example or an upload, and return the recording with its scene."""
        self.photo = photo
        self.settings = self.settings | {"hidden": [], "pins": [], "template": ""}
        return dict(self.ask("run", scene=True)["recording"])

    def upload(self, content: bytes, name: str) -> dict[str, Any]:
        headers = {"X-Replaces": self._upload}
        answer = self.post("upload", content=content, params={"name": name}, headers=headers)
        self._upload = answer.json()["photo"]
        return self.choose(self._upload)
