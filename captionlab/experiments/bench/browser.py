"""The live page against the app, each on one thread: how often they agree, and their times."""

import base64
import shutil
import subprocess
import sys
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from statistics import fmean, median
from typing import Any

from captionlab.data.dataset import spread
from captionlab.data.layouts import load_dataset
from captionlab.errors import UserError
from captionlab.experiments.bench import gallery
from captionlab.experiments.bench.server import running_app
from captionlab.experiments.bench.visitor import Visitor
from captionlab.experiments.latency import timed

PHOTOS = 40
# Importing the page's script again gives the same module, and so the page's own worker.
_SERVER = "(await import(document.querySelector('script[src]').src)).localServer"
_ASK = f"async ([action, values]) => {_SERVER}.ask(action, values, 'outside')"
_UPLOAD = f"async (file) => {_SERVER}.send('upload', file)"
_FILE = "([text, name]) => new File([Uint8Array.from(atob(text), (c) => c.charCodeAt(0))], name)"


class _Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *args: Any) -> None:
        pass


@contextmanager
def serving(folder: Path) -> Iterator[str]:
    """`python -m http.server` on loopback, in a thread. Yields its address."""
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(_Quiet, directory=str(folder))) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


class LivePage:
    """Around a Playwright page. A refusal raises Playwright's error, with the page's line."""

    def __init__(self, page: Any) -> None:
        self.page = page

    def ask(self, action: str, **values: Any) -> dict[str, Any]:
        return dict(self.page.evaluate(_ASK, [action, values]))

    def file(self, content: bytes, name: str) -> Any:
        """Hand the browser a file, as a person's choice of one does."""
        return self.page.evaluate_handle(_FILE, [base64.b64encode(content).decode(), name])

    def upload(self, file: Any) -> dict[str, Any]:
        """Caption a `file`, and return the whole answer."""
        return self.ask("run", photo=self.page.evaluate(_UPLOAD, file)["photo"], scene=True)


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
