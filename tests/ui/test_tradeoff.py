import csv
import json
import re
from dataclasses import replace
from pathlib import Path

import gradio as gr
import pytest

from captionlab.data.dataset import Sample
from captionlab.data.layouts import load_dataset
from captionlab.errors import UserError
from captionlab.evaluation.sweeps.curves import curves_of
from captionlab.evaluation.sweeps.file import DEFAULT_SWEEP, Sweep
from captionlab.subject import subject_named
from captionlab.ui.shared import Shared
from captionlab.ui.tradeoff.captions import CaptionedPhoto, PointCaptions, list_item
from captionlab.ui.tradeoff.own_sweeps import status_line
from captionlab.ui.tradeoff.panels import finding
from captionlab.ui.tradeoff.runner import Runner
from captionlab.ui.tradeoff.selection import Choices, Selection
from captionlab.ui.tradeoff.shelf import Shipped, shelf
from captionlab.ui.tradeoff.viewer import Viewer
from tests.made_up_sweeps import row
from tests.ui.explorer_page import OPENING, Explorer, as_file, expect
from tests.ui.test_background import final_state

LAPTOP, PHONE = {"width": 1366, "height": 768}, {"width": 390, "height": 800}


def choose(page, label, option):
    page.get_by_role("combobox", name=label, exact=True).filter(visible=True).click()
    page.get_by_role("option", name=option, exact=True).click()


def start_sweep(page, gammas, steps):
    form = page.locator("#sweep-form")
    form.get_by_label("γ values").fill(gammas)
    form.get_by_label("Mask rates").fill("0.5")
    form.get_by_label("Steps").fill(steps)
    choose(page, "Split", "Test")
    choose(page, "Judge", "The matcher")
    page.get_by_role("button", name="Start the sweep").click()


def download(page, button):
    with page.expect_download() as started:
        page.get_by_role("button", name=button).click()
    return Path(started.value.path()).read_text(encoding="utf-8-sig")


def drawn(shared, runner=None, **choices):
    """The viewer, and what it sets each of its components to."""
    with gr.Blocks():
        shared.explorer = []
        viewer = Viewer(shared, runner or Runner(shared))
    return viewer, viewer.draw(json.dumps(choices), {})


def test_a_laptop_opens_on_the_twins_and_a_caption_opens_in_explore_without_a_lock(visit):
    page = visit("Trade-off", viewport=LAPTOP)
    expect(page.get_by_role("radio", name="The thesis's twins")).to_be_checked()
    names = ["classifier-free", "masked, rate 0.1"]
    expect(page.locator("#sweep-legend b")).to_have_text(names)
    expect(page.locator("#tradeoff-plot .ytitle")).to_have_text("CLIPScore")
    expect(page.locator("#published-plot .scatterlayer .trace")).to_have_count(2)
    for part in ("sweep-title", "tradeoff-plot", "published-plot", "curve-choices", "point-scores"):
        expect(page.locator(f"#{part}")).to_be_in_viewport(ratio=0.99)
    assert page.locator("#tradeoff-plot").bounding_box()["y"] < 150

    page.get_by_role("radio", name="Everyday", exact=True).click()
    expect(page.locator("#point-captions")).to_contain_text("by everyday")
    last = page.locator("#point-captions li").last
    caption = last.locator("p span").text_content()
    last.get_by_role("button", name="Try it in Explore").click()
    expect(page.get_by_label("Finished caption")).to_have_text(caption)
    expect(page.locator(".caption .tokens")).to_be_in_viewport()
    explorer, name = Explorer(page), "<i>${1+1}{{value}}`.jpg"
    upload = as_file(name, OPENING.read_bytes())
    assert "bird" in explorer.rerun(lambda: explorer.upload(upload))["caption"]

    # The other tabs get that photo, and Gradio does not run its name as a template.
    for tab, part in {"Trade-off": "#photo-title", "Compare": "#compare-board figcaption"}.items():
        page.get_by_role("tab", name=tab).click()
        expect(page.locator(part)).to_contain_text(name, timeout=120_000)


@pytest.mark.parametrize("key", shelf())
def test_each_shipped_sweep_draws_and_only_birds_speak_of_birds(key):
    viewer, found = drawn(Shared(), sweep=key)
    layout, of_samplers = found[viewer.plot].layout, key.endswith("samplers")
    axes = layout.xaxis.title.text, layout.yaxis.title.text
    assert axes == (("Passes", "CIDEr") if of_samplers else ("BLEU-4", "CLIPScore"))
    assert found[viewer.published]["visible"] != of_samplers
    assert found[viewer.samplers]["visible"] == of_samplers
    assert not of_samplers or "(MaskGIT)" in found[viewer.samplers]["value"]
    words = found[viewer.headline] + found[viewer.legend] + found[viewer.fine_print]
    assert shelf()[key].subject == "birds" or "bird" not in words


def test_the_other_models_of_a_reproduction_stay_off_the_twins_curves(tmp_path):
    header = {"kind": "sweep", "format": 1, "model": "a", "split": "test", "photos": []}
    rows = [
        row("masked", 1, 99, 99, 0.1, other_model="for Table 5.1"),
        *(row("classifier-free", n, 60 + n, 30 - 2 * n, other_model="twin") for n in (1, 2, 3)),
        row("none", 1, 70, 25),
        *(row(rule, n, 70 + n, 25, 0.1) for rule in ("masked-contrast", "masked") for n in (1, 2)),
    ]
    lines = [header | {"settings": {}, "judge": "clip"}, *(r | {"captions": []} for r in rows)]
    (path := tmp_path / "sweep.jsonl").write_text("".join(f"{json.dumps(r)}\n" for r in lines))
    sweep = Shipped("", "", path, of_twins=True).sweep
    selection = Selection.of(sweep, Choices(), of_twins=True)
    shown = {curve.name: [p["clipscore"] for p in curve.points] for curve in selection.shown}
    assert shown == {
        "classifier-free": pytest.approx([61, 62, 63]),
        "masked, rate 0.1": pytest.approx([70, 71, 72]),
    }
    assert len(selection.curves) == 3 and selection.conclusion().answer == "The claim holds."


def test_a_finding_gives_the_cost_as_well_as_the_gain():
    def told(*scores):
        rows = [row("classifier-free", n, *pair) for n, pair in enumerate(scores, 1)]
        return finding(curves_of(rows)[0], "bleu4", "clipscore")

    assert told((70, 31), (72, 30), (71, 25)) == (
        "At γ 2, CLIPScore rises by 2.0 ± 0.0 and BLEU-4 falls by 1.0 ± 0.0. "
        "By γ 3, BLEU-4 has fallen from 31.0 to 25.0."
    )
    assert told((70, 31), (70, 31)).endswith("never clearly rises. BLEU-4 stays within its noise.")


def test_only_photos_that_the_server_has_are_listed(tiny_dataset, free_birds):
    photos = Sweep.read(DEFAULT_SWEEP).header["photos"]
    here = [Sample(photo, free_birds[0], ("a bird",)) for photo in photos[5::70][:2]]
    shared = Shared(replace(load_dataset(tiny_dataset), test=here))
    selection = Selection.of(Sweep.read(DEFAULT_SWEEP), Choices())
    for page in range(3):
        shown = PointCaptions(shared).panel(selection, page, "birds")
        assert shown.count("<li><img") == shown.count("<li>") == shown.count("<button") == 2


def test_a_model_that_is_not_installed_says_so_and_offers_nothing_to_open():
    selection = Selection.of(shelf()["everyday-twins"].sweep, Choices(), of_twins=True)
    shown = PointCaptions(Shared()).panel(selection, 0, "everyday")
    assert "is not installed" in shown and "<li>" in shown and "<button" not in shown


def test_run_a_sweep_then_download_and_carry_a_point(visit):
    page = visit("Trade-off")
    start_sweep(page, "1 7", "4")
    expect(page.locator("#sweep-status")).to_contain_text("finished, with 7 points", timeout=90_000)
    page.get_by_role("checkbox", name="Baselines").click()
    expect(page.locator("#tradeoff-plot")).to_contain_text("Best constant caption")
    expect(page.locator("#point-scores")).to_contain_text("One person")
    expect(page.locator("#point-scores")).not_to_contain_text("Neighbours")
    choose(page, "Horizontal axis", "Passes")
    expect(page.locator("#tradeoff-plot .xtitle")).to_have_text("Passes")
    page.get_by_role("radio", name="γ 7").click()
    expect(page.locator("#point-captions")).to_contain_text("classifier-free, γ 7")
    expect(page.locator("#point-captions li img")).to_have_count(2)

    rows = list(csv.DictReader(download(page, "Download CSV").splitlines()))
    found = next(r for r in rows if (r["guidance"], r["gamma"]) == ("classifier-free", "7.0"))
    expect(page.locator("#point-scores td").nth(1)).to_have_text(
        f"{float(found['match_score']):.1f}"
    )
    assert "classifier-free" in download(page, "Download the figure")
    expect(page.locator(".toast-body")).to_have_count(0)

    first = page.locator("#point-captions li").first
    caption = first.locator("p span").text_content()  # as the sweep stored it
    first.get_by_role("button").click()
    expect(page.get_by_label("Finished caption")).to_have_text(caption)
    Explorer(page)
    page.get_by_role("tab", name="Trade-off").click()
    page.get_by_role("button", name="Sweep γ on this photo").click()
    expect(page.locator("#photo-plot")).to_contain_text("γ (classifier-free)")
    expect(page.locator("#photo-captions tbody tr").last.locator("td").first).to_have_text("7")


def test_a_sweep_outlives_a_reload_and_another_choice_and_resumes_after_a_cancel(visit):
    page, gammas = visit("Trade-off"), " ".join(str(n / 2) for n in range(19))
    status, bar = page.locator("#sweep-status"), page.locator("#sweep-status progress")
    start_sweep(page, gammas, "100")
    expect(status).to_contain_text(re.compile(r"Point ([3-9]|\d\d) "), timeout=90_000)
    before = float(bar.get_attribute("value"))
    page.reload()
    expect(page.locator("#sweep-about")).to_contain_text(re.compile("on 4 test photos.* 100 steps"))
    expect(page.get_by_label("γ values")).to_have_value(gammas)
    page.get_by_role("radio", name="Birds", exact=True).click()
    expect(page.locator("#sweep-about")).to_contain_text(Sweep.read(DEFAULT_SWEEP).describe())
    assert float(bar.get_attribute("value")) >= before > 0
    page.get_by_role("button", name="Cancel the sweep").click()
    expect(status).to_contain_text("cancelled")

    done = int(re.search(r"(\d+) points", status.text_content())[1])
    page.get_by_role("button", name="Start the sweep").click()
    expect(status).to_contain_text("Point")
    assert int(re.search(r"Point (\d+)", status.text_content())[1]) > done
    page.get_by_role("button", name="Cancel the sweep").click()
    expect(status).to_contain_text("cancelled")
    expect(page.get_by_role("radio", name="Yours")).to_have_count(1)
    expect(page.locator(".toast-body")).to_have_count(0)


def test_one_upload_serves_every_tab_and_is_sent_again_or_asked_for(visit, app):
    page, typed = visit("Trade-off", viewport=PHONE), "a <b>brown</b> dog\na dog"
    title, references = page.locator("#photo-title"), page.get_by_label("References, one a line")
    dog, chooser = subject_named("everyday").gallery / "dog.jpg", "#one-photo input[type=file]"

    def lose_upload():
        """An upload that replaces it makes the server drop it."""
        held = json.loads(page.evaluate("window.explorer.view()"))["photo"]
        sent = {"data": OPENING.read_bytes(), "headers": {"X-Replaces": held}}
        assert page.request.post(f"{app.url}/explorer/upload?name=other.jpg", **sent).ok

    def sweep():
        page.get_by_role("button", name="Sweep γ on this photo").click()

    expect(title).to_contain_text("Kingfisher")
    assert title.bounding_box()["width"] > 250
    page.locator(chooser).set_input_files({"name": "a.jpg", "mimeType": "", "buffer": b"text"})
    expect(page.locator(".toast-body")).to_contain_text("a.jpg")
    page.locator(chooser).set_input_files(dog)
    expect(title).to_contain_text("dog.jpg")
    stored = "localStorage['captionlab-one-photo']"
    before = page.evaluate(stored)
    references.fill(typed)
    page.wait_for_function(f"before => {stored} != before", arg=before)

    lose_upload()
    sweep()
    expect(page.locator("#photo-captions")).to_contain_text(
        re.compile("From everyday.*BLEU-4.*dog", re.S)
    )
    page.get_by_role("tab", name="Compare").click()
    expect(page.locator("#compare-board figcaption")).to_have_text("dog.jpg")
    page.get_by_role("tab", name="Trade-off").click()

    page.reload()  # The page no longer has the file, but the server has the photo.
    expect(title).to_contain_text("dog.jpg")
    expect(references).to_have_value(typed)
    lose_upload()
    sweep()
    expect(page.locator(".toast-body")).to_contain_text("Upload it again")
    expect(page.locator("#photo-captions")).to_be_hidden()


def test_several_steps_give_quality_against_passes_and_only_one_sweep_runs(tiny_dataset):
    runner = Runner(Shared(load_dataset(tiny_dataset)))
    with runner.shared.gate.request():  # The sweep waits for this.
        sweep_id = runner.start_sweep(2, "1", "0.5", ["none"], "2 6", judge="matcher")
        with pytest.raises(UserError, match="already running"):
            runner.start_sweep()
    assert final_state(runner.get(sweep_id).job) == "finished"
    selection = Selection.of(runner.sweep(sweep_id), Choices())
    assert selection.x == "passes"
    assert [point["steps"] for point in selection.curve.points] == [2, 6]
    restarted, found = drawn(runner.shared, sweep=sweep_id)
    assert "is lost" in found[restarted.headline]

    sweep_id = runner.start_sweep(photos=2, judge="matcher", model="captionant")
    final_state(runner.get(sweep_id).job)
    assert "with 1 point. captionant writes without guidance" in status_line(runner, sweep_id)


@pytest.fixture(scope="module")
def idle_runner(tiny_dataset):
    return Runner(Shared(load_dataset(tiny_dataset)))


@pytest.mark.parametrize(
    "arguments, words",
    [
        ({"photos": 10**6}, "Photos should"),
        ({"steps": float("nan")}, "Steps should"),
        ({"gammas": "1,5"}, "γ values should"),
        ({"gammas": "11"}, "γ values should"),
        ({"gammas": "1 " * 400}, "1 to 60 points"),
        ({"mask_rates": "2"}, "Mask rates should"),
        ({"modes": []}, "Choose Guidance modes"),
        ({"mask": "round"}, "mask"),
        ({"split": "train"}, "Split is"),
        ({"model": "../model"}, "no model"),
    ],
)
def test_a_sweep_out_of_range_is_refused_in_the_forms_words(idle_runner, arguments, words):
    with pytest.raises(UserError, match=words):
        idle_runner.start_sweep(**arguments)


def test_a_photos_name_and_caption_stay_text():
    assert list_item(CaptionedPhoto("<i>", "<i>${name}"), None).count("&lt;i&gt;") == 2
