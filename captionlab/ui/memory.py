"""Hands freed memory back to the system, so that a server's size follows what it holds.

Small results that are kept lie between large tensors that are not, and glibc keeps the gaps.
"""

import ctypes
import platform
import threading
import time

EVERY_SECONDS = 10


def release() -> None:
    """Other C libraries have no such call."""
    if platform.libc_ver()[0] == "glibc":
        ctypes.CDLL(None).malloc_trim(0)


def keep_releasing() -> None:
    """`release` in a background thread, for as long as the process lives."""

    def loop() -> None:
        while True:
            time.sleep(EVERY_SECONDS)
            release()

    threading.Thread(target=loop, daemon=True).start()
