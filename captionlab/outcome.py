"""How a command that the app started tells the app how it ended: in a file that the app names."""

import json
import os
from contextlib import suppress
from pathlib import Path

VARIABLE = "CAPTIONLAB_OUTCOME"
FORMAT = 1
STOPPED = 130  # the exit status after a signal


def report(status: int, cause: str = "") -> None:
    """Of several training processes, any may report a fault, and only the first all else."""
    path = os.environ.get(VARIABLE)
    if path and (cause or os.environ.get("RANK", "0") == "0"):
        from captionlab.data.store import write_text

        state = "finished" if not status else "stopped" if status == STOPPED else "failed"
        with suppress(OSError):  # The disk may be full. The log and the exit status remain.
            write_text(Path(path), json.dumps({"format": FORMAT, "state": state, "cause": cause}))
