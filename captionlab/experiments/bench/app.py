"""How long the explorer's interactions take on a warm server, from request to parsed answer."""

import time
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from statistics import median

from captionlab.data.store import find_checkpoint, read_config
from captionlab.experiments.bench.inference import backbone_pass_ms
from captionlab.experiments.bench.server import running_app
from captionlab.experiments.bench.visitor import Visitor, photo_bytes
from captionlab.experiments.latency import timed
from captionlab.models.settings import FAST

TEMPLATE = "this bird has a ___ crown and ___ wings"
LONG = {"sampler": "thesis", "steps": 1000, "tolerance": 0}


def measure(rounds: int = 5) -> dict[str, float]:
    """The median of each interaction, and the server's memory after all of them.

    Each round has a new upload, so no answer comes from a cache that a new visitor would miss.
    """
    times: dict[str, list[float]] = defaultdict(list)
    with ExitStack() as stack:
        with timed(times["start_ms"]):
            server = stack.enter_context(running_app())
        visitor = Visitor(server.url)
        for index in range(rounds + 1):
            kept = times if index else defaultdict(list)  # The first round loads the models.
            one_round(visitor, index, kept)
            fast_round(Visitor(server.url), index, kept)
        memory = server.resident_mb()
        behind_long_ms = _behind_long_requests(server.url, visitor)
    medians = {key: median(values) for key, values in times.items()}
    pass_ms = backbone_pass_ms()
    for key in ("slider", "upload", "fast_slider", "fast_upload"):
        medians[f"{key}_backbone_passes"] = medians[f"{key}_ms"] / pass_ms
    medians["slider_behind_three_long_ms"] = behind_long_ms
    return medians | {"resident_mb": memory}


def _behind_long_requests(url: str, visitor: Visitor) -> float:
    """A slider change while three others each wait for 1,000 steps."""
    visitor.settings = {}
    times: list[float] = []
    with ThreadPoolExecutor(3) as pool:
        for gamma in (1.1, 1.2, 1.3):
            pool.submit(Visitor(url).change, **LONG, gamma=gamma)
        for gamma in (2.1, 2.2, 2.3):
            time.sleep(0.3)
            with timed(times):
                visitor.change(gamma=gamma)
    return median(times)


def fast_round(visitor: Visitor, index: int, times: dict[str, list[float]]) -> None:
    """An everyday photo under Explore's "fast" choice."""
    fast = read_config(find_checkpoint("everyday")).get("fast", FAST)
    visitor.settings, content = dict(fast), photo_bytes(index, "everyday")
    with timed(times["fast_upload_ms"]):
        first = visitor.upload(content, "photo.jpg")
    for change in ({"gamma": first["settings"]["gamma"] + 0.5}, {"mask_rate": 0.35}):
        with timed(times["fast_slider_ms"]):
            visitor.change(**change)


def one_round(visitor: Visitor, index: int, times: dict[str, list[float]]) -> None:
    visitor.settings, content = {}, photo_bytes(index)
    with timed(times["upload_ms"]):
        first = visitor.upload(content, "bird.jpg")
    with timed(times["slider_ms"]):
        visitor.change(gamma=first["settings"]["gamma"] + 0.5)
    with timed(times["slider_ms"]):
        run = visitor.change(mask_rate=0.35)
    for method in ("attention", "occlusion"):
        with timed(times[f"{method}_ms"]):
            visitor.ask("regions", method=method)
    middle = len(run["tokens"]) // 2
    with timed(times["candidates_ms"]):
        visitor.ask("candidates", frame=middle, position=3)
    with timed(times["forward_process_ms"]):
        visitor.ask("forward", text=run["caption"])
    with timed(times["grid_cell_ms"]):
        visitor.ask("caption", settings={"gamma": 2.5, "mask_rate": 0.5, "samples": 1})
    for export in ("gif", "html"):
        with timed(times[f"{export}_ms"]):
            visitor.post(export, json=first)
    with timed(times["branch_ms"]):
        visitor.change(start=run["tokens"][middle], start_step=middle)
    with timed(times["paint_ms"]):
        visitor.change(start=[], start_step=0, hidden=list(range(100)))
    with timed(times["hide_bird_ms"]):
        visitor.change(hidden=visitor.ask("foreground")["positions"])
    with timed(times["template_ms"]):
        visitor.change(hidden=[], template=TEMPLATE)
