"""Admin's "Get CUB": `captionlab prepare` in the background, into the uploads' folder."""

from pathlib import Path
from typing import Literal

from captionlab.ui.admin.process import Process

FOLDER = "CUB.downloaded"  # No upload's name has a dot.
TERMS = (
    "CUB-200-2011 is 11,788 bird photos with ten captions each: a download of 1.2 GB, and 2.5 GB "
    "on disk. The photos belong to their photographers, and are for non-commercial research and "
    "education only."
)
PHOTO_BYTES = 1_200_000_000

State = Literal["absent", "running", "cancelled", "failed", "ready"]


class CubDownload(Process):
    """Its records lie beside the dataset, so removing the dataset starts it afresh."""

    def __init__(self, uploads: Path) -> None:
        self.data = uploads / FOLDER
        super().__init__(self.data / ".job", "prepare.log")

    def start(self) -> None:
        """Begin, or go on from the bytes that are there."""
        if not self.is_alive():
            self.launch(["prepare", str(self.data)])

    def is_ready(self) -> bool:
        return self.ending().get("state") == "finished"

    def state(self) -> State:
        if self.is_alive():
            return "running"
        if not (record := self.record()):
            return "absent"
        return "ready" if self.is_ready() else "cancelled" if record.get("stopped") else "failed"

    def received(self) -> int:
        """The bytes of the archives so far, whole or not."""
        try:
            return sum(path.stat().st_size for path in self.data.iterdir() if path.is_file())
        except OSError:  # A finished archive has just been renamed.
            return 0

    def is_downloading(self) -> bool:
        """False once both archives are whole, while they are unpacked and checked."""
        return not (self.data / "CUB_200_2011.tgz").exists()
