"""Keeps a server small: its memory, and Gradio's folder of the photos sent to `/caption`."""

import ctypes
import platform
import re
import shutil
import threading
import time
from contextlib import suppress
from pathlib import Path

from anyio import to_thread
from starlette.types import ASGIApp, Receive, Scope, Send

MOST_BYTES, UPLOAD_SECONDS = 1_000_000_000, 600
RELEASE_SECONDS = 10


def trim(folder: Path) -> None:
    """Keep the newest uploads that fit. Each is a folder named by its hash."""
    uploads = []
    for upload in folder.glob("*"):
        with suppress(OSError):  # Gradio's own cleaning may be removing it.
            if re.fullmatch("[0-9a-f]{64}", upload.name):
                size = sum(file.stat().st_size for file in upload.iterdir())
                uploads.append((upload.stat().st_mtime, size, upload))
    total = 0
    for changed, size, upload in sorted(uploads, reverse=True):
        total += size
        if total > MOST_BYTES or time.time() - changed > UPLOAD_SECONDS:
            shutil.rmtree(upload, ignore_errors=True)


def trimming(app: ASGIApp, folder: Path) -> ASGIApp:
    """Middleware that trims before each upload: Gradio bounds only a file's size and its age."""

    async def trimmed(scope: Scope, receive: Receive, send: Send) -> None:
        if scope.get("path", "").endswith("/gradio_api/upload"):
            await to_thread.run_sync(trim, folder)
        await app(scope, receive, send)

    return trimmed


def release() -> None:
    """Hand freed memory back to the system, which only glibc has a call for.

    Small results that are kept lie between large tensors that are not, and glibc keeps the gaps.
    """
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def keep_releasing() -> None:
    """`release` in a background thread, for as long as the process lives."""

    def loop() -> None:
        while True:
            time.sleep(RELEASE_SECONDS)
            release()

    threading.Thread(target=loop, daemon=True).start()
