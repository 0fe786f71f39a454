"""The text below the explorer: its figures are the models' own, and it points at live parts."""

import json

import numpy as np
import pytest

import captionlab
from captionlab.data.store import bundled
from captionlab.ui.lesson.chart import HEIGHT, WIDTH, Score, panel
from tests.ui.explorer_page import OPENING, Explorer, expect, in_plain_sight


def words_of(row):
    """The caption that a row of tokens spells, without its spaces."""
    texts = row.locator(".token").all_text_contents()
    return "".join(texts[: [*texts, ""].index("")])


def test_the_apps_link_opens_it_and_each_pointer_finds_its_part(visit):
    page = visit()
    explorer = Explorer(page)
    page.get_by_role("link", name="How it works").click()
    lesson = page.locator("#lesson")
    expect(lesson.get_by_role("heading", level=2)).to_be_in_viewport()
    assert words_of(lesson.locator(".by-ours dd").last) == explorer.caption.replace(" ", "")

    live = page.locator("#explorer")
    parts = {
        "photo": live.locator(".fitted"),
        "whole": live.locator("canvas.map"),
        "masked": live.locator("canvas.masked"),
        "caption": explorer.tokens.first,
        "steps": explorer.counter,
        "gamma": explorer.slider("Guidance γ"),
        "rate": explorer.slider("Mask rate"),
        "method": live.locator(".method-switch .segments"),
        "forward": live.get_by_label("Caption to corrupt"),
    }
    named = lesson.locator("[data-part]").evaluate_all("all => all.map(one => one.dataset.part)")
    assert set(named) == set(parts)
    is_ringed = (
        "part => part.getRootNode().getAnimations().some(a => a.effect.target.contains(part))"
    )
    for name, part in parts.items():
        pointer = lesson.locator(f"[data-part={name}]").last
        pointer.click()
        assert in_plain_sight(part) and part.evaluate(is_ringed), name
        explorer.button("Back to the text").click()
        assert in_plain_sight(pointer) and not part.evaluate(is_ringed), name


def test_from_a_file_it_shows_the_shipped_figures_and_fetches_nothing(visit, shipped, tmp_path):
    page = visit(path="/explorer/start", viewport={"width": 390, "height": 800})
    text = page.request.post(page.url.replace("start", "lesson")).text()
    path = tmp_path / "index.html"
    path.write_text(f'<!doctype html><meta charset="utf-8">{text}', "utf-8")
    asked = []
    page.on("request", lambda request: asked.append(request.url))
    page.goto(path.as_uri())

    by_thesis = captionlab.load("thesis-small").caption(OPENING)
    assert words_of(page.locator(".by-thesis dd").last) == by_thesis.replace(" ", "")
    guided = shipped.caption(OPENING, guidance="masked-contrast", gamma=10)
    assert page.locator(".by-gamma dd").last.text_content() == guided
    # The text says that ours starts from masks alone, and the thesis's from random words too.
    assert not any(page.locator(".by-ours dd").first.locator(".token").all_text_contents())
    assert page.locator(".by-thesis [data-kind=replaced]").count()

    rows = map(json.loads, (bundled("checkpoints") / "thesis-small/sweep.jsonl").open("rb"))
    free = [
        row for row in rows if (row.get("guidance"), row.get("gamma")) == ("classifier-free", 3)
    ]
    score, bleu = (np.mean([row[key] for row in free]) for key in ("clipscore", "bleu4"))
    printed, measured = (chart.locator("title") for chart in page.locator(".curves").all())
    assert "classifier-free, γ 3: CLIPScore 69.7, BLEU-4 21.9" in printed.all_text_contents()
    wanted = f"classifier-free, γ 3: CLIPScore {score:.1f}, BLEU-4 {bleu:.1f}"
    assert wanted in measured.all_text_contents()

    assert [url for url in asked if not url.startswith("data:")] == [path.as_uri()]
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    page.locator("[data-part=forward]").click()
    expect(page.locator(".way-back")).to_contain_text("runs without that part")


@pytest.mark.parametrize("seed", range(20))
def test_a_mark_can_be_read_off_the_ticks(seed):
    random = np.random.default_rng(seed)
    spread = 10 ** random.uniform(-1, 1.5)
    values = 50 + spread * random.normal(size=(5, 2))
    drawn = panel({"masked": [Score("γ 1", x, y, (spread / 3, spread / 5)) for x, y in values]})
    marks = np.array([(mark.x, mark.y) for mark in drawn.lines[0][2]])
    assert ((marks > 0) & (marks < (WIDTH, HEIGHT))).all()
    for axis, ticks in enumerate((drawn.x_ticks, drawn.y_ticks)):
        assert 2 <= len(ticks) <= 7
        scale = np.polyfit([*ticks.values()], [*map(float, ticks)], 1)
        assert np.polyval(scale, marks[:, axis]) == pytest.approx(values[:, axis], abs=spread / 50)
        assert (scale[0] > 0) == (axis == 0)  # An SVG's y runs downwards.
