"""Seeded real clicks on the Trade-off tab. After each, the controls, plot and panel must agree."""

import math
import random
import time

from captionlab.ui.tradeoff.shelf import shelf
from tests.ui.test_tradeoff import choose

KINDS = ("box", "box", "layer", "axis", "curve", "plot", "plot", "point")
CLICKS_A_SWEEP = 4
READ = """() => {
    const all = (selector) => [...document.querySelectorAll(selector)];
    const text = (selector) => document.querySelector(selector)?.textContent.trim();
    const names = (inputs) => all(inputs).map((input) => input.parentElement.textContent.trim());
    const menu = (label) => document.querySelector(`#tradeoff [aria-label="${label}"]`)?.value;
    const traces = document.querySelector("#tradeoff-plot .js-plotly-plot")?.data ?? [];
    const ring = traces.find((trace) => trace.name === "Chosen");
    const marks = all("#tradeoff-plot .scatterlayer .trace").map((trace) =>
        [...trace.querySelectorAll(".point")].map((mark) => mark.getBoundingClientRect()));
    const scores = all("#point-scores tbody tr:first-child > *").map((cell) => cell.textContent);
    return {
        sweeps: names("#sweep-choice input"), sweep: names("#sweep-choice input:checked"),
        boxes: names("#curve-choices input"), ticked: names("#curve-choices input:checked"),
        labels: names("#point-choice input"), point: names("#point-choice input:checked"),
        layers: names("#layer-choices input:checked"),
        curve: menu("Curve"), x: menu("Horizontal axis"), y: menu("Vertical axis"),
        titles: [text("#tradeoff-plot .xtitle"), text("#tradeoff-plot .ytitle")],
        traces: traces.map((trace) => trace.name),
        bars: traces.some((trace) => trace.error_y?.array),
        points: traces.flatMap((trace, t) => (trace.customdata ?? []).map(([curve, label], n) => {
            const box = marks[t]?.[n] ?? {};
            const at = [box.x + box.width / 2, box.y + box.height / 2 + scrollY];
            return {curve, label, at, values: [trace.x[n], trace.y[n]]};
        })),
        ring: ring && [ring.x[0], ring.y[0]],
        legend: all("#sweep-legend b").map((name) => name.textContent),
        scores: Object.fromEntries(all("#point-scores thead th").map((head, n) =>
            [head.textContent, scores[n]])),
        about: text("#sweep-about") ?? "",
        captions: text("#point-captions .note") ?? "",
    };
}"""


def check(screen, wanted):
    assert {key: screen[key] for key in wanted} == wanted
    assert len(screen["sweep"]) == len(screen["point"]) == 1
    (shipped,) = [one for one in shelf().values() if [one.title] == screen["sweep"]]
    assert shipped.sweep.describe() in screen["about"]
    drawn = list(dict.fromkeys(point["curve"] for point in screen["points"]))
    assert drawn == screen["ticked"] == screen["legend"]
    assert screen["titles"] == [screen["x"], screen["y"]]
    assert screen["bars"] == ("95% intervals" in screen["layers"])
    assert ("Pareto front" in screen["traces"]) == ("Pareto front" in screen["layers"])
    own = {p["label"]: p["values"] for p in screen["points"] if p["curve"] == screen["curve"]}
    assert list(own) == screen["labels"] and own[screen["point"][0]] == screen["ring"]
    for axis, value in zip(screen["titles"], screen["ring"], strict=True):
        assert abs(float(screen["scores"][axis]) - value) <= 0.051
    assert f"of {screen['curve']}, {screen['point'][0]}, by" in screen["captions"]


def settled(page, wanted):
    """The screen, once it agrees with itself and with what was `wanted`."""
    deadline = time.monotonic() + 90
    while True:
        try:
            check(screen := page.evaluate(READ), wanted)
            return screen
        except (AssertionError, KeyError):
            if time.monotonic() > deadline:
                raise
            page.wait_for_timeout(150)


def click_something(page, screen, kind, rng):
    """Returns what the controls should then hold."""

    def keeping(*keys):
        return {key: screen[key] for key in ("sweep", "layers", *keys)}

    def other(options, current):
        return rng.choice([option for option in options if option != current] or options)

    def press(group, name):
        page.locator(group).get_by_label(name, exact=True).click()

    if kind == "box":
        name = rng.choice([name for name in screen["boxes"] if [name] != screen["ticked"]])
        press("#curve-choices", name)
        ticked = [box for box in screen["boxes"] if (box in screen["ticked"]) != (box == name)]
        return keeping("x", "y") | {"ticked": ticked}
    if kind == "layer":
        names = ["95% intervals", "Pareto front"]
        press("#layer-choices", name := rng.choice(names))
        layers = [layer for layer in names if (layer in screen["layers"]) != (layer == name)]
        return keeping("x", "y", "ticked", "curve", "point") | {"layers": layers}
    if kind == "axis":
        key, label = rng.choice([("x", "Horizontal axis"), ("y", "Vertical axis")])
        choose(page, label, name := other(["CIDEr", "ROUGE-L", "BLEU-2"], screen[key]))
        return keeping("x", "y") | {key: name}
    kept = keeping("x", "y", "ticked")
    if kind == "curve":
        choose(page, "Curve", name := other(screen["ticked"], screen["curve"]))
        return kept | {"curve": name}
    points = screen["points"]
    apart = [p for p in points if all(q is p or math.dist(p["at"], q["at"]) > 8 for q in points)]
    if kind == "plot" and apart:
        point = rng.choice(apart)
        page.evaluate("scrollTo(0, 0)")
        page.mouse.move(*point["at"], steps=2)
        page.locator("#tradeoff-plot .hovertext", has_text=point["label"]).wait_for()
        page.mouse.click(*point["at"])
        return kept | {"curve": point["curve"], "point": [point["label"]]}
    press("#point-choice", label := other(screen["labels"], *screen["point"]))
    return kept | {"curve": screen["curve"], "point": [label]}


def test_the_controls_the_plot_and_the_panel_agree_after_every_click_and_a_reload(visit):
    page, rng = visit("Trade-off", viewport={"width": 1366, "height": 900}), random.Random(0)
    screen = settled(page, {})
    for sweep in screen["sweeps"]:
        page.locator("#sweep-choice").get_by_label(sweep, exact=True).click()
        screen = settled(page, {"sweep": [sweep], "layers": screen["layers"]})
        for kind in rng.sample(KINDS, CLICKS_A_SWEEP):
            screen = settled(page, click_something(page, screen, kind, rng))
    page.reload()
    controls = ("sweep", "ticked", "layers", "x", "y", "curve", "point")
    settled(page, {key: screen[key] for key in controls})
    assert not page.locator(".toast-body").count()
