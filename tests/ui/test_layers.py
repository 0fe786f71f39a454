"""Only what a person chose reaches the next photo, and a temporary layer leaves nothing behind."""

import json
import random

import captionlab
from captionlab.ui.assets import STATIC
from captionlab.ui.photos import GALLERY
from tests.ui.explorer_page import expect

USUAL = {"gamma": 3, "steps": 100, "temperature": 0, "seed": 0, "hidden": []}
VALUES = {"gamma": [3, 5], "steps": [100, 20], "temperature": [0, 2], "seed": [0, 9]}
LAYERS = [
    {"fast": True},
    {"fast": False},
    {"experiment": {"name": "one", "settings": {"gamma": 10}}},
    {"draw": {"settings": {"temperature": 1, "seed": 1}, "lasts": True}},
    {"draw": {"settings": {"temperature": 1, "pins": [[0, "a"]]}}},
]
WALK = """async ([source, usual, moves]) => {
    const layers = await import(`data:text/javascript,${encodeURIComponent(source)}`);
    let state = layers.lent({}, "lent", {mask: "region"});
    return moves.map(([kind, values]) => {
        if (kind === "change") state = layers.withChanges(state, values, usual, {steps: 4});
        else state = layers.withLayers(state, values);
        const next = {...layers.withPhoto(state, {}), experiment: null};
        return [state, next].map(layers.requestOf);
    });
}"""


def unusual(run, model):
    """The settings of a run that are not its model's defaults."""
    usual = model.defaults.model_dump(mode="json") | {"seed": 0}
    return {k: v for k, v in (run["settings"] | {"seed": run["seed"]}).items() if v != usual.get(k)}


def test_after_any_moves_a_change_acts_and_the_next_photo_gets_only_what_was_chosen(visit):
    rng, moves = random.Random(0), []
    for _ in range(300):
        key = rng.choice(list(USUAL))
        change = {key: rng.choice(VALUES.get(key, [[1], []]))}
        moves.append(["change", change] if rng.random() < 0.6 else ["layer", rng.choice(LAYERS)])
    source = (STATIC / "explorer" / "state.js").read_text("utf-8")
    requests = visit(path="/explorer/start").evaluate(WALK, [source, USUAL, moves])

    chosen = {}
    for (kind, values), (now, on_next) in zip(moves, requests, strict=True):
        if kind == "change":
            chosen |= values
            fast = {"steps": 4} if now["fast"] else {}
            acting = USUAL | now["settings"] | fast | now["over"] | {"seed": now["seed"]}
            assert acting | values == acting
        carried = {k: v for k, v in chosen.items() if v != USUAL[k] and k != "hidden"}
        assert (on_next["seed"], on_next["model"]) == (carried.pop("seed", 0), None)
        assert (on_next["settings"], on_next["over"]) == (carried, {})


def test_a_branch_an_experiment_fast_and_a_slider_put_back_leave_nothing(explorer, shipped):
    everyday, gamma = captionlab.load("everyday"), explorer.slider("Guidance γ")
    explorer.rerun(lambda: gamma.fill("7"))
    explorer.rerun(lambda: gamma.fill(f"{shipped.defaults.gamma:g}"))
    assert unusual(explorer.rerun(explorer.button("Dog").click), everyday) == {}

    explorer.set("Steps", 7)
    explorer.open_tool("Pin")
    explorer.slider("Step").fill("2")
    run = explorer.rerun(explorer.button("Branch from step 2").click)
    assert run["settings"]["temperature"] > 0 and run["seed"] == 1
    assert explorer.rerun(lambda: explorer.slider("Mask rate").fill("0.35"))["first_step"] == 2
    own = {"steps": 7, "mask_rate": 0.35}
    assert unusual(explorer.rerun(explorer.button("Horse").click), everyday) == own

    assert explorer.rerun(explorer.button("Fast").click)["settings"]["steps"] < 7
    assert unusual(explorer.rerun(explorer.button("Fast").click), everyday) == own

    explorer.experiment("Too much guidance")
    expect(explorer.chips).to_have_text(["Too much guidance: guidance classifier-free · γ 10 ✕"])
    assert unusual(explorer.rerun(lambda: gamma.fill("8")), everyday) == own | {"gamma": 8}


def test_a_slider_answers_in_mid_drag_counts_as_one_change_and_says_when_it_is_idle(explorer):
    page, gamma, first = explorer.page, explorer.slider("Guidance γ"), explorer.caption
    start = gamma.input_value()
    page.mouse.move(*explorer.point(gamma, 0.6))
    for act in (page.mouse.down, lambda: page.mouse.move(*explorer.point(gamma, 0.9), steps=5)):
        assert explorer.runs(act)[-1]["settings"]["gamma"] == float(gamma.input_value())
        expect(explorer.change).to_contain_text(f"γ {start} → {gamma.input_value()}.")
        expect(explorer.earlier).to_have_text(first)
    assert not explorer.runs(page.mouse.up)
    explorer.rerun(explorer.button("Undo").click)
    expect(gamma).to_have_value(start)
    expect(explorer.button("Undo")).to_be_disabled()

    idle = page.locator(".slider .idle")
    expect(idle).to_have_count(0)
    explorer.rerun(lambda: gamma.fill("1"))
    expect(idle).to_have_text("No effect at γ 1, which ignores the masked view.")
    expect(page.locator("canvas.masked.unused")).to_be_visible()
    explorer.rerun(lambda: explorer.slider("Mask rate").fill("0"))
    expect(explorer.change).to_contain_text("→ 0. The caption stayed the same.")
    explorer.rerun(lambda: gamma.fill("2"))
    expect(idle).to_have_text("No effect at mask rate 0, where the two views are the same.")


def test_another_tab_lends_a_run_and_shares_the_upload(explorer, app, shipped):
    page, lark = explorer.page, (GALLERY / "lark.jpg").read_bytes()
    show = "detail => dispatchEvent(new CustomEvent('captionlab:show', {detail}))"
    sent = {"photo": "dog", "model": "everyday", "seed": 4, "settings": {"gamma": 6}}
    page.set_viewport_size({"width": 1280, "height": 500})
    page.evaluate("scrollTo(0, 200)")
    run = explorer.rerun(lambda: page.evaluate(show, sent))
    assert (run["scene"]["name"], run["model"], run["seed"]) == ("Dog", "everyday", 4)
    assert run["settings"]["gamma"] == 6 and page.evaluate("scrollY") == 0

    upload = "bytes => explorer.upload(new File([new Uint8Array(bytes)], 'mine.jpg'))"
    assert "mine.jpg is not a photo" in page.evaluate(upload, [1, 2, 3])
    run = explorer.rerun(lambda: page.evaluate(upload, list(lark)))
    assert run["model"] == "mc-diffusion" and unusual(run, shipped) == {}

    lost = json.loads(page.evaluate("explorer.view()"))["photo"]
    assert page.request.post(
        f"{app.url}/explorer/upload", data=lark, headers={"X-Replaces": lost}
    ).ok
    held = json.loads(page.evaluate("explorer.view()"))["photo"]
    asked = (page.request.post(f"{app.url}/explorer/hold", data={"photo": p}) for p in (lost, held))
    assert [answer.status for answer in asked] == [410, 200]

    trained = {"model": "everyday", "keep_model": True, "seed": 0, "settings": {}}
    assert explorer.rerun(lambda: page.evaluate(show, trained))["scene"]["name"] == "mine.jpg"
    assert explorer.rerun(explorer.button("Mallard").click)["model"] == "everyday"
