"""What a client without the password can do to the test's own server: nothing."""

import io
import json
import os
import re
import secrets
import shutil
import subprocess
import sys
import zipfile

import httpx
import pytest

from captionlab.data.store import bundled
from captionlab.errors import UserError
from captionlab.ui.admin import access
from captionlab.ui.admin.process import MARK, PASSWORD
from tests.made_up import make_dataset

SECRET = "for the owner only"
SHOW_THE_DOOR = {"__type__", "update", "props", "visible", "active", "true", "false"}


class Client:
    """Posts to Gradio's handlers by number, as the page does, whatever their visibility."""

    def __init__(self, url):
        self.http = httpx.Client(base_url=url, trust_env=False, timeout=120)
        self.config = self.http.get("/config").json()
        named = {d["api_name"]: d for d in self.config["dependencies"] if d["backend_fn"]}
        self.handlers = {k[6:]: d for k, d in named.items() if str(k).startswith("admin_")}

    def call(self, name, *data):
        handler, session = self.handlers[name], secrets.token_hex(6)
        data = [*data, *[None] * len(handler["inputs"])][: len(handler["inputs"])]
        body = {"fn_index": handler["id"], "data": data, "session_hash": session}
        self.http.post("/gradio_api/queue/join", json=body).raise_for_status()
        with self.http.stream("GET", f"/gradio_api/queue/data?session_hash={session}") as events:
            done = next(line for line in events.iter_lines() if "process_completed" in line)
        return json.loads(done.removeprefix("data:"))["output"]


@pytest.fixture(scope="module")
def client(app):
    client = Client(app.url)
    yield client
    client.http.close()


@pytest.fixture(scope="module")
def ticket(app, client):
    return client.call("sign_in", app.password)["data"][0]


@pytest.fixture
def job(app):
    """A run that seems to be training, with a checkpoint and a log."""
    folder = app.runs / "private-run"
    (folder / "best").mkdir(parents=True, exist_ok=True)
    for name in ("train.log", "best/config.json"):
        (folder / name).write_text(SECRET)
    code = "import os, time\nwhile not os.path.exists('stop'): time.sleep(0.1)\nexit(130)"
    waiter, marked = [sys.executable, "-c", code], os.environ | {MARK: "private"}
    with subprocess.Popen(waiter, cwd=folder, env=marked) as process:
        record = {"format": 1, "pid": process.pid, "born": 0, "mark": "private"}
        (folder / "job.json").write_text(json.dumps(record))
        yield process
        process.kill()
    shutil.rmtree(folder)


def test_every_handler_of_the_tab_is_named_so_that_these_tests_find_it(client):
    def inside(node):
        return {node["id"]}.union(*map(inside, node.get("children", [])))

    def find(node, wanted):
        below = (find(child, wanted) for child in node.get("children", []))
        return node if node["id"] == wanted else next(filter(None, below), None)

    components = client.config["components"]
    tab = next(
        c["id"] for c in components if c["type"] == "tabitem" and c["props"]["id"] == "admin"
    )
    parts = inside(find(client.config["layout"], tab))
    touching = [d for d in client.config["dependencies"] if parts & {*d["inputs"], *d["outputs"]}]
    assert [d for d in touching if d["backend_fn"]] == list(client.handlers.values())
    assert {"start", "stop", "resume", "refresh", "open", "check"} <= client.handlers.keys()


@pytest.mark.parametrize("forged", ["", None, "0" * 64, True])
def test_without_a_ticket_no_handler_acts_or_tells(app, client, job, forged):
    before = set(app.runs.iterdir())
    for name in client.handlers.keys() - {"sign_in", "sign_out"}:
        for data in (["private-run"], ["smoke", str(app.data), "intruder", "", 1]):
            answer = client.call(name, forged, *data)
            assert "Sign in" in answer.get("error", "Sign in"), name
            said = set(re.findall(r"\w+", json.dumps(answer.get("data") or [])))
            assert said <= SHOW_THE_DOOR, name
    assert job.poll() is None and set(app.runs.iterdir()) == before


def test_with_a_ticket_the_same_requests_work(client, job, ticket):
    assert SECRET in json.dumps(client.call("refresh", ticket, "private-run"))
    assert "error" not in client.call("stop", ticket, "private-run")
    assert job.wait(30) == 130


def test_no_file_is_served_and_the_page_gives_nothing_away(app, client, job, ticket):
    owner = {"Authorization": f"Bearer {ticket}"}
    model = client.http.get("/admin/model?run=private-run", headers=owner)
    assert zipfile.ZipFile(io.BytesIO(model.content)).namelist() == ["private-run/config.json"]
    client.call("welcome", ticket)
    for headers in ({}, {"Authorization": f"Bearer {app.password}"}):
        assert client.http.get("/admin/model?run=private-run", headers=headers).status_code == 401
        assert client.http.put("/admin/dataset", content=b"PK", headers=headers).status_code == 401
    for path in (app.runs / "private-run" / "train.log", next(app.data.rglob("*.txt")), __file__):
        assert client.http.get(f"/gradio_api/file={path}").status_code == 403
    public = "".join(client.http.get(path).text for path in ("/", "/config", "/gradio_api/info"))
    for private in (app.password, ticket, "private-run", app.runs, app.allowed):
        assert str(private) not in public


def test_even_the_owner_stays_in_the_allowed_folders(app, client, ticket, tmp_path):
    owner = {"Authorization": f"Bearer {ticket}"}
    (tmp_path / "config.json").write_text(SECRET)
    (tmp_path / "metrics.jsonl").touch()
    for name in (str(tmp_path), f"../{tmp_path.name}"):
        assert client.http.get("/admin/model", params={"run": name}, headers=owner).is_client_error
        assert "no run named" in client.call("open", ticket, name)["error"]
    for action in ("check", "uploaded", "start"):
        answer = client.call(action, ticket, "smoke", str(tmp_path), "run", "", 1)
        assert "outside the allowed folders" in json.dumps(answer)
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as zipped:
        zipped.writestr("../../escaped.txt", "x")
    refused = client.http.put("/admin/dataset?name=../x", content=buffer.getvalue(), headers=owner)
    assert "a path outside" in refused.json()["error"]
    assert not list(app.runs.parent.rglob("escaped.txt"))


def test_a_runs_photo_is_served_only_while_its_admin_is_signed_in(app, client):
    data, run = make_dataset(app.allowed / "private", photos=3), app.runs / "lender"
    shutil.copytree(bundled("checkpoints") / "everyday", run / "best")
    info = {"format": 1, "data": str(data), "kept": {"best": 1}}
    (run / "run.json").write_text(json.dumps(info))
    samples = [{"id": "shape-1.jpg", "caption": "", "reference": ""}]
    (run / "metrics.jsonl").write_text(
        json.dumps({"step": 1, "val": {}, "samples": samples}) + "\n"
    )

    def scene(photo):
        return client.http.post("/explorer/run", json={"photo": photo, "scene": True})

    own = client.call("sign_in", app.password)["data"][0]
    photo = json.loads(client.call("open", own, "lender", "", own)["data"][0])["photo"]
    assert scene(photo).json()["recording"]["scene"]["name"] == "shape-1.jpg"
    assert scene("data:shape-1.jpg").is_client_error
    assert "shape-1" not in client.http.get("/explorer/start").text
    client.call("remove", own, "lender")
    client.call("sign_out", own)
    assert scene(photo).status_code == 410


def test_a_password_locks_after_wrong_guesses_and_a_token_never_does(monkeypatch):
    monkeypatch.delenv(PASSWORD, raising=False)
    by_token = access.Access()
    monkeypatch.setenv(PASSWORD, "pässword")
    by_password = access.Access()
    for door in (by_token, by_password):
        for guess in ["", None, *"12345678"]:
            with pytest.raises(UserError, match="not the admin"):
                door.sign_in(guess)
    assert by_token.admits(by_token.sign_in(by_token.token))
    with pytest.raises(UserError, match="Too many"):
        by_password.sign_in("pässword")
    assert by_password.admits(by_password.sign_in("pässword", "another address"))
    now = access.time.monotonic()
    monkeypatch.setattr(access.time, "monotonic", lambda: now + 61)
    assert not by_token.admits(by_password.sign_in("pässword"))


def test_signing_out_ends_that_ticket_alone(app, client, ticket):
    other = client.call("sign_in", app.password)["data"][0]
    client.call("sign_out", other)
    assert "Sign in" in client.call("open", other, "none")["error"]
    assert "no run named" in client.call("open", ticket, "none")["error"]
