"""Experiments, and an explorer that keeps still, hides nothing and loses nothing."""

import io
import re

import numpy as np
from PIL import Image

from captionlab.ui.photos import GALLERY
from tests.ui.explorer_page import Explorer, expect, spelled
from tests.ui.test_exports import FIXTURE

FOCUSED = ":focus"


def test_an_experiment_shows_its_effect_on_each_bird_and_releases(explorer, shipped, tmp_path):
    page, usual = explorer.page, explorer.caption
    explorer.rerun(lambda: explorer.slider("Guidance γ").fill("2.2"))
    explorer.open_tool("Pin")
    own = explorer.rerun(explorer.button("Fill in").click)
    assert not explorer.experiment("Too much guidance")["settings"]["template"]
    expect(explorer.slider("Guidance γ")).to_have_value("10")
    unguided = explorer.button("No guidance")
    explorer.rerun(unguided.click)
    expect(page.locator(".before")).to_have_text(f"With the usual settings{usual}")
    expect(unguided).to_have_attribute("aria-pressed", "true")
    assert explorer.rerun(unguided.click) == own
    expect(unguided).to_have_attribute("aria-pressed", "false")

    explorer.experiment("Hide the head")
    run = explorer.rerun(explorer.button("Mallard").click)
    expect(page.locator(".remark")).to_contain_text("cannot see: ")
    expect(explorer.earlier).to_have_text(shipped.caption(GALLERY / "mallard.jpg"))

    explorer.open_tool("Save")
    gif, html = (explorer.download(label, tmp_path) for label in ("GIF", "HTML"))
    hidden = shipped.region(shipped.encoder.encode(GALLERY / "mallard.jpg"), "head")
    assert run["settings"]["hidden"] == hidden
    frame = np.array(Image.open(io.BytesIO(gif.read_bytes())).convert("RGB"))
    decoded = frame[48:296:16, 856:1104:16].max(-1).ravel()
    assert decoded[hidden].max() < 70 < np.median(np.delete(decoded, hidden))
    photo = frame[40:296, 20:276].astype(int)
    assert (photo.max(-1) < 14).sum() > 500  # paint over its pale ground
    page.goto(html.as_uri())
    expect(page.locator(".remark")).to_contain_text("cannot see: ")


def test_pointing_at_anything_moves_nothing(explorer):
    page = explorer.page
    where = "all => all.map((one) => JSON.stringify(one.getBoundingClientRect()))"
    things = page.locator(".caption .token, .card")
    explorer.tokens.nth(3).click()
    expect(page.locator(".side .panel:visible .bar").first).to_be_visible()
    explorer.open_tool("Model")
    for width in (1280, 375):
        page.set_viewport_size({"width": width, "height": 1600})
        page.mouse.move(0, 0)
        expect(page.locator(".boards.lit")).to_have_count(0)
        before = things.evaluate_all(where)
        for target in (page.locator("canvas.map"), explorer.tokens.nth(1), explorer.tokens.nth(5)):
            page.mouse.move(*explorer.point(target, 0.5, 0.8))
            assert things.evaluate_all(where) == before
        expect(page.locator(".boards.lit")).to_be_visible()


def test_a_chip_agrees_with_why_and_a_redraw_lets_go(explorer, shipped):
    page = explorer.page
    for position in (2, 4):
        label = explorer.tokens.nth(position).get_attribute("aria-label")
        word, sure = re.fullmatch(r"\d+: (\S+), (\d+%) sure", label).groups()
        explorer.answer("candidates", explorer.tokens.nth(position).click)
        row = page.locator(".side .panel:visible tr").filter(has=explorer.button(word))
        expect(row.locator("td").last).to_have_text(sure)

    rival = page.locator(".side .panel:visible tr button").filter(has_not_text="(end)").last
    word = rival.text_content()
    explorer.rerun(lambda: rival.press("Enter"))
    expect(page.locator(".side .panel:visible h3")).to_contain_text("Position 5 is pinned")
    expect(explorer.tokens.nth(4)).to_have_attribute("aria-label", f"5: {word}, pinned")
    expect(page.locator(f".candidates button{FOCUSED}")).to_have_count(1)

    explorer.tokens.nth(2).click()
    run = explorer.rerun(explorer.button("Redraw this word").click)
    assert len(run["settings"]["pins"]) > 3
    run = explorer.rerun(lambda: explorer.slider("Guidance γ").fill("2.2"))
    wanted = shipped.defaults.replace(gamma=2.2, pins=[(4, word)])
    assert run["settings"] == wanted.model_dump(mode="json")
    expect(explorer.chips).to_have_text(["1 pin ✕", "γ 2.2 ✕"])
    for _ in range(2):
        run = explorer.rerun(lambda: explorer.chips.first.press("Enter"))
        expect(page.locator(f"button{FOCUSED}")).to_have_count(1)
    assert (run["settings"], run["seed"]) == (shipped.defaults.model_dump(mode="json"), 0)

    explorer.follow(guidance="classifier-free", gamma=1, temperature=0)
    explorer.set("Guidance", "none")
    expect(explorer.change).to_have_text(
        "Guidance classifier-free → none. The caption stayed the same. No word's chance moved."
    )


def test_strokes_from_outside_the_box_and_keep_only_after_hide(explorer):
    page = explorer.page
    box = page.locator("canvas.box")
    explorer.rerun(explorer.button("Nuthatch").click)
    explorer.open_tool("Paint")
    run = explorer.rerun(lambda: explorer.drag(box, (0.53, -0.04), (0.53, 0.2)))
    assert {8, 24, 40, 56} <= set(run["settings"]["hidden"])
    page.get_by_label("Keep only").check()
    run = explorer.rerun(lambda: explorer.drag(box, (0.53, 0.7), (0.53, 0.8)))
    assert len(run["settings"]["hidden"]) > 230 and 200 not in run["settings"]["hidden"]


def test_undo_after_opening_a_file_and_a_cut_in_the_network(explorer):
    page = explorer.page
    explorer.rerun(lambda: explorer.slider("Guidance γ").fill("1"))
    caption = explorer.caption
    explorer.upload(FIXTURE)
    expect(explorer.alert).to_contain_text("recorded with other weights")
    explorer.rerun(explorer.button("Undo").click)
    assert explorer.caption == caption

    page.context.set_offline(True)
    explorer.slider("Guidance γ").fill("5")
    expect(explorer.alert).to_contain_text("will be sent again")
    page.context.set_offline(False)
    expect(explorer.chips).to_have_text(["γ 5 ✕"])
    expect(explorer.alert).to_be_hidden()


def test_a_reload_keeps_the_upload_the_settings_and_the_tab(visit):
    explorer = Explorer(page := visit())
    explorer.rerun(lambda: explorer.upload(GALLERY / "pelican.jpg"))
    run = explorer.rerun(lambda: explorer.slider("Mask rate").fill("0.3"))
    page.get_by_role("tab", name="Admin").click()
    page.reload()
    expect(page.get_by_role("tab", name="Admin")).to_have_attribute("aria-selected", "true")
    page.get_by_role("tab", name="Explore").click()
    expect(explorer.button("Your photo")).to_have_attribute("aria-pressed", "true")
    expect(explorer.slider("Mask rate")).to_have_value("0.3")
    assert explorer.words() == spelled(run)


def test_templates_and_the_forward_process_take_what_people_type(explorer):
    page = explorer.page
    explorer.open_tool("Pin")
    page.get_by_label("Template", exact=True).fill("a _ bird")
    explorer.rerun(explorer.button("Fill in").click)
    assert re.fullmatch(r"a \S+ bird", explorer.caption)
    page.get_by_label("Position", exact=True).fill("9")
    page.get_by_label("Word", exact=True).fill("red")
    explorer.button("Pin it").click()
    fault = page.locator(".panel [role=alert]:visible")
    expect(fault).to_contain_text("set to end after 3 words")
    explorer.rerun(explorer.button("Fill in").click)
    expect(fault).to_have_count(0)

    explorer.answer("forward", explorer.button("Forward process").click)
    page.get_by_label("Caption to corrupt").fill("a green mallard")
    explorer.answer("forward", explorer.button("Corrupt").click)
    expect(page.get_by_text("does not know “mallard”")).to_be_visible()
    explorer.set("Steps", 10)
    expect(explorer.slider("Corruption step")).to_have_attribute("max", "10")
    explorer.slider("Corruption step").fill("0")
    assert explorer.words(".forward")[:3] == ["a", "green", "mallard"]

    held = []
    page.route("**/explorer/run", lambda route: held.append(route), times=1)
    explorer.button("Side by side").click()
    expect(page.locator(".versus[aria-busy=true]")).to_contain_text("B is being written")
    while not held:
        page.wait_for_timeout(20)
    held[0].continue_()
    expect(page.locator(".versus[aria-busy=false]")).to_be_visible()
