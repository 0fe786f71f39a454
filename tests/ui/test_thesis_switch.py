"""The switch to the thesis's method, and what the player shows of a run's masks and steps."""

import json
import re

import numpy as np

import captionlab
from captionlab.ui.notebook import player_page
from captionlab.ui.photos import GALLERY
from captionlab.ui.recording import read_recording
from tests.ui.explorer_page import expect, spelled
from tests.ui.test_exports import FIXTURE


def test_the_switch_keeps_the_photo_and_runs_the_faithful_model_at_its_defaults(explorer, tmp_path):
    page, faithful = explorer.page, captionlab.load("thesis-small")
    ours, thesis = explorer.method("Ours"), explorer.method("The thesis's")
    line = page.locator(".method-switch .note")
    expect(ours).to_be_checked()
    explorer.rerun(explorer.button("Mallard").click)
    explorer.rerun(lambda: explorer.slider("Guidance γ").fill("7"))

    run = explorer.rerun(thesis.click)
    frames = faithful.trace(GALLERY / "mallard.jpg").frames
    assert run["settings"] == faithful.defaults.model_dump(mode="json")
    assert run["tokens"] == frames.tokens.tolist() and explorer.words() == spelled(run)
    expect(line).to_contain_text("32×32 pixel codes, and Algorithm 2: 100 steps")
    assert not frames.image_mask[40].equal(frames.image_mask[41])
    for step in (40, 41):
        explorer.slider("Step").fill(str(step))
        expect(explorer.counter).to_have_text(f"Step {step} of 100")
        assert explorer.gaps(32) == frames.image_mask[step].tolist()

    # Every tool works on the finer grid.
    explorer.set("Steps", 4)
    explorer.open_tool("Paint")
    run = explorer.rerun(explorer.button("Hide the bird").click)
    assert 200 < len(run["settings"]["hidden"]) < 1000
    gaps = explorer.gaps(32)
    explorer.tokens.first.click()
    expect(explorer.tool.locator(".bar").first).to_be_visible()
    expect(page.locator(".boards.lit")).to_be_visible()
    assert explorer.gaps(32) == gaps and any(gaps)
    explorer.open_tool("Save")
    assert "faithful=true" in page.get_by_label("Link", exact=True).input_value()
    assert explorer.download("GIF", tmp_path).read_bytes().startswith(b"GIF89a")

    assert explorer.rerun(explorer.button("Dog").click)["model"] == "everyday"
    expect(ours).to_be_checked()
    expect(thesis).to_be_disabled()
    expect(line).to_have_text("This photo gets ours: the thesis's was trained only on Birds.")
    assert explorer.rerun(explorer.button("Mallard").click)["model"] == "thesis-small"
    explorer.choose_model("captionant")
    expect(page.locator(".method-switch :checked")).to_have_count(0)
    assert explorer.rerun(ours.click)["model"] == "mc-diffusion"


def test_the_player_tells_replacements_passes_and_the_end_and_its_legend_no_more(visit):
    page, stored = visit(path="/explorer/start"), json.loads(FIXTURE.read_text())
    mask = stored["mask"]
    words = {"0": "[PAD]", str(mask): "[MASK]", "2": "a", "3": "red", "4": "blue", "5": "wings"}

    def play(tokens, passes):
        shape = np.shape(tokens)
        made_up = {
            "tokens": tokens,
            "words": words,
            "caption": "a red",
            "passes": passes,
            "attention": None,
            "confidence": np.full(shape, 50).tolist(),
            "alternatives": np.full((*shape, 1), 2).tolist(),
            "probabilities": np.full((*shape, 1), 50).tolist(),
            "image_masks": stored["image_masks"][: shape[0]],
            "settings": stored["settings"] | {"hidden": [], "pins": []},
        }
        page.goto("about:blank")
        page.set_content(player_page(read_recording(stored | made_up, "run").model_dump()))

    chips, legend = page.locator(".caption .token"), page.locator(".legend li")
    play([[mask] * 4, [2, mask, 0, mask], [2, 3, 0, 5]], passes=2)
    expect(chips).to_have_text(["a", "red", "", ""])
    expect(legend).to_have_text(["masked", "padding", "unsuresure"])
    expect(page.locator(".counter")).to_have_text("Step 2 of 2")

    play([[mask, 4, 0], [mask, 4, 0], [2, 4, 0], [2, 3, 0]], passes=2)
    expect(chips.nth(1)).to_have_attribute("aria-label", re.compile("red.* in place of blue"))
    expect(chips.nth(1).locator("span")).to_have_attribute("data-replaces", "blue")
    expect(legend).to_contain_text(["replaced later", "took another's place"])
    expect(page.locator(".counter")).to_have_text("Step 3 of 3 2 passes in all")
