"""How long the explorer's interactions take on a warm server, from request to parsed answer."""

import time
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

from captionlab.bench.server import running_app
from captionlab.bench.visitor import Visitor, photo_bytes

TEMPLATE = "this bird has a ___ crown and ___ wings"


def measure(rounds: int = 5) -> dict[str, float]:
    """The median of each interaction, and the server's memory after all of them.

    Each round has a new upload, so no answer comes from a cache that a new visitor would miss.
    """
    times: dict[str, list[float]] = defaultdict(list)
    started = time.perf_counter()
    with running_app() as server:
        start_seconds = time.perf_counter() - started
        visitor = Visitor(server.url)
        one_round(visitor, 0, defaultdict(list))
        for index in range(rounds):
            one_round(visitor, index, times)
        memory = server.resident_mb()
    medians = {key: median(values) for key, values in times.items()}
    return medians | {"start_s": start_seconds, "resident_mb": memory}


def one_round(visitor: Visitor, index: int, times: dict[str, list[float]]) -> None:
    @contextmanager
    def timed(name: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        times[f"{name}_ms"].append(1000 * (time.perf_counter() - start))

    visitor.settings, content = {}, photo_bytes(index)
    with timed("upload"):
        first = visitor.upload(content, "bird.jpg")
    with timed("slider"):
        visitor.change(gamma=first["settings"]["gamma"] + 0.5)
    with timed("slider"):
        run = visitor.change(mask_rate=0.35)
    for method in ("attention", "occlusion"):
        with timed(method):
            visitor.ask("regions", method=method)
    middle = len(run["tokens"]) // 2
    with timed("candidates"):
        visitor.ask("candidates", frame=middle, position=3)
    with timed("forward_process"):
        visitor.ask("forward", text=run["caption"])
    with timed("grid_cell"):
        visitor.ask("caption", settings={"gamma": 2.5, "mask_rate": 0.5, "samples": 1})
    for export in ("gif", "html"):
        with timed(export):
            visitor.post(export, json=first)
    with timed("branch"):
        visitor.change(start=run["tokens"][middle], start_step=middle)
    with timed("paint"):
        visitor.change(start=[], start_step=0, hidden=list(range(100)))
    with timed("hide_bird"):
        visitor.change(hidden=visitor.ask("foreground")["positions"])
    with timed("template"):
        visitor.change(hidden=[], template=TEMPLATE)
