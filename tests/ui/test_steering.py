"""The tools around the player, in Chromium."""

import numpy as np
import pytest

from captionlab.data.layouts import load_dataset
from captionlab.data.photos import crop
from captionlab.models.diffusion import explain
from captionlab.subjects.birds.locator import load_locator
from captionlab.ui.recording import record
from tests.ui.explorer_page import OPENING, expect, spelled

ALL = set(range(256))


@pytest.fixture(scope="module")
def trace(shipped):
    """The run that the app opens on."""
    return shipped.trace(OPENING)


def block(rows, columns):
    return {16 * row + column for row in rows for column in columns}


def test_paint_the_mask(explorer, shipped, trace):
    page, board = explorer.page, explorer.page.locator("canvas.map")

    def hidden_after(act):
        return set(explorer.rerun(act)["settings"]["hidden"])

    explorer.open_tool("Paint")
    stroke = hidden_after(lambda: explorer.drag(board, (0.03, 0.53), (0.97, 0.53)))
    assert stroke == block(range(7, 10), range(16))
    assert not hidden_after(explorer.button("Clear: 48 codes painted out").click)

    page.get_by_label("Box").check()
    page.get_by_label("Keep only").check()
    kept = ALL - hidden_after(
        lambda: explorer.drag(page.locator("canvas.box"), (0.28, 0.15), (0.6, 0.4))
    )
    assert kept == block(range(2, 7), range(4, 10))
    assert {i for i, rgba in enumerate(explorer.pixels("canvas.box")) if rgba[3] == 0} == kept
    settings = shipped.defaults.replace(hidden=sorted(ALL - kept))
    assert explorer.caption == shipped.generate([trace.encoded], settings)[0].caption

    likelihood = load_locator().foreground(crop(trace.encoded.photo, trace.encoded.box))
    bird = set(np.flatnonzero(likelihood > 0.5))
    assert 50 < len(bird) < 200
    assert hidden_after(explorer.button("Hide the bird").click) == bird
    expect(page.get_by_text("the model is guessing")).to_be_visible()
    assert hidden_after(explorer.button("Hide the background").click) == ALL - bird
    expect(page.get_by_text("the model is guessing")).to_have_count(0)

    explorer.rerun(explorer.button("Reset").click)
    page.get_by_label("Hide", exact=True).check()
    page.mouse.move(0, 0)
    for key in ("Enter", "ArrowRight", "ArrowDown"):
        board.press(key)
    assert hidden_after(lambda: board.press("Enter")) == block((8, 9), (8, 9))

    def painted():
        return {i for i, rgba in enumerate(explorer.pixels("canvas.over")) if rgba[3]}

    for drop, left in (("Escape", block((8, 9), (8, 9))), ("Reset", set())):
        for key in ("ArrowUp", "ArrowUp", "ArrowUp", "Enter"):
            board.press(key)
        assert len(painted()) == 5  # the first corner of a box
        board.press(drop) if drop == "Escape" else explorer.rerun(explorer.button(drop).click)
        page.evaluate("document.activeElement.shadowRoot.activeElement.blur()")
        assert painted() == left
    board.press("Enter")
    assert hidden_after(lambda: board.press("Enter")) == block([8], [8])
    assert not hidden_after(explorer.tool.get_by_role("button", name="Undo").click)


def test_word_to_region_and_why_this_word(explorer, trace):
    page = explorer.page
    length = int((trace.frames.tokens[-1] != 0).sum())
    position = int(trace.frames.confidence[-1, :length].argmin())

    def lights(heat):
        shade = np.array(explorer.pixels("canvas.over"))[:, 3]
        return shade[heat.argmax()] == shade.min() < shade[heat.argmin()]

    explorer.tokens.nth(position).hover()
    expect(page.locator(".boards.lit")).to_be_visible()
    assert lights(explain.attention(trace)[position])

    explorer.tokens.nth(position).click()
    expect(page.locator(".side .panel:visible h3")).to_contain_text(f"position {position + 1}")
    masked = trace.frames.tokens[:, position] == trace.captioner.vocabulary.mask_id
    step = max(int(masked.nonzero()[-1]), 1)
    explorer.slider("Step").fill(str(step))
    expect(page.locator(".side .panel:visible h3")).to_contain_text(f"at step {step}")
    expected = explain.candidates(trace, step, position)
    rows = page.locator(".side .panel:visible tr:has(.bar)")
    expect(rows.locator("th")).to_have_text([w.replace("[PAD]", "(end)") for w in expected.words])
    shown = [float(text.strip("%")) / 100 for text in rows.locator("td").all_text_contents()]
    assert np.allclose(np.reshape(shown, (-1, 3)).T, expected[1:], atol=0.006)

    page.get_by_label("Occlusion").check()
    expect(page.get_by_text("The largest drop is")).to_be_visible()
    assert lights(explain.occlusion(trace)[position])


def test_templates_pins_redrawing_and_branching(explorer):
    page = explorer.page
    explorer.open_tool("Pin")
    explorer.slider("Step").fill("3")
    before = explorer.words()
    run = explorer.rerun(explorer.button("Branch from step 3").click)
    assert (run["first_step"], run["seed"]) == (3, 1)
    assert spelled(run, 0) == before

    explorer.rerun(explorer.button("Fill in").click)
    words = explorer.caption.split()
    assert words[:4] + words[5:7] + words[8:] == [
        "this",
        "bird",
        "has",
        "a",
        "crown",
        "and",
        "wings",
    ]

    run = explorer.rerun(explorer.tokens.nth(4).click)
    again = explorer.caption.split()
    assert again[:4] + again[5:] == words[:4] + words[5:]
    assert [i for i, word in enumerate(spelled(run, 0)[:9]) if word != words[i]] == [4]
    explorer.rerun(page.get_by_role("button", name="Word 5 redrawn").click)
    assert explorer.caption.split() == words

    run = explorer.rerun(explorer.button("Clear: template").click)
    page.get_by_label("Position", exact=True).fill("2")
    page.get_by_label("Word", exact=True).fill("yelow")
    explorer.button("Pin it").click()
    expect(page.locator(".panel [role=alert]:visible")).to_contain_text("Near matches: yellow")
    page.get_by_label("Word", exact=True).fill("Yellow")
    explorer.rerun(explorer.button("Pin it").click)
    expect(page.locator(".caption .token.pinned")).to_have_text(["yellow"])
    expect(
        page.locator(".chart rect[data-kind=given] title").filter(has_text="pinned")
    ).to_have_text(["yellow, pinned"])
    assert explorer.caption.split()[1].rstrip(",") == "yellow"
    assert explorer.rerun(explorer.button("Undo").click) == run


def test_side_by_side_and_the_grid(explorer, trace):
    page = explorer.page
    unguided = explorer.rerun(explorer.button("Side by side").click)
    assert unguided["settings"]["guidance"] == "none"
    own = record(trace)
    for frame, key in ((0, "Home"), (-1, "End")):
        explorer.slider("Step of both").press(key)
        assert explorer.words(".versus") == spelled(own, frame) + spelled(unguided, frame)

    explorer.open_tool("Pin")
    page.get_by_label("Template", exact=True).fill("a red bird")
    explorer.rerun(explorer.button("Fill in").click)
    explorer.button("Keep these settings as B").click()
    page.get_by_label("Template", exact=True).fill("a small blue bird")
    explorer.button("Fill in").click()
    expect(page.locator(".versus .token.changed")).to_have_text(["small", "blue", "red"])

    explorer.button("Whole run").click()
    explorer.rerun(explorer.button("Reset").click)
    explorer.set("Guidance", "classifier-free")
    page.context.set_offline(True)
    explorer.button("γ × mask rate").click()
    expect(explorer.alert).to_contain_text("will ask again")
    page.context.set_offline(False)
    expect(page.get_by_text("These captions use “masked-contrast”")).to_be_visible()
    cell = page.locator(".grid button").nth(4)
    expect(cell).not_to_have_text("…")
    expect(explorer.alert).to_be_hidden()
    caption = cell.text_content()
    run = explorer.rerun(cell.click)
    assert (run["settings"]["gamma"], run["settings"]["mask_rate"]) == (1.5, 0.5)
    assert explorer.caption == caption
    expect(explorer.slider("Mask rate")).to_have_value("0.5")
    expect(explorer.change).to_contain_text("Guidance classifier-free → masked-contrast")


def test_the_forward_process_and_the_orders(explorer):
    page = explorer.page
    explorer.follow(sampler="thesis", order="random")
    run = explorer.set("Order", "left-to-right")
    masked = np.array(run["tokens"]) == run["mask"]
    assert (np.diff(masked.sum(0)[masked[0]]) >= 0).all()

    explorer.button("Forward process").click()
    expect(page.get_by_text("kept 50%")).to_be_visible()
    page.get_by_label("Caption to corrupt").fill("A small RED bird!")
    answer = explorer.answer("forward", explorer.button("Corrupt").click)
    expect(page.locator(".forward .legend li")).to_have_text(
        ["kept 100%", "replaced 0%", "masked 0%"]
    )
    assert explorer.words(".forward")[:5] == ["a", "small", "red", "bird", ""]
    explorer.slider("Corruption step").fill("100")
    expect(page.locator(".forward .legend li")).to_have_text(
        ["kept 0%", "replaced 10%", "masked 90%"]
    )
    assert explorer.words(".forward") == spelled(answer)
    assert explorer.kinds(".forward").count("mask") > 10


def test_the_codebook(explorer, shipped, trace, app):
    page, codes = explorer.page, trace.encoded.codes.numpy()
    dataset = load_dataset(app.data)
    same_bird = shipped.encoder.records(dataset.train[2:3], cropped=True)[:]["codes"][0]
    position = int(np.flatnonzero(np.isin(codes, same_bird))[0])
    row, column = divmod(position, 16)
    page.mouse.click(
        *explorer.point(page.locator("canvas.map"), (column + 0.5) / 16, (row + 0.5) / 16)
    )
    places = (codes == codes[position]).sum()
    expect(page.locator(".side .panel:visible h3")).to_contain_text(
        f"Code {codes[position]}: {places} place"
    )
    expect(page.get_by_text("of 10 training photos.")).to_be_visible(timeout=120_000)
    everyone = shipped.encoder.records(dataset.train, cropped=True)[:]["codes"]
    holders = {
        s.id for s, own in zip(dataset.train, everyone, strict=True) if codes[position] in own
    }
    expect(page.get_by_text(f"It is in {len(holders)} of 10")).to_be_visible()
    shown = page.locator(".patches img").evaluate_all("images => images.map(image => image.alt)")
    assert set(shown) <= holders and len(shown) == min(len(holders), 8)
