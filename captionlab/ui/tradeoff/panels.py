"""The Trade-off tab's HTML. A control says in its `data-` attributes what `controls.js` changes."""

import json
from collections.abc import Iterable, Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any, NamedTuple

import gradio as gr
import pandas as pd
from PIL import Image

from captionlab.data.pictures import to_url
from captionlab.evaluation.metrics.flaws import flaws_of
from captionlab.evaluation.metrics.names import METRICS, baseline_label
from captionlab.evaluation.sweeps.curves import Curve
from captionlab.evaluation.sweeps.figure import LAYERS, bars_note, looks_of
from captionlab.evaluation.table import render
from captionlab.experiments.reproduce.claim import CLAIM, Conclusion
from captionlab.models.guidance import RULES
from captionlab.ui.messages import note
from captionlab.ui.terms import meaning
from captionlab.ui.tradeoff.scene import Scene
from captionlab.ui.tradeoff.words import finding

THUMBNAIL_SIDE = 112
SHORT_NAMES = {"constant": "Constant", "random": "Random", "neighbours": "Neighbours"}
BASELINES_HELP = (
    "Constant gives every photo the same sentence, and Random gives it another photo's caption."
)
JUMPS = {"one-photo": "One photo", "own-sweep": "Your own sweep"}
_STYLE = Path(__file__).with_name("style.css").read_text(encoding="utf-8")


class Captioned(NamedTuple):
    caption: str
    name: str  # the photo's
    photo: Image.Image | None = None


def panel(value: str = "", **options: Any) -> gr.HTML:
    options = {"js_on_load": None, "apply_default_css": False, "padding": False, **options}
    return gr.HTML(value, css_template=_STYLE, **options)


def heading(title: str, about: str = "") -> str:
    return f"<h3>{escape(title)}</h3>{note(about)}"


def thumbnail(photo: Image.Image) -> str:
    return f'<img alt="" src="{to_url(photo, THUMBNAIL_SIDE)}">'


def toolbar(
    shipped: Mapping[str, str],
    own: Mapping[str, str],
    chosen: str,
    metrics: Sequence[str],
    scene: Scene | None,
) -> str:
    """`shipped` and `own` give each sweep's title by its key."""
    switch = "".join(
        _button(title, {"sweep": key}, key == chosen) for key, title in shipped.items()
    )
    parts = [f'<div class="switch" role="group" aria-label="Sweep">{switch}</div>']
    if own:
        unchosen = {} if chosen in own else {chosen: "Your sweeps…"}
        parts.append(_menu("sweep", "Your sweeps", {**unchosen, **own}, chosen))
    if scene:
        labels = {key: METRICS[key].label for key in metrics}
        up = _menu("y", "Vertical axis", labels, scene.y)
        across = _menu("x", "Horizontal axis", labels, scene.x)
        parts.append(f'<div class="axes">{up} against {across}</div>')
    jumps = (f'<button data-jump="{key}">{text} ↓</button>' for key, text in JUMPS.items())
    return f'<div class="toolbar">{"".join(parts)}<div class="jumps">{"".join(jumps)}</div></div>'


def claim_panel(found: Conclusion, aside: str) -> str:
    """The thesis's claim, and the answer of the sweep on show."""
    return (
        f'<dl class="claim"><dt>The thesis</dt><dd>{escape(CLAIM)}</dd>'
        f"<dt>Our answer</dt><dd><b>{escape(found.answer)}</b> {escape(found.reason)} "
        f"{escape(aside)}</dd></dl>"
    )


def curves_panel(scene: Scene, about: str) -> str:
    """The plot's legend: each curve that is on with its finding, then those that are off."""
    looks = looks_of(scene.curves)

    def switch(curve: Curve) -> str:
        look = looks[curve.name]
        style = f"border-top: 3px {'solid' if look.dash == 'solid' else 'dotted'} {look.colour}"
        return _checkbox("curves", curve.name, curve in scene.shown, f'<i style="{style}"></i>')

    on = "".join(
        f"<li>{switch(curve)} <span>{escape(finding(curve, scene.x, scene.y))}</span></li>"
        for curve in scene.shown
    )
    off = [switch(curve) for curve in scene.curves if curve not in scene.shown]
    layers = [_checkbox("layers", name, name in scene.layers) for name in LAYERS]
    return (
        f'<ul class="legend">{on}</ul><div class="more">{"".join(off + layers)}</div>'
        + note(f"{about} {bars_note(scene.shown, scene.x, scene.y)}")
        + note(f"{meaning(scene.y)} {meaning(scene.x)}")
    )


def point_panel(scene: Scene, captioned: Sequence[Captioned], remark: str) -> str:
    """The chosen point's place on its curve, its scores, and some of its captions."""
    curve = scene.curve
    places = "".join(
        _button(curve.label(point), {"curve": curve.name, "place": place}, point is scene.point)
        for place, point in enumerate(curve.points)
    )
    names = {other.name: other.name for other in scene.shown or [curve]}
    listed = "".join(
        f"<li>{thumbnail(one.photo) if one.photo else ''}<div><p>{escape(one.caption)}"
        + "".join(f"<mark>{flaw}</mark>" for flaw in flaws_of(one.caption))
        + f"</p><small>{escape(one.name)}</small></div></li>"
        for one in captioned
    )
    return (
        f'<div class="point">{_menu("curve", "Curve", names, curve.name)}'
        f'<div class="switch" role="group" aria-label="Point">{places}</div></div>'
        f'{_scores(scene)}<ul class="captions">{listed}</ul>{note(remark)}'
    )


def _scores(scene: Scene) -> str:
    """The point's main scores, over those of a person and of the baselines."""
    wanted = dict.fromkeys([scene.y, scene.x, "cider", "flawed"])
    keys = [key for key in wanted if key in scene.point]
    rows = [{"name": "This point"} | {key: scene.point[key] for key in keys}]
    rows += [
        row | {"name": SHORT_NAMES.get(row["name"]) or baseline_label(row)}
        for row in scene.sweep.baselines
    ]
    table = render(pd.DataFrame(rows, columns=["name", *keys]), "html", labels={"name": ""})
    terms = [RULES[scene.curve.rule].help, *map(meaning, keys), BASELINES_HELP]
    terms[0] = (
        f"γ is the strength of guidance, and the rate is the share of codes masked. {terms[0]}"
    )
    return f"{table}<details><summary>What these mean</summary>{_notes(terms)}</details>"


def _notes(texts: Iterable[str]) -> str:
    return "".join(map(note, texts))


def _button(text: str, changes: Mapping[str, Any], pressed: bool) -> str:
    data = escape(json.dumps(changes))
    return f'<button data-set="{data}" aria-pressed="{json.dumps(pressed)}">{escape(text)}</button>'


def _menu(field: str, label: str, options: Mapping[str, str], chosen: str) -> str:
    items = "".join(
        f'<option value="{escape(key)}"{" selected" * (key == chosen)}>{escape(text)}</option>'
        for key, text in options.items()
    )
    return f'<select data-field="{field}" aria-label="{label}">{items}</select>'


def _checkbox(field: str, name: str, checked: bool, sample: str = "") -> str:
    box = (
        f'<input type="checkbox" data-field="{field}" name="{escape(name)}"{" checked" * checked}>'
    )
    return f"<label>{box}{sample}{escape(name)}</label>"
