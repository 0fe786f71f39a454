"""The first screen, in Chromium: photos in, the player, and the sliders."""

import base64
import io
import re
from urllib.parse import urlsplit

import numpy as np
from PIL import Image

from captionlab.models.settings import THESIS
from captionlab.ui.photos import GALLERY
from tests.ui.explorer_page import OPENING, Explorer, as_file, expect, spelled


def test_upload_drag_both_sliders_and_scrub(visit, shipped):
    explorer = Explorer(visit())
    page, photo = explorer.page, GALLERY / "mallard.jpg"
    assert explorer.caption == shipped.caption(OPENING)
    expect(explorer.counter).to_have_text(re.compile(r"Step (\d+) of \1\b"))

    first = explorer.rerun(lambda: explorer.upload(photo))
    encoded = shipped.encoder.encode(photo)
    assert first["scene"]["codes"] == encoded.codes.tolist()
    assert explorer.caption == shipped.generate([encoded])[0].caption

    explorer.runs(lambda: explorer.drag(explorer.slider("Guidance γ"), [0.3], [0.9]))
    run = explorer.runs(lambda: explorer.drag(explorer.slider("Mask rate"), [0.8], [0.35]))[-1]
    gamma, rate = (float(explorer.slider(n).input_value()) for n in ("Guidance γ", "Mask rate"))
    assert gamma > 4 and 0.25 < rate < 0.45
    settings = shipped.defaults.replace(gamma=gamma, mask_rate=rate)
    frames = shipped.generate([encoded], settings, trace=True)[0].trace.frames
    assert run["tokens"] == frames.tokens.tolist()
    assert "scene" not in run

    requests, last = [], len(run["tokens"]) - 1
    page.on("request", lambda request: requests.append(urlsplit(request.url).path))
    explorer.drag(explorer.slider("Step"), [0.99], [0.5])
    frame = int(explorer.slider("Step").input_value())
    assert abs(frame - last / 2) <= 1 + last / 20
    assert explorer.words() == spelled(run, frame)
    page.evaluate("document.activeElement.shadowRoot.activeElement.blur()")
    page.keyboard.press("ArrowRight")
    expect(explorer.counter).to_contain_text(f"Step {frame + 1} of {last}")
    assert explorer.gaps() == frames.image_mask[frame + 1].tolist()

    page.get_by_label("Speed").first.select_option("4")
    explorer.button("Play").click()
    expect(explorer.counter).to_contain_text(f"Step {last} of {last}")
    assert explorer.words() == spelled(run)
    assert not [path for path in requests if "explorer" in path]

    page.mouse.move(*explorer.point(page.locator("canvas.map"), 2.5 / 16, 5.5 / 16))
    expect(page.locator(".readout")).to_have_text(f"Code {encoded.codes[82]} · row 6, column 3")


def test_masks_replaced_words_and_padding_look_different(explorer):
    run = explorer.follow(**THESIS | {"guidance": "none", "seed": 1})
    tokens = np.array(run["tokens"])
    wrong = (tokens != tokens[-1]) & (tokens != run["mask"]) & (tokens != 0)
    frame = int(wrong.sum(1).argmax())
    explorer.slider("Step").fill(str(frame))
    row = tokens[frame]
    masked = row == run["mask"]
    held = [[0, *column[column != run["mask"]]][-1] for column in tokens[:frame].T]
    after_end = ((tokens[-1] == 0).cumsum() > 0) & (row == tokens[-1])
    cases = [masked & (np.array(held) != 0), masked, (row == 0) | after_end, wrong[frame]]
    kinds = np.select(cases, ["remasked", "mask", "pad", "replaced"], "word")
    assert explorer.kinds() == kinds.tolist()
    assert "replaced" in kinds
    stretches = tokens.shape[1] + (tokens[1:] != tokens[:-1]).sum()
    expect(explorer.page.locator(".chart rect")).to_have_count(int(stretches))


def test_a_remasked_word_is_struck_out(explorer, shipped):
    remasking = {"sampler": "thesis", "order": "remask", "temperature": 1}
    explorer.follow(**remasking)
    tokens = shipped.trace(OPENING, **remasking).frames.tokens
    mask = shipped.vocabulary.mask_id
    taken = (tokens[1:] == mask) & (tokens[:-1] != mask) & (tokens[:-1] != 0)
    frame, position = taken.nonzero()[-1].tolist()
    explorer.slider("Step").fill(str(frame + 1))
    chip = explorer.tokens.nth(position)
    expect(chip).to_have_text(shipped.vocabulary.token(int(tokens[frame, position])))
    expect(chip).to_have_css("text-decoration-line", "line-through")


def test_changed_words_are_marked_and_a_stale_answer_is_dropped(explorer):
    page = explorer.page
    explorer.open_tool("Pin")
    for text in ("this bird has a red crown", "this small bird has a blue crown"):
        page.get_by_label("Template", exact=True).fill(text)
        explorer.rerun(explorer.button("Fill in").click)
    expect(page.locator(".caption .token.changed")).to_have_text(["small", "blue"])
    expect(explorer.earlier).to_have_text("this bird has a red crown")
    expect(explorer.earlier.locator("mark")).to_have_text(["red"])
    expect(explorer.change).to_have_text("A new template. 2 words came and 1 went.")

    held = []
    page.route("**/explorer/run", lambda route: held.append((route, route.fetch())), times=1)
    explorer.button("Reset").click()
    while not held:
        page.wait_for_timeout(20)
    page.get_by_label("Template", exact=True).fill("a yellow bird")
    explorer.button("Fill in").click()
    expect(page.get_by_label("Finished caption")).to_have_text("a yellow bird")
    route, late = held[0]
    assert late.json()["recording"]["caption"] != "a yellow bird"
    route.fulfill(response=late)
    explorer.settle()
    assert explorer.caption == "a yellow bird"


def test_each_sampler_offers_its_own_options_and_plays(explorer, shipped):
    page, photo = explorer.page, OPENING
    run = explorer.rerun(explorer.button("Fast").click)
    assert run["settings"] | dict(shipped.fast) == run["settings"]
    expect(page.locator(".author")).to_have_text(f"by mc-diffusion, in {run['passes']} passes.")
    assert run["passes"] <= shipped.fast["steps"]
    run = explorer.rerun(explorer.button("Fast").click)
    assert run["settings"] == shipped.defaults.model_dump(mode="json")

    explorer.set("Sampler", "threshold")
    expect(page.get_by_label("Steps", exact=True)).to_be_hidden()
    expect(page.get_by_label("Confidence", exact=True)).to_have_value("0.9")
    explorer.set("Temperature", 0.5)
    run = explorer.set("Confidence", 0.2)
    trace = shipped.trace(photo, sampler="threshold", confidence=0.2, temperature=0.5)
    assert run["tokens"] == trace.frames.tokens.tolist() and explorer.words() == spelled(run)
    expect(explorer.change).to_contain_text("Confidence default → 0.2")
    explorer.tokens.nth(1).click()
    expect(explorer.tool.locator(".bar").first).to_be_visible()

    run = explorer.set("Sampler", "block")
    assert "confidence" not in run["settings"]
    expect(page.get_by_label("Block length")).to_have_value("4")
    run = explorer.set("Samples", 2)
    page.get_by_text("2 captions were drawn").click()
    expect(page.locator(".others li")).to_have_text(run["others"])
    run = explorer.experiment("No guidance")
    assert (run["settings"]["sampler"], run["settings"]["samples"]) == (shipped.defaults.sampler, 1)
    expect(page.locator(".others")).to_be_hidden()


def test_bad_files_get_one_line_and_pasting_goes_on(explorer):
    page, caption = explorer.page, explorer.caption
    whole = (GALLERY / "nuthatch.jpg").read_bytes()
    name = "<img src=x onerror=alert(1)> é#.jpg"
    explorer.upload(as_file(name, b"not a photo"))
    expect(explorer.alert).to_contain_text(f"{name} is not a photo")
    explorer.upload(as_file("half.jpg", whole[: len(whole) // 2]))
    expect(explorer.alert).to_contain_text("half.jpg is cut off")
    explorer.open_tool("Sampler")
    page.get_by_label("Steps", exact=True).fill("5000")
    page.get_by_label("Steps", exact=True).press("Enter")
    expect(explorer.alert).to_contain_text("steps should be less than or equal to 1000")
    expect(page.get_by_label("Steps", exact=True)).to_have_value("100")
    assert explorer.caption == caption

    blank = io.BytesIO()
    Image.new("RGB", (300, 40), "grey").save(blank, "PNG")
    paste = """encoded => {
        const clipboardData = new DataTransfer();
        const bytes = Uint8Array.from(atob(encoded), c => c.charCodeAt(0));
        clipboardData.items.add(new File([bytes], 'image.png'));
        document.body.dispatchEvent(new ClipboardEvent('paste', {clipboardData, bubbles: true}));
    }"""
    run = explorer.rerun(lambda: page.evaluate(paste, base64.b64encode(blank.getvalue()).decode()))
    expect(explorer.alert).to_be_hidden()
    assert run["model"] == "everyday"
    assert explorer.caption == run["caption"]


def test_an_upload_that_the_server_forgot_is_sent_again(explorer, app):
    answer = explorer.answer("run", lambda: explorer.upload(GALLERY / "lark.jpg"))
    replacing = {"X-Replaces": answer["photo"]}
    other = (GALLERY / "pelican.jpg").read_bytes()
    assert explorer.page.request.post(
        f"{app.url}/explorer/upload", data=other, headers=replacing
    ).ok
    with explorer.page.expect_response(lambda r: r.url.endswith("/run") and r.ok) as caught:
        explorer.slider("Guidance γ").fill("3")
    assert caught.value.json()["photo"] != answer["photo"]
    explorer.settle()
    assert explorer.caption == caught.value.json()["recording"]["caption"]
    expect(explorer.alert).to_be_hidden()


def test_a_dark_phone_with_motion_and_nothing_from_other_hosts(visit, app):
    phone = {"viewport": {"width": 375, "height": 740}, "has_touch": True}
    page = visit(
        path="/explorer/start", color_scheme="dark", reduced_motion="no-preference", **phone
    )
    urls = []
    page.on("request", lambda request: urls.append(request.url))
    page.goto(app.url)
    explorer = Explorer(page)
    expect(page.locator(".stage")).to_have_css("background-color", "rgb(26, 32, 42)")
    assert page.evaluate("document.documentElement.scrollWidth") <= 375

    names = page.locator(".thumbnail img").evaluate_all("images => images.map(image => image.alt)")
    assert {name for name in names if "Species" in name} == {"006.Species", "007.Species"}
    explorer.rerun(explorer.button("Blackbird").tap)
    expect(explorer.button("Pause")).to_be_visible()
    explorer.button("Pause").tap()

    page.set_viewport_size({"width": 1280, "height": 900})
    for tab in ("Trade-off", "Compare", "Admin", "Explore"):
        page.get_by_role("tab", name=tab).click()
        expect(page.get_by_role("tab", name=tab)).to_have_attribute("aria-selected", "true")
        page.wait_for_timeout(700)
    expect(explorer.button("Blackbird")).to_have_attribute("aria-pressed", "true")
    assert len(urls) > 10
    assert [url for url in urls if not url.startswith((app.url, "data:", "blob:"))] == []
