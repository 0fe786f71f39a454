"""The gate, the bounded stores and the recording's checks, without a server."""

import asyncio
import copy
import json
import os
import platform
import random
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path

import psutil
import pytest
import torch
from PIL import Image
from starlette.applications import Starlette
from starlette.testclient import TestClient

from captionlab.data.dataset import Dataset, Sample
from captionlab.errors import UserError
from captionlab.progress import between_steps
from captionlab.ui import lru, photos, upkeep
from captionlab.ui.explore import routes
from captionlab.ui.explore.codebook import IndexedPhoto, telling_words
from captionlab.ui.explore.service import Explorer
from captionlab.ui.gate import Gate, Superseded
from captionlab.ui.gif import render_gif
from captionlab.ui.recording import code_colours, read_recording
from captionlab.ui.shared import Shared
from captionlab.vision.tokenizer import load_tokenizer
from tests.made_up import png_header

STORED = json.loads((Path(__file__).parent / "trace-format-1.json").read_text())


def until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.002)


def test_requests_go_in_order_before_background_work_and_only_the_newest_of_a_channel():
    gate, served, dropped = Gate(), [], []

    def take(name, turn):
        try:
            with turn:
                served.append(name)
        except Superseded:
            dropped.append(name)

    turns = {"sweep": gate.background(), "drag 1": gate.request("a", 1), "other": gate.request("b")}
    turns |= {"drag 3": gate.request("a", 3), "late drag 2": gate.request("a", 2)}
    threads = [threading.Thread(target=take, args=pair) for pair in turns.items()]
    with gate.request():
        for arrived, thread in enumerate(threads, 1):
            thread.start()
            until(lambda arrived=arrived: gate.waiting + len(dropped) == arrived)
        until(lambda: len(dropped) == 2)
        assert not served
    for thread in threads:
        thread.join()
    assert served == ["other", "drag 3", "sweep"]
    assert sorted(dropped) == ["drag 1", "late drag 2"]


def test_a_store_keeps_the_most_recently_used_for_a_limited_time(monkeypatch):
    now = 0
    monkeypatch.setattr(lru, "TTLCache", partial(lru.TTLCache, timer=lambda: now))
    rng, store, used = random.Random(0), lru.Lru(4, seconds=60), []
    for _ in range(300):
        key = rng.randrange(8)
        assert (store.get(key) is not None) == (key in used[-4:])
        store.put(key, "value")
        used = [*(other for other in used if other != key), key]
    now = 59
    assert store.get(used[-1]) == "value"
    now = 118
    assert [store.get(key) for key in used[-2:]] == [None, "value"]


def test_uploads_are_bounded_and_a_visitors_next_one_takes_the_place_of_the_last():
    store, image = photos.Photos(None), Image.new("RGB", (4, 4))
    first, own = store.add(image, "first").id, ""
    for _ in range(2 * photos.UPLOADS):
        own = store.add(image, "own", replaces=own).id
    assert store.get(first).name == "first"
    for _ in range(photos.UPLOADS):
        store.add(image, "another")
    with pytest.raises(photos.Expired):
        store.get(first)


@pytest.mark.parametrize("splits", [("train", "val", "test"), ("train", "val"), ("train",)])
def test_the_gallery_prefers_photos_that_were_not_trained_on(splits, free_birds, tmp_path):
    parts = {name: [Sample(name, free_birds[0], ("a bird",))] for name in splits}
    dataset = Dataset(tmp_path, "csv", **{"val": [], "test": []} | parts, cropped=False)
    examples = photos.Photos(dataset).examples
    assert [key for key in examples if key.startswith("data:")] == [f"data:{splits[-1]}"]
    assert {photo.subject for photo in examples.values()} == {"birds", "everyday", ""}
    assert all(photo.credit for photo in examples.values())


def test_a_codes_words_are_those_that_its_photos_use_more_than_others():
    found = [IndexedPhoto(None, None, {"bird": 1.0, "red": 0.8, f"typo{i}": 0.1}) for i in range(4)]
    totals = Counter({"bird": 100, "red": 10} | {f"typo{i}": 0.1 for i in range(4)})
    assert telling_words(found, totals, 100) == [{"word": "red", "here": 0.8, "overall": 0.1}]


def test_similar_codes_get_similar_colours():
    tokenizer = load_tokenizer()
    colours = torch.tensor([list(bytes.fromhex(c[1:])) for c in code_colours(tokenizer)]).float()
    vectors = tokenizer.vectors.float()
    nearest = torch.cdist(vectors[:300], vectors).topk(2, largest=False).indices[:, 1]
    to_nearest = (colours[:300] - colours[nearest]).norm(dim=1).mean()
    assert to_nearest < torch.cdist(colours[:300], colours).mean() / 3


def test_a_damaged_recording_is_refused_or_drawn_but_never_crashes():
    rng = random.Random(0)
    assert render_gif(read_recording(STORED, "run.json")).startswith(b"GIF89a")
    refused = 0
    for _ in range(60):
        stored = parent = copy.deepcopy(STORED)
        key = rng.choice(list(parent))
        while isinstance(parent[key], dict | list) and parent[key] and rng.random() < 0.7:
            parent = parent[key]
            key = rng.choice(list(parent) if isinstance(parent, dict) else range(len(parent)))
        parent[key] = rng.choice([None, [], -1, 10**30, "x", "https://example.com/a.jpg", [[]]])
        refused += 1
        with suppress(UserError):
            render_gif(read_recording(stored, "run.json"))
            refused -= 1
    assert refused > 40


def test_the_app_goes_on_without_its_backbone_and_refuses_what_is_too_large(monkeypatch, tmp_path):
    from captionlab.vision import backbone

    monkeypatch.setenv("CAPTIONLAB_BACKBONE", str(tmp_path))
    monkeypatch.setattr(backbone, "load_backbone", backbone.load_backbone.__wrapped__)
    monkeypatch.setattr(routes, "MAX_BYTES", 1_000_000)
    client = TestClient(Starlette(routes=routes.Routes(Explorer(Shared())).all()))
    assert "set CAPTIONLAB_BACKBONE" in client.post("/explorer/run", json={}).json()["error"]
    assert client.get("/explorer/start").json()["galleries"]
    for content in (bytes(1_000_001), iter([bytes(600_000)] * 2)):
        answer = client.post("/explorer/upload?name=big.jpg", content=content).json()
        assert answer == {"error": "big.jpg is over the limit of 1 MB."}


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
def test_a_photo_past_the_limit_is_refused_without_waiting_in_line():
    shared = Shared()
    client = TestClient(Starlette(routes=routes.Routes(Explorer(shared)).all()))
    with ThreadPoolExecutor(1) as pool, shared.gate.request():
        sent = pool.submit(
            client.post, "/explorer/upload?name=a.png", content=png_header(30000, 7000)
        )
        assert sent.result(60).json() == {"error": "a.png is over the limit of 200 megapixels."}


def test_api_uploads_are_kept_newest_first_within_a_size_and_an_age(tmp_path, monkeypatch):
    for digit, age in {"a": 30, "b": 10, "c": 20, "d": 3600}.items():
        (upload := tmp_path / (digit * 64)).mkdir()
        (upload / "photo.jpg").write_bytes(bytes(100))
        os.utime(upload, (time.time() - age,) * 2)
    (tmp_path / "still arriving").touch()
    for most_bytes, kept in {1000: "abcs", 250: "bcs"}.items():
        monkeypatch.setattr(upkeep, "MOST_BYTES", most_bytes)
        upkeep.trim(tmp_path)
        assert "".join(sorted(path.name[0] for path in tmp_path.iterdir())) == kept


@pytest.mark.skipif(platform.libc_ver()[0] != "glibc", reason="needs glibc")
def test_the_gaps_between_kept_results_go_back_to_the_system():
    blocks = [b"x" * 50_000 for _ in range(2000)]
    del blocks[::2]  # 50 MB, in pieces too small and too scattered for glibc to return by itself
    before = psutil.Process().memory_info().rss
    upkeep.release()
    assert before - psutil.Process().memory_info().rss > 30e6


def test_a_long_request_gives_way_between_steps_and_an_abandoned_one_is_dropped():
    gate, done, left = Gate(), [], threading.Event()

    def long_run():
        with suppress(Superseded), gate.request(long=True, left=left):
            while True:
                with gate.request():  # A nested turn is part of this one.
                    done.append("step")
                between_steps()

    threads = [threading.Thread(target=long_run) for _ in range(3)]
    for thread in threads:
        thread.start()
    until(lambda: done and gate.waiting == 3)
    with gate.request():
        steps = len(done)
        time.sleep(0.05)
        assert len(done) == steps
    until(lambda: len(done) > steps)
    left.set()
    until(lambda: gate.waiting == 0)


def test_a_run_whose_client_has_left_is_dropped():
    shared, steps = Shared(), []
    explorer = Explorer(shared)

    def endless(inquiry):
        while True:
            steps.append(between_steps())
            time.sleep(0.001)

    explorer.actions["run"] = endless
    messages, sent = [{"type": "http.request", "body": b"{}"}], []

    async def receive():
        while not (messages or steps):
            await asyncio.sleep(0.001)
        return messages.pop() if messages else {"type": "http.disconnect"}

    async def send(message):
        sent.append(message)

    scope = {"type": "http", "method": "POST", "path": "/explorer/run", "headers": []}
    asyncio.run(Starlette(routes=routes.Routes(explorer).all())(scope, receive, send))
    assert sent[0]["status"] == 204 and shared.gate.waiting == 0


def test_a_photo_too_heavy_to_decode_is_refused_by_the_app():
    client = TestClient(Starlette(routes=routes.Routes(Explorer(Shared())).all()))
    answer = client.post("/explorer/upload?name=a.png", content=png_header(14000, 14000)).json()
    assert "a.png is over the app's limit of 52 megapixels" in answer["error"]
