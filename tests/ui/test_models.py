"""Which model captions a photo, and what the page says of it."""

import json
from functools import cache
from itertools import product
from pathlib import Path

import pytest
import torch
from PIL import Image

import captionlab
from captionlab.errors import UserError
from captionlab.models.captioner import Captioner
from captionlab.models.guidance import RULES
from captionlab.subject import Experiment, Subject, subject_named
from captionlab.ui.explore.about import about, card_summary, idle_sliders, is_guided
from captionlab.ui.explore.experiments import trials
from captionlab.ui.explore.service import Explorer, experiment
from captionlab.ui.inquiry import Ask
from captionlab.ui.shared import Shared
from tests.ui.explorer_page import expect, spelled

DOG = subject_named("everyday").gallery / "dog.jpg"


@pytest.fixture(scope="module")
def shared():
    return Shared()


def test_a_photo_goes_to_its_subjects_model_unless_one_was_chosen(explorer, tmp_path):
    page = explorer.page
    explorer.experiment("Hide the head")
    run = explorer.rerun(lambda: explorer.upload(DOG))
    assert run["model"] == "everyday" and not run["settings"]["hidden"]
    assert explorer.caption == captionlab.load("everyday").caption(DOG)
    expect(page.locator(".author")).to_contain_text("by everyday")
    expect(explorer.alert).to_contain_text("“Hide the head” has ended")

    assert explorer.experiment("No guidance")["settings"]["guidance"] == "none"
    texts = page.locator(".stage, .experiments, .deck, .footnotes").all_text_contents()
    assert "bird" not in "".join(texts).lower()
    explorer.tokens.nth(1).click()
    expect(explorer.tool.locator(".bar").first).to_be_visible()
    expect(page.locator(".boards.lit")).to_be_visible()
    explorer.open_tool("Save")
    assert "model=" not in page.get_by_label("Link", exact=True).input_value()
    assert explorer.download("GIF", tmp_path).read_bytes().startswith(b"GIF89a")
    assert json.loads(explorer.download("JSON", tmp_path).read_text())["model"] == "everyday"

    # Nothing finds a building, so the experiment ends and hands over the brush.
    explorer.experiment("Hide the subject")
    assert not explorer.rerun(explorer.button("Cathedral").click)["settings"]["hidden"]
    expect(explorer.alert).to_contain_text("Paint it out with the brush")
    run = explorer.rerun(lambda: explorer.drag(page.locator("canvas.box"), (0.4, 0.5), (0.6, 0.5)))
    assert run["settings"]["hidden"]

    assert explorer.rerun(explorer.button("Mallard").click)["model"] == "mc-diffusion"
    explorer.choose_model("mc-diffusion")
    assert explorer.rerun(explorer.button("Your photo").click)["model"] == "mc-diffusion"
    expect(page.locator(".caption .notice")).to_contain_text("does not look like a bird")
    assert explorer.choose_model("")["model"] == "everyday"


def test_a_model_says_which_tools_it_lacks_and_offers_only_the_rest(explorer):
    page = explorer.page
    run = explorer.choose_model("captionant")
    assert explorer.words() == spelled(run)
    expect(explorer.tool.locator(".lacks")).to_contain_text("No γ or mask rate")
    expect(explorer.slider("Guidance γ")).to_be_disabled()
    expect(explorer.button("No guidance")).to_be_disabled()
    explorer.open_tool("Pin")
    expect(page.locator(".side .notice.lacking")).to_contain_text("repairing masked words")

    explorer.rerun(explorer.button("Side by side").click)
    offered = page.get_by_label("B has").locator("option").all_text_contents()
    assert "The model mc-diffusion" in offered
    assert not {"No guidance", "The fast settings", "Nothing painted or pinned"} & {*offered}

    tour, told = page.get_by_role("dialog", name="Tour"), ""
    explorer.button("Take the tour").click()
    while tour.is_visible():
        told += tour.text_content()
        page.keyboard.press("Enter")
    assert "Ask why" in told and not any(word in told for word in ("γ", "masked", "blanks"))


def test_every_shipped_model_is_introduced_and_no_experiment_compares_a_run_with_itself(shared):
    for name in shared.model_names():
        model = shared.model(name)
        assert all(0 < len(text) <= 140 for text in card_summary(model.card)), name
        for trial in (trial for trial in trials(model).values() if not trial.lacking):
            one, other = (model.defaults.replace(**s) for s in (trial.settings, trial.against))
            assert one != other or trial.hide
            if trial.name == "No guidance":
                assert is_guided(model, other), name
        assert ("guidance" in about(model)["lacks"]) == (model.kind == "captionant")
    twin = shared.model("thesis-small-cfg")
    assert [is_guided(twin, twin.defaults.replace(gamma=g)) for g in (1, 2)] == [False, True]


@pytest.mark.parametrize("guidance", RULES)
def test_a_slider_is_called_idle_exactly_when_moving_it_changes_no_chance(shared, guidance):
    model = shared.model("mc-diffusion")
    encoded = shared.photos.get(None).encoded(model.encoder)
    usual = model.defaults.replace(guidance=guidance, steps=3, temperature=0)

    @cache
    def chances(gamma, mask_rate):
        settings = usual.replace(gamma=gamma, mask_rate=mask_rate)
        return model.generate([encoded], settings, trace=True)[0].trace.frames.probabilities

    def same(one, other):
        return one.shape == other.shape and torch.allclose(one, other, atol=1e-4)

    for gamma, rate in product((0, 1, 2), (0, 0.9)):
        moves = {
            "gamma": chances(2 if gamma < 2 else 1, rate),
            "mask_rate": chances(gamma, 0.9 - rate),
        }
        idle = {key for key, moved in moves.items() if same(chances(gamma, rate), moved)}
        told = idle_sliders(model, usual.replace(gamma=gamma, mask_rate=rate))
        assert set(told) == idle, (gamma, rate)


def test_a_cards_opening_is_read_as_plain_text():
    card = "---\na: b\n---\n\n# mine\n\nA twin of\n[`that`](../that).\n\nQuality: CIDEr **9**.\n"
    assert card_summary(card) == ("A twin of that.", "CIDEr 9.")
    assert card_summary("") == ("", "")


def test_paint_that_finds_nothing_is_not_claimed(shared, monkeypatch):
    monkeypatch.setattr(Captioner, "region", lambda self, photo, name: [])
    with pytest.raises(UserError, match="No head was found in this photo"):
        experiment(shared.inquiry(Ask(text="Hide the head")))


def test_a_subject_from_outside_shows_its_gallery_model_and_experiments(own_tables, tmp_path):
    Image.new("RGB", (64, 64), "red").save(tmp_path / "boot.png")

    class Shoes(Subject):
        gallery, models = tmp_path, (str(tmp_path / "cobbler"),)
        experiments = (Experiment("Two steps", "It hurries.", {"steps": 2}),)

    captionlab.register("subject", "shoes", Shoes)
    captionlab.load("everyday").save(Shoes.models[0])
    config = Path(Shoes.models[0], "config.json")
    config.write_text(json.dumps(json.loads(config.read_text()) | {"subject": "shoes"}))

    explorer = Explorer(Shared())
    shelves = {one["title"]: one["examples"] for one in explorer.start()["galleries"]}
    assert list(shelves) == ["Birds", "Everyday", "shoes"]
    inquiry = explorer.shared.inquiry(Ask(photo=shelves["shoes"][0]["id"], text="Two steps"))
    assert inquiry.model == "cobbler" and experiment(inquiry)["settings"] == {"steps": 2}
