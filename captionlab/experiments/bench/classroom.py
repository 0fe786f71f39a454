"""A class on one server: people act at random while a sweep runs behind them."""

import csv
import random
import shutil
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import httpx
import numpy as np
from gradio_client import Client

from captionlab.evaluation.judges.clip import find_weights
from captionlab.evaluation.judges.judge import NoJudge
from captionlab.experiments.bench import gallery
from captionlab.experiments.bench.app import TEMPLATE
from captionlab.experiments.bench.server import Server, running_app
from captionlab.experiments.bench.visitor import Visitor, photo_bytes
from captionlab.experiments.latency import timed

# One action in five is an upload.
ACTIONS = (
    "upload",
    "upload",
    "gamma",
    "gamma",
    "mask_rate",
    "example",
    "paint",
    "why",
    "template",
    "seed",
)
SWEEP_PHOTOS = 100


@dataclass
class Tally:
    waits: list[float] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    mix_ups: list[str] = field(default_factory=list)


def measure(
    people: int = 30, seconds: float = 600, pause: float = 30, data: Path | None = None
) -> dict[str, float]:
    """Each person acts about every `pause` seconds. A wait covers all of an action's requests.

    The sweep runs on the validation photos of `data`, or else on copies of the gallery's birds.
    """
    tally, done = Tally(), threading.Event()
    with (
        tempfile.TemporaryDirectory() as folder,
        running_app("--data", data or _stand_in_dataset(Path(folder))) as server,
        ThreadPoolExecutor(people + 1) as pool,
    ):
        sweep = pool.submit(_keep_sweeping, server, done)
        class_ = [pool.submit(_attend, server, seat, pause, done, tally) for seat in range(people)]
        memory, end = [], time.monotonic() + seconds
        try:
            while time.monotonic() < end:
                memory.append(server.resident_mb())
                time.sleep(1)
        finally:
            done.set()
        for person in class_:
            person.result()
        points = sweep.result()
    quarter = max(len(memory) // 4, 1)
    return {
        "actions": len(tally.waits),
        "failed": len(tally.failures),
        "mixed_up": len(tally.mix_ups),
        "median_wait_ms": float(np.median(tally.waits)),
        "p95_wait_ms": float(np.percentile(tally.waits, 95)),
        "longest_wait_ms": max(tally.waits),
        "peak_mb": max(memory),
        # From the third quarter to the last: by then most people have an upload.
        "growth_mb": float(
            np.median(memory[-quarter:]) - np.median(memory[-2 * quarter :][:quarter])
        ),
        "sweep_points": points,
    }


def _attend(server: Server, seat: int, pause: float, done: threading.Event, tally: Tally) -> None:
    rng, visitor = random.Random(seat), Visitor(server.url)
    visitor.seed = 1000 * seat  # so that no two people's answers are alike
    action, delay = "arrive", rng.uniform(0, pause)
    while not done.wait(delay):
        content = photo_bytes(rng.randrange(5))
        with timed(tally.waits):
            try:
                if not _act(visitor, action, content, f"seat {seat}.jpg", rng):
                    tally.mix_ups.append(action)
            except httpx.HTTPError as error:
                tally.failures.append(f"{action}: {error}")
        action, delay = rng.choice(ACTIONS), rng.uniform(0.5, 1.5) * pause


def _act(visitor: Visitor, action: str, content: bytes, name: str, rng: random.Random) -> bool:
    """Whether the answer was this person's own."""
    if action == "upload":
        run = visitor.upload(content, name)
        if run["scene"]["name"] != name:
            return False
    elif action in ("arrive", "example"):
        examples = visitor.http.get("start").raise_for_status().json()["galleries"][0]["examples"]
        run = visitor.choose(None if action == "arrive" else rng.choice(examples)["id"])
    elif action == "why":
        visitor.ask("regions", method="attention")
        visitor.ask("candidates", frame=rng.randrange(1, 10), position=rng.randrange(8))
        return True
    else:
        visitor.seed += action == "seed"
        corner = rng.randrange(150)
        changes: dict[str, dict[str, object]] = {
            "gamma": {"gamma": rng.randrange(51) / 10},
            "mask_rate": {"mask_rate": rng.randrange(21) / 20},
            "paint": {"hidden": list(range(corner, corner + 100))},
            "template": {"template": TEMPLATE},
        }
        run = visitor.change(**changes.get(action, {}))
    return bool(
        run["seed"] == visitor.seed and run["settings"] | visitor.settings == run["settings"]
    )


def _keep_sweeping(server: Server, done: threading.Event) -> int:
    """Start a sweep again whenever one ends. Returns how many points they finished."""
    client = Client(server.url, verbose=False, analytics_enabled=False)
    points, judge = 0, "auto"
    try:
        find_weights()
    except NoJudge:
        judge = "matcher"  # A benchmark downloads nothing.
    while not done.is_set():
        sweep = client.predict(photos=SWEEP_PHOTOS, judge=judge, api_name="/start_sweep")
        while True:
            stop = done.wait(3)
            status = client.predict(sweep, api_name="/sweep_status")
            if status["state"] == "failed":
                raise RuntimeError(f"The background sweep failed: {status['stage']}")
            if stop or status["state"] != "running":
                break
        points += status["points"]
    client.close()
    return points


def _stand_in_dataset(folder: Path) -> Path:
    birds = gallery()
    with (folder / "metadata.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["file_name", "caption", "split"])
        for index in range(SWEEP_PHOTOS + len(birds)):
            shutil.copy(birds[index % len(birds)], folder / f"{index}.jpg")
            split = "val" if index < SWEEP_PHOTOS else "train"
            for part in ("wings", "feathers", "feet"):
                table.writerow([f"{index}.jpg", f"this bird has black {part}", split])
    return folder
