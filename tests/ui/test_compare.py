import re
from functools import partial
from itertools import combinations, count, groupby, islice

import pytest
from PIL import Image

import captionlab
from captionlab.data.store import find_checkpoint
from captionlab.evaluation.frames import score_columns
from captionlab.evaluation.metrics.flaws import flaws_of
from captionlab.evaluation.sweeps.file import Sweep
from captionlab.experiments import latency
from captionlab.models.captioner import Captioner
from captionlab.subject import subject_named
from captionlab.ui.compare.board import board
from captionlab.ui.compare.comparisons import Comparisons
from captionlab.ui.compare.lanes import Lane
from captionlab.ui.compare.plot import opening_quality, race_figure, shipped_race
from captionlab.ui.photos import Photo, Photos
from captionlab.ui.shared import Shared

expect = pytest.importorskip("playwright.sync_api", reason="needs playwright").expect
SHIPPED = ("mc-diffusion", "autoregressive", "captionant")


@pytest.fixture
def page(visit):
    page = visit("Compare")
    expect(page.locator("#compare-board .lane")).to_have_count(3, timeout=120_000)
    return page


@pytest.fixture(scope="module")
def caption():
    """What the Python interface says of the app's first example."""
    models = {name: captionlab.load(name) for name in SHIPPED}
    photo = Photos(None).get(None).encoded(models["captionant"].encoder)

    def write(name, seed=0, **settings):
        model = models[name]
        return model.generate([photo], model.defaults.replace(**settings), seed)[0].caption

    return write


def cell(page, model, label):
    row = page.locator("#compare-board tbody tr", has_text=model)
    return row.locator(f'[data-label="{label}"]')


def corners(box):
    """Less a pixel at each side, where a text's box holds no ink."""
    return box["x"] + 1, box["y"] + 1, box["x"] + box["width"] - 1, box["y"] + box["height"] - 1


def written_at(page, thousandths):
    """For each lane, whether each place holds a word once the clock is set to this.

    It is one call, since the opening board may be timed and drawn again between two.
    """
    script = """(board, value) => {
        const clock = board.querySelector("input[type=range]");
        clock.value = value;
        clock.dispatchEvent(new Event("input", { bubbles: true }));
        return [...board.querySelectorAll(".lane")].map((lane) =>
            [...lane.querySelectorAll("p:not([hidden]) span")].map(
                (word) => !word.classList.contains("blank")));
    }"""
    return page.locator("#compare-board").evaluate(script, thousandths)


def test_the_three_models_race_on_one_clock_above_a_plot_of_every_different_run(page, caption):
    for name in SHIPPED:
        expect(cell(page, name, "Caption")).to_have_text(caption(name))
    expect(cell(page, "captionant", "Forward passes")).to_have_text("1")

    # In one call, so that both are of the same board.
    read = "lane => [+lane.dataset.ms, lane.querySelector('.bar').getBoundingClientRect().width]"
    shown = page.locator("#compare-board .lane").evaluate_all(f"lanes => lanes.map({read})")
    times, widths = map(list, zip(*shown, strict=True))
    assert widths == pytest.approx([max(widths) * ms / max(times) for ms in times], abs=3.5)

    _, left_to_right, at_once = written_at(page, 0)
    assert left_to_right and not any(left_to_right + at_once)
    halfway = written_at(page, round(500 * times[1] / max(times)))[1]
    assert halfway[0] and not halfway[-1] and halfway == sorted(halfway, reverse=True)
    assert all(map(all, written_at(page, 1000)))

    runs = {(p["other_model"], str(p["resamples"])): p for p in shipped_race(SHIPPED).points}
    points = runs.values()
    expect(page.locator("#compare-plot .scatterlayer .point")).to_have_count(len(points))
    page.get_by_role("radio", name="Colour F1").last.check()
    expect(page.locator("#compare-plot .ytitle")).to_have_text("Colour F1 (higher is better)")
    plot = page.locator("#compare-plot .js-plotly-plot")
    drawn = plot.evaluate("plot => plot.data.flatMap(line => line.y)")
    assert sorted(drawn) == sorted(point["colour_f1"] for point in points)


def test_new_noise_redraws_the_lanes_that_it_names(page, caption):
    board = page.locator("#compare-board")
    expect(board).to_contain_text("redraws mc-diffusion and captionant. It leaves autoregressive")
    page.get_by_role("button", name="Diffusion in one step").click()
    expect(page.locator("#compare-notice")).to_contain_text("mixes several sentences")
    runs = groupby(range(20), lambda seed: caption("captionant", seed))
    whole, seeds = zip(*((text, next(same)) for text, same in islice(runs, 4)), strict=True)
    mixed = [caption("mc-diffusion", seed, steps=1) for seed in seeds]
    assert any(map(flaws_of, mixed))
    for one, other in zip(whole, mixed, strict=True):
        expect(cell(page, "captionant", "Caption")).to_have_text(one)
        expect(cell(page, "mc-diffusion", "Caption")).to_have_text(other)
        for place in (".lane", "tbody tr"):
            expect(board.locator(place).first.locator("mark")).to_have_text(flaws_of(other))
        page.get_by_role("button", name="New noise").click()
    page.get_by_label("number input for CaptionANT truncation").fill("0")
    expect(board).to_contain_text("It leaves autoregressive and captionant alone")


def test_mistyped_steps_leave_the_board_and_a_lane_has_the_draws_that_it_names(page, caption):
    box = page.get_by_label("number input for Diffusion steps")
    for typed in ("2.5", "500", ""):
        box.fill("3")
        expect(cell(page, "mc-diffusion", "Caption")).to_have_text(caption("mc-diffusion", steps=3))
        expect(page.locator("#compare-notice .message")).to_have_count(0)
        box.fill(typed)
        expect(page.locator("#compare-notice")).to_contain_text("a whole number from 1 to 100")
        expect(page.locator("#compare-board .lane").first).to_contain_text("3 steps")
        expect(page.locator(".toast-body")).to_have_count(0)

    box.fill("4")
    expect(page.locator("#compare-board .lane").first).to_contain_text("4 steps, one draw")
    page.get_by_role("radio", name="Best of 5").check()
    expect(page.locator("#compare-board .lane").first).to_contain_text("4 steps, best of 5")
    best = caption("mc-diffusion", steps=4, samples=5)
    expect(cell(page, "mc-diffusion", "Caption")).to_have_text(best)


def test_on_a_phone_the_race_comes_first_and_no_text_of_the_plot_covers_another(visit):
    page = visit("Compare", viewport={"width": 375, "height": 740}, has_touch=True)
    expect(page.locator("#compare-board .lane")).to_have_count(3, timeout=120_000)
    expect(page.locator("#compare-board .lane").last).to_be_in_viewport(ratio=1)
    titles = ("Facts (higher", "CIDEr (higher", "Flawed share (lower")
    for title in titles:
        page.get_by_role("radio", name=title.partition(" (")[0]).last.check()
        expect(page.locator("#compare-plot .ytitle")).to_have_text(f"{title} is better)")
        expect(page.locator("#compare-plot .modebar")).to_be_hidden()
        texts = page.locator("#compare-plot text:not(:empty)").all()
        boxes = [
            (text.text_content(), corners(box)) for text in texts if (box := text.bounding_box())
        ]
        assert {"1 step", "one pass"} <= {text for text, _ in boxes}
        for (one, a), (other, b) in combinations(boxes, 2):
            assert not (a[0] < b[2] and b[0] < a[2] and a[1] < b[3] and b[1] < a[3]), (one, other)


def test_the_first_view_ranks_no_flawed_run_best_and_draws_equal_runs_once():
    def point(steps, passes, **scores):
        about = {"other_model": "m", "label": f"{steps} steps", "machine": ""}
        estimates = score_columns({key: [value] * 3 for key, value in scores.items()})
        return about | estimates | {"passes": passes, "latency_ms": steps}

    def race(judged):
        sound = [point(steps, 9, clipscore=69, cider=90, flawed=0) for steps in (16, 32, 100)]
        points = [point(2, 2, clipscore=judged, cider=60, flawed=0.5), *sound]
        return Sweep(None, {}, points, [])

    assert [opening_quality(race(judged)) for judged in (68, 70)] == ["clipscore", "cider"]
    (line,) = race_figure(race(70), "cider").data
    assert (line.x, line.text) == ((2, 16), ("2", "16+"))
    assert line.marker.symbol == ("circle-open", "circle")


def test_an_upload_brings_its_subjects_models_and_their_race(page):
    dog = subject_named("everyday").gallery / "dog.jpg"
    page.locator("#compare-photo input[type=file]").set_input_files(dog)
    board = page.locator("#compare-board")
    expect(board.locator("tbody th")).to_have_text(list(subject_named("everyday").models))
    expect(board.locator("figcaption")).to_have_text("dog.jpg")
    expect(page.locator("#compare-plot .legend")).to_contain_text("everyday-captionant")
    plot = page.locator("#compare-plot .js-plotly-plot")
    points = plot.evaluate("p => p.data.flatMap(t => t.y.map((y, n) => [y, t.marker.symbol[n]]))")
    assert not max(points)[1].endswith("-open")  # The best point is not one that is often flawed.
    assert "bird" not in page.get_by_role("tabpanel").filter(visible=True).inner_text().lower()


def test_every_board_times_all_its_lanes_in_turn(monkeypatch):
    timed, generate = [], Captioner.generate

    def recorded(model, *arguments, trace=False):
        timed.extend([] if trace else [model.name])
        return generate(model, *arguments, trace=trace)

    monkeypatch.setattr(Captioner, "generate", recorded)
    monkeypatch.setattr(latency, "perf_counter", partial(next, count(0, 0.1)))
    comparisons, names = Comparisons(Shared()), ["autoregressive", "captionant"]
    for truncation in (1.0, 0.5):  # The second board changes only one of the lanes.
        comparisons.update("", "explored", names, 10, "greedy", truncation, 0, 1)
    assert timed == names * 4


def test_a_run_can_join_and_a_fault_is_shown():
    shared = Shared()
    name = shared.add_model(find_checkpoint("captionant"))

    def compared(names, truncation=1.0, photo="explored"):
        return str(Comparisons(shared).update("", photo, names, 10, "greedy", truncation, 0, 1))

    shown = compared(["captionant", name])
    assert re.findall('<th scope="row">(.*?)</th>', shown) == ["captionant", name]
    assert "Choose at least one" in compared([])
    assert "There is no model" in compared(["../elsewhere"])
    assert "CaptionANT truncation should be" in compared([name], truncation=-1)
    assert "no longer holds this photo" in compared([name], photo="upload:gone")


def test_names_and_words_stay_text():
    evil = '"><script>'
    lane = Lane(evil, evil, ((None,), (evil,)), 1, 1.0, 1)
    photo = Photo("id", evil, lambda: Image.new("RGB", (1, 1)), evil)
    shown = board(photo, evil, {evil: lane}, None)
    assert "<script" not in shown and "&lt;script" in shown


def test_a_comma_follows_its_word_without_a_space():
    lane = Lane("", "red, small", ((None, None, "small"), ("red", ",", "small")), 1, 1.0, 1)
    photo = Photo("id", "name", lambda: Image.new("RGB", (1, 1)), "")
    drafts = re.findall("<p data-at.*?</p>", board(photo, "", {"m": lane}, None))
    assert [re.sub("<.*?>", "", draft) for draft in drafts] == ["red, small"] * 2
