"""The Trade-off tab's text, as HTML. It holds no control with a state of its own."""

from collections.abc import Iterable
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr
import pandas as pd
from PIL import Image

from captionlab.data.pictures import to_url
from captionlab.evaluation.judges import JUDGES
from captionlab.evaluation.metrics.names import JUDGE_METRICS, METRICS, meaning
from captionlab.evaluation.sweeps.curves import Curve, CurvePoint
from captionlab.evaluation.sweeps.figure import bars_note, looks_of
from captionlab.evaluation.table import render
from captionlab.experiments.reproduce.claim import CLAIM, Conclusion, moves
from captionlab.models.diffusion.samplers import SAMPLERS
from captionlab.models.guidance import RULES
from captionlab.ui.messages import note
from captionlab.ui.tradeoff.selection import Selection, best_point

THUMBNAIL_SIDE = 112
SHORT_NAMES = {"constant": "Constant", "random": "Random", "neighbours": "Neighbours"}
BASELINES_HELP = (
    "Constant gives every photo the same sentence, and Random gives it another photo's caption."
)
ABOUT_PASSES = (
    "Words that are written in one pass cannot see each other, so fewer passes cost quality."
)
ABOUT_TWINS = "Each rule has a model that was trained for it, and samples as the thesis does."
UNTESTED = Conclusion(
    "This sweep does not test it.",
    "A test of the claim needs a judge, paired intervals, classifier-free guidance from γ 1 "
    "upwards, and masked or masked-contrast.",
)
_STYLE = Path(__file__).with_name("style.css").read_text(encoding="utf-8")


def panel(value: str = "", **options: Any) -> gr.HTML:
    options = {"js_on_load": None, "apply_default_css": False, "padding": False, **options}
    return gr.HTML(value, css_template=_STYLE, **options)


def heading(title: str, about: str = "") -> str:
    return f"<h3>{escape(title)}</h3>{note(about)}"


def thumbnail(photo: Image.Image) -> str:
    return f'<img alt="" src="{to_url(photo, THUMBNAIL_SIDE)}">'


def headline(conclusion: Conclusion | None) -> str:
    """The one sentence over the plots. Without a `conclusion`, the plot is about passes."""
    if conclusion is None:
        return f"<p><b>What each pass of the network buys.</b> {escape(ABOUT_PASSES)}</p>"
    return f"<p>The thesis: {escape(CLAIM)} Here: <b>{escape(conclusion.answer)}</b></p>"


def legend(selection: Selection) -> str:
    """Each curve that is drawn, with what it shows."""
    items = (
        f"<li>{_named(selection, curve)} {escape(finding(curve, selection.x, selection.y))}</li>"
        for curve in selection.shown
    )
    return f'<ul class="legend">{"".join(items)}</ul>'


def finding(curve: Curve, x: str, y: str) -> str:
    """A curve's gain on the vertical axis, and its cost on the horizontal one."""
    first, best = curve.points[0], best_point(curve, y)
    if len(curve.points) == 1:
        return f"{_scores(first, x, y)}."
    if curve.along != "gamma" or not (curve.can_pair(x) and curve.can_pair(y)):
        ends = dict.fromkeys([first, best, curve.points[-1]])
        return "; ".join(f"{curve.label(point)}: {_scores(point, x, y)}" for point in ends) + "."
    across, up = METRICS[x], METRICS[y]
    if _is_clear(curve, best, y):
        gain, cost = moves(curve.change(best, y), y), moves(curve.change(best, x), x)
        told = f"At {curve.label(best)}, {up.label} {gain} and {across.label} {cost}."
    else:
        told = f"{up.label} never clearly {'rises' if up.higher_is_better else 'falls'}."
    # The cost may come after the gain is over, so it is looked for along the whole curve.
    clear = [point for point in curve.points if _is_clear(curve, point, x)]
    if not clear:
        return (
            told if _is_clear(curve, best, y) else f"{told} {across.label} stays within its noise."
        )
    worst = (min if across.higher_is_better else max)(clear, key=lambda point: point[x])
    if worst is best and _is_clear(curve, best, y):
        return told
    span = f"from {across.show(curve.start[x])} to {across.show(worst[x])}"
    verb = "fallen" if worst[x] < curve.start[x] else "risen"
    return f"{told} By {curve.label(worst)}, {across.label} has {verb} {span}."


def _is_clear(curve: Curve, point: CurvePoint, key: str) -> bool:
    change = curve.change(point, key)
    return not change.low <= 0 <= change.high


def _scores(point: CurvePoint, x: str, y: str) -> str:
    up = f"{METRICS[y].label} {METRICS[y].show(point[y])}"
    across = METRICS[x].show(point[x])
    return f"{up} in {across} passes" if x == "passes" else f"{up}, {METRICS[x].label} {across}"


def samplers(selection: Selection) -> str:
    """What the sampler of each curve on show does."""
    usual = selection.sweep.header["settings"]["sampler"]
    items = (
        f"<li>{_named(selection, curve)} "
        f"{escape(SAMPLERS[curve.start.seeds[0].get('sampler', usual)].help)}</li>"
        for curve in selection.shown
    )
    return f'<h3>What each sampler does</h3><ul class="samplers">{"".join(items)}</ul>'


def fine_print(selection: Selection, conclusion: Conclusion | None) -> str:
    """Why the answer is what it is, what was measured, and what the axes mean."""
    axes, sweep = {selection.x, selection.y}, selection.sweep
    judges = [JUDGES[name].help for name in sweep.judges if axes & set(JUDGE_METRICS[name])]
    measured = [f"{sweep.describe()}.", ABOUT_TWINS * selection.of_twins, *judges]
    measured.append(bars_note(selection.shown, selection.x, selection.y))
    reason = f"<p><b>Why that answer.</b> {escape(conclusion.reason)}</p>" if conclusion else ""
    return reason + _notes([" ".join(measured), f"{meaning(selection.y)} {meaning(selection.x)}"])


def _named(selection: Selection, curve: Curve) -> str:
    """A curve's name, after a piece of its line."""
    look = looks_of(selection.curves)[curve.name]
    style = f"border-top: 3px {'solid' if look.dash == 'solid' else 'dotted'} {look.colour}"
    return f'<b><i style="{style}"></i>{escape(curve.name)}</b>'


def point_scores(selection: Selection) -> str:
    """The chosen point's main scores, over those of a person and of the baselines."""
    wanted = dict.fromkeys([selection.y, selection.x, "cider", "flawed"])
    keys = [key for key in wanted if key in selection.point]
    rows = [{"name": "This point"} | {key: selection.point[key] for key in keys}]
    rows += [
        row | {"name": SHORT_NAMES.get(row["name"]) or row["label"]}
        for row in selection.sweep.baselines
    ]
    table = render(pd.DataFrame(rows, columns=["name", *keys]), "html", labels={"name": ""})
    terms = [RULES[selection.curve.rule].help, *map(meaning, keys), BASELINES_HELP]
    terms[0] = (
        f"γ is the strength of guidance, and the rate is the share of codes masked. {terms[0]}"
    )
    return f"{table}<details><summary>What these mean</summary>{_notes(terms)}</details>"


def _notes(texts: Iterable[str]) -> str:
    return "".join(map(note, texts))
