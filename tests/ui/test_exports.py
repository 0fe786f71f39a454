"""Taking a run away, and bringing it back."""

import json
import subprocess
import sys
from pathlib import Path

import numpy as np
from PIL import Image, ImageSequence

from captionlab.ui.notebook import trace_html
from captionlab.ui.photos import GALLERY
from tests.ui.explorer_page import alone, as_file, expect, spelled

FIXTURE = Path(__file__).parent / "trace-format-1.json"
NAME = "<!--<script><img src=x onerror=alert(1)>.jpg"


def test_gif_page_and_json(explorer, visit, app, tmp_path):
    explorer.rerun(lambda: explorer.upload(as_file(NAME, (GALLERY / "nuthatch.jpg").read_bytes())))
    run = explorer.rerun(lambda: explorer.slider("Guidance γ").fill("2.5"))
    explorer.open_tool("Save")
    gif, html, stored = (explorer.download(label, tmp_path) for label in ("GIF", "HTML", "JSON"))

    with Image.open(gif) as movie:
        frames = [np.array(frame.convert("RGB")) for frame in ImageSequence.Iterator(movie)]
    masks_left = [(frame[310:-50] == (0xDF, 0xE2, 0xE7)).all(-1).sum() for frame in frames]
    assert len(frames) > 4 and masks_left[0] > 10_000 and masks_left[-1] == 0

    saved = json.loads(stored.read_text())
    assert (saved["format"], saved["tokens"], saved["scene"]["name"]) == (1, run["tokens"], NAME)
    saved["words"][str(saved["tokens"][-1][0])] = "</script><b>x</b>"
    marked_up = explorer.page.request.post(f"{app.url}/explorer/html", data=saved).text()

    other = alone(visit)
    other.upload(stored)
    expect(other.slider("Guidance γ")).to_have_value("2.5")
    assert other.words() == spelled(run)
    expect(other.alert).to_be_hidden()
    onward = [e.rerun(lambda e=e: e.slider("Mask rate").fill("0.25")) for e in (explorer, other)]
    assert onward[0]["tokens"] == onward[1]["tokens"]

    page = other.page
    page.goto(html.as_uri())
    page.context.set_offline(True)
    expect(page.locator(".credit")).to_have_text(NAME)
    other.tokens.nth(1).hover()
    expect(page.locator(".boards.lit")).to_be_visible()
    other.slider("Step").fill("4")
    assert other.words() == spelled(run, 4)
    html.write_text(marked_up, encoding="utf-8")
    page.reload()
    expect(other.tokens.first).to_have_text("</script><b>x</b>")


def test_a_file_of_format_1_still_opens(explorer):
    stored = json.loads(FIXTURE.read_text())
    explorer.upload(FIXTURE)
    expect(explorer.alert).to_contain_text("recorded with other weights")
    explorer.slider("Step").fill("4")
    assert explorer.words() == spelled(stored, 4)
    run = explorer.rerun(lambda: explorer.slider("Guidance γ").fill("2"))
    assert run["scene"]["codes"] == stored["scene"]["codes"]
    expect(explorer.alert).to_be_hidden()

    explorer.upload(as_file("new.json", stored | {"format": 2}))
    expect(explorer.alert).to_contain_text("new.json has format 2")
    explorer.upload(as_file("cut.json", FIXTURE.read_bytes()[:500]))
    expect(explorer.alert).to_contain_text("cut.json is not valid JSON")


def test_a_link_restores_an_example_with_its_settings(explorer):
    page = explorer.page
    explorer.rerun(explorer.button("Pelican").click)
    explorer.rerun(lambda: explorer.slider("Guidance γ").fill("3.5"))
    explorer.set("Seed", 1)
    explorer.open_tool("Pin")
    run = explorer.rerun(explorer.button("Fill in").click)
    explorer.open_tool("Save")
    link = page.get_by_label("Link", exact=True).input_value()

    restored = explorer.rerun(lambda: page.goto(link))
    assert restored.pop("scene")["name"] == "Pelican" and restored == run
    expect(explorer.slider("Guidance γ")).to_have_value("3.5")

    page.goto(link.replace("pelican", "dodo"))
    expect(explorer.alert).to_contain_text("no example 'dodo'")
    assert explorer.caption


def test_a_notebook_shows_the_same_player(browser, shipped):
    trace = shipped.trace(GALLERY / "lark.jpg", steps=10, sampler="thesis")
    with browser.new_context() as context:
        page = context.new_page()
        page.set_content(trace_html(trace) * 2)
        player = page.frame_locator("iframe").last
        caption = shipped.vocabulary.decode(trace.frames.tokens[-1])
        expect(player.get_by_label("Finished caption")).to_have_text(caption)
        player.get_by_role("button", name="Play").press("ArrowLeft")
        expect(player.locator(".counter")).to_have_text("Step 9 of 10")
        expect(page.frame_locator("iframe").first.locator(".counter")).to_have_text("Step 10 of 10")


def test_the_notebook_player_does_not_import_gradio():
    check = "import sys, captionlab.ui.notebook; sys.exit('gradio' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", check], check=False).returncode == 0
