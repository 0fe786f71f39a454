"""Servers of their own: under a sub-path with a 32×32 model, and on a shared machine."""

import http.client
import os
import re
import shutil
import threading
import zipfile
from contextlib import closing, suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit

import pytest
from gradio_client import Client, handle_file

from captionlab.data.text import WordVocabulary
from captionlab.experiments.bench.server import running_app
from captionlab.models.captioner import Captioner, network_class
from captionlab.models.settings import Settings
from captionlab.ui.photos import GALLERY
from captionlab.vision.encoder import Encoder
from captionlab.vision.vqgan import VqganTokenizer
from tests.made_up import make_dataset
from tests.test_compatibility import FIXTURES
from tests.ui.conftest import PASSWORD
from tests.ui.explorer_page import Explorer, expect, spelled
from tests.ui.test_admin import sign_in
from tests.vision.seeded_vqgan import write_seeded_vqgan

PREFIX = "/class/lab"


class Proxy(BaseHTTPRequestHandler):
    """What the nginx block in docs/hosting.md does: strip the prefix, and name the outer host."""

    def relay(self):
        if not self.path.startswith(f"{PREFIX}/"):
            return self.send_error(404)
        body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        headers = {**self.headers, "X-Forwarded-Host": self.headers["Host"], "Connection": "close"}
        with closing(http.client.HTTPConnection(self.server.upstream)) as app, suppress(OSError):
            app.request(self.command, self.path.removeprefix(PREFIX), body, headers)
            response = app.getresponse()
            self.send_response(response.status)
            for key, value in response.getheaders():
                if key.lower() != "transfer-encoding":
                    self.send_header(key, value)
            self.end_headers()
            with suppress(http.client.IncompleteRead):
                while chunk := response.read1():
                    self.wfile.write(chunk)
        return None

    do_GET = do_POST = do_PUT = relay

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hosted(tmp_path, browser):
    weights, table = write_seeded_vqgan(tmp_path)
    tokenizer = VqganTokenizer.from_weights(str(weights), str(table), [])
    build = network_class("diffusion")
    config = build.Config(length=8, width=16, blocks=1, heads=2)
    network = build(config, WordVocabulary(["a", "red", "boat"]), tokenizer.vectors, tokenizer.grid)
    settings = Settings(steps=6, guidance="masked-contrast", gamma=2)
    encoder = Encoder(tokenizer)
    Captioner("boats", "diffusion", config, network, encoder, settings).save(tmp_path / "boats")
    arguments = ("--root-path", PREFIX, "--model", tmp_path / "boats", "--runs", tmp_path / "runs")
    with (
        running_app(*arguments, env={"CAPTIONLAB_ADMIN_PASSWORD": PASSWORD}) as server,
        ThreadingHTTPServer(("127.0.0.1", 0), Proxy) as proxy,
    ):
        proxy.upstream = urlsplit(server.url).netloc
        threading.Thread(target=proxy.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{proxy.server_port}{PREFIX}/"
        proxy.shutdown()


def test_a_trained_model_of_another_grid_under_a_sub_path(hosted, browser, tmp_path):
    with browser.new_context(reduced_motion="reduce") as context:
        page, urls = context.new_page(), []
        page.set_default_timeout(60_000)
        page.on("request", lambda request: urls.append(request.url))
        page.goto(hosted)
        explorer = Explorer(page)
        run = explorer.rerun(lambda: explorer.upload(GALLERY / "lark.jpg"))
        assert (run["model"], run["scene"]["grid"]) == ("boats", 32)
        assert explorer.words() == spelled(run)

        board = page.locator("canvas.map")
        page.mouse.click(*explorer.point(board, 30.5 / 32, 20.5 / 32))
        expect(page.locator(".side .panel:visible h3")).to_contain_text(
            f"Code {run['scene']['codes'][670]}:"
        )
        expect(page.get_by_text("Start the app with --data")).to_be_visible()
        explorer.open_tool("Paint")
        page.get_by_label("Box").check()
        run = explorer.rerun(lambda: explorer.drag(board, (0.02, 0.51), (0.98, 0.98)))
        assert run["settings"]["hidden"] == list(range(512, 1024))

        explorer.open_tool("Save")
        assert page.get_by_label("Link", exact=True).input_value().startswith(hosted)
        assert explorer.download("GIF", tmp_path).read_bytes().startswith(b"GIF89a")
        # Compare is made of Gradio's own components, which find the server in their own way.
        with page.expect_response(lambda response: "/queue/data" in response.url) as caught:
            page.get_by_role("tab", name="Compare").click()
        assert caught.value.ok

        shutil.copytree(FIXTURES / "run-format-1", tmp_path / "runs" / "old")
        page.get_by_role("tab", name="Admin").click()
        sign_in(page, PASSWORD)
        archive = shutil.make_archive(tmp_path / "a", "zip", make_dataset(tmp_path / "shapes", 3))
        page.get_by_role("button", name="Add a dataset").click()
        page.get_by_label("Upload a zip").set_input_files(archive)
        expect(page.get_by_label("Dataset check")).to_have_value(re.compile("metadata layout"))
        with page.expect_download() as download:
            page.get_by_role("button", name=re.compile(r"Download step \d")).click()
        assert "old/config.json" in zipfile.ZipFile(download.value.path()).namelist()
        assert [url for url in urls if not url.startswith((hosted, "data:", "blob:"))] == []


def test_api_uploads_lie_in_a_private_folder_that_is_trimmed_and_goes_with_the_app(tmp_path):
    (tmp_path / "gradio").touch()  # as unwritable as another user's folder, even to root
    with running_app(env={"TMPDIR": str(tmp_path)}) as server:
        client = Client(server.url, verbose=False)
        assert client.predict(handle_file(GALLERY / "lark.jpg"), steps=2, api_name="/caption")
        (first,) = tmp_path.rglob("lark.jpg")
        assert first.parents[1].stat().st_mode & 0o077 == 0
        os.utime(first.parent, (0, 0))
        client.predict(handle_file(GALLERY / "mallard.jpg"), steps=2, api_name="/caption")
        assert [path.name for path in tmp_path.rglob("*.jpg")] == ["mallard.jpg"]
        client.close()
    assert not list(tmp_path.glob("captionlab-*"))
