"""`captionlab caption` as a person runs it: the first caption, and then a folder of photos."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from statistics import median
from time import perf_counter

import psutil
from PIL import Image

from captionlab.errors import UserError
from captionlab.experiments.bench import gallery
from captionlab.experiments.bench.inference import backbone_pass_ms
from captionlab.experiments.latency import in_turns

BATCH = 8  # The command prints this many photos' lines together.
COMMAND = [sys.executable, "-m", "captionlab", "caption"]


def measure(batches: int = 8) -> dict[str, float]:
    """The folder's cost and memory are taken from its second batch on, at 10 steps."""
    birds = gallery()
    commands = [[*COMMAND, str(birds[0])], [sys.executable, "-c", "import torch"]]
    calls = [partial(subprocess.run, line, check=True, capture_output=True) for line in commands]
    first_caption, import_torch = in_turns(calls, 3, pick=median)
    with tempfile.TemporaryDirectory() as folder:
        for index in range((batches + 1) * BATCH):
            with Image.open(birds[index % len(birds)]) as bird:
                bird.rotate(index / 10).save(Path(folder) / f"{index}.jpg")
        marks = _watch([*COMMAND, folder, "--steps", "10", "--json"])
    if len(marks) != batches + 1:
        raise UserError("captionlab caption stopped before the end of the benchmark's folder.")
    photo_ms = 1000 * (marks[-1][0] - marks[0][0]) / (batches * BATCH)
    return {
        "first_caption_s": first_caption / 1000,
        "first_caption_torch_imports": first_caption / import_torch,
        "folder_photo_ms": photo_ms,
        "folder_backbone_passes": photo_ms / backbone_pass_ms(),
        "folder_early_mb": marks[1][1],
        "folder_late_mb": marks[-1][1],
    }


def _watch(command: list[str]) -> list[tuple[float, float]]:
    """The time and the resident memory at each batch's first line."""
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        return [
            (perf_counter(), child.memory_info().rss / 1e6)
            for index, _ in enumerate(child.stdout)
            if index % BATCH == 0
        ]
