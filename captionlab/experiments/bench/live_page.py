"""The static site's live page in Chromium, asked what `Visitor` asks the app."""

import base64
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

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
