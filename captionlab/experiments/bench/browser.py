"""The live page against the app, each on one thread: how often they agree, and their times."""

import shutil
import subprocess
import sys
import tempfile
from collections import defaultdict
from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from statistics import fmean, median

from captionlab.data.dataset import spread
from captionlab.data.layouts import load_dataset
from captionlab.errors import UserError
from captionlab.experiments.bench import gallery
from captionlab.experiments.bench.live_page import LivePage, serving
from captionlab.experiments.bench.server import running_app
from captionlab.experiments.bench.visitor import Visitor
from captionlab.experiments.latency import timed

PHOTOS = 40


def measure(data: Path | None = None, site: Path | None = None) -> dict[str, float]:
    """On `PHOTOS` of a dataset's validation photos, or else on the galleries.

    `site` is a folder that `captionlab site` wrote with no options. With none, one is written.
    """
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        raise UserError("This benchmark drives Chromium: pip install playwright.") from None
    paths = [*gallery("birds"), *gallery("everyday")]
    if data:
        paths = [sample.path for sample in spread(load_dataset(data).val, PHOTOS)]
    if len(paths) < 2:
        raise UserError(f"{data} needs at least two validation photos.")
    with ExitStack() as stack:
        if site is None:
            site = Path(stack.enter_context(tempfile.TemporaryDirectory()))
            subprocess.run([sys.executable, "-m", "captionlab", "site", site], check=True)
        if not (site / "live").is_dir():
            raise UserError(f'{site} has no live page. It needs pip install "captionlab[site]".')
        app = stack.enter_context(running_app(env={"OMP_NUM_THREADS": "1"}))
        chromium = stack.enter_context(sync_playwright()).chromium
        program = shutil.which("chromium") or shutil.which("chromium-browser")
        page = chromium.launch(executable_path=program).new_page(reduced_motion="reduce")
        page.goto(stack.enter_context(serving(site)))
        sizes = [path.stat().st_size / 1e6 for path in site.rglob("*") if path.is_file()]
        weights = {"site_mb": sum(sizes), "largest_file_mb": max(sizes)}
        return _compare(Visitor(app.url), LivePage(page), paths) | weights


def _compare(visitor: Visitor, page: LivePage, paths: Sequence[Path]) -> dict[str, float]:
    """The two take turns, so that a busy machine slows both."""
    times: dict[str, list[float]] = defaultdict(list)
    same: dict[str, list[float]] = defaultdict(list)
    for path in paths:
        content = path.read_bytes()
        file = page.file(content, path.name)
        with timed(times["page_upload_ms"]):
            answer = page.upload(file)
        ours = answer["recording"]
        # The page may lack the model's own way of holding repeats, and then both use the page's.
        visitor.settings = {"hold_repeats": ours["settings"]["hold_repeats"]}
        with timed(times["app_upload_ms"]):
            theirs = visitor.upload(content, path.name)
        same["captions"].append(ours["caption"] == theirs["caption"])
        same["models"].append(ours["model"] == theirs["model"])
        if ours["model"] == theirs["model"]:
            pairs = zip(ours["scene"]["codes"], theirs["scene"]["codes"], strict=True)
            same["codes"].append(fmean(one == other for one, other in pairs))
        moved = {"gamma": theirs["settings"]["gamma"] + 0.5}
        with timed(times["app_slider_ms"]):
            visitor.change(**moved)
        with timed(times["page_slider_ms"]):
            page.ask("run", photo=answer["photo"], settings=moved)
    # A median leaves out the first uses, which load the models.
    figures = {key: median(values) for key, values in times.items()}
    for key in ("upload", "slider"):
        figures[f"{key}_ratio"] = figures[f"page_{key}_ms"] / figures[f"app_{key}_ms"]
    return figures | {
        "photos": len(paths),
        "equal_captions": sum(same["captions"]),
        "equal_models": sum(same["models"]),
        "share_of_equal_codes": fmean(same["codes"] or [0]),
    }
