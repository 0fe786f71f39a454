"""The Trade-off tab's HTML: a point's captions, and one photo's."""

from collections.abc import Mapping, Sequence
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr
from PIL import Image

from captionlab.data.dataset import Sample
from captionlab.errors import UserError
from captionlab.evaluation.metrics.flaws import flaws_of
from captionlab.evaluation.metrics.names import BASELINE_LABELS, JUDGE_METRICS, METRICS
from captionlab.evaluation.sweeps.file import Row, Sweep
from captionlab.evaluation.sweeps.table import curve_label, curve_of
from captionlab.models.guidance import RULES
from captionlab.ui.messages import note
from captionlab.ui.pictures import to_url

PAGE, THUMBNAIL_SIDE = 5, 112
_STYLE = Path(__file__).with_name("style.css").read_text(encoding="utf-8")


def panel(value: str = "", **options: Any) -> gr.HTML:
    return gr.HTML(value, css_template=_STYLE, js_on_load=None, apply_default_css=False, **options)


def heading(title: str, about: str = "") -> str:
    return f"<h3>{escape(title)}</h3>{note(about)}"


def thumbnail(photo: Image.Image) -> str:
    return f'<img alt="" src="{to_url(photo, THUMBNAIL_SIDE)}">'


def point_panel(sweep: Sweep, row: Row, page: int, samples: Mapping[str, Sample]) -> str:
    """A point's scores and a page of its captions, beside the photos if the dataset has them."""
    judged = JUDGE_METRICS.get(sweep.header["judge"], ())[::3]
    keys = [key for key in (*judged, "facts", "right", "bleu4", "cider") if key in row]
    cells = (
        f"<div><dt>{METRICS[k].label}</dt><dd>{METRICS[k].show(row[k])}</dd></div>" for k in keys
    )
    scores = f"<dl>{''.join(cells)}</dl>"
    if row["kind"] == "baseline":
        return heading(BASELINE_LABELS.get(row["name"], ""), f"Baseline: {row['note']}.") + scores
    title = curve_label(*curve_of(row)) + f", γ {row['gamma']:g}"
    photos, captions = sweep.header["photos"], sweep.whole(row)["captions"]
    pages = -(-len(photos) // PAGE)
    items = []
    for index in range(page % pages, len(photos), pages):  # Each page spans the species.
        flaws = "".join(f"<mark>{flaw}</mark>" for flaw in flaws_of(captions[index]))
        items.append(
            f"<li>{_picture(samples.get(photos[index]))}<div><p>{escape(captions[index])}</p>"
            f"<small>{escape(photos[index].rpartition('/')[2])}</small>{flaws}</div></li>"
        )
    title = title if RULES[row["guidance"]].uses_gamma else "No guidance"
    about = f"Seed {row['seed']}. Click any point for its captions."
    return f"{heading(title, about)}{scores}<ul>{''.join(items)}</ul>"


def photo_table(rows: Sequence[Mapping[str, Any]], keys: Sequence[str]) -> str:
    """One photo's caption and scores at each γ."""
    head = "".join(f"<th>{METRICS[key].label}</th>" for key in keys)
    body = "".join(
        f"<tr><th>{row['gamma']:g}</th><td class='caption'>{escape(row['caption'])}</td>"
        + "".join(f"<td>{METRICS[key].show(row[key])}</td>" for key in keys)
        + "</tr>"
        for row in rows
    )
    header = f"<thead><tr><th>γ</th><th class='caption'>Caption</th>{head}</tr></thead>"
    return f"<div class='wide'><table>{header}<tbody>{body}</tbody></table></div>"


def _picture(sample: Sample | None) -> str:
    try:
        return thumbnail(sample.load()) if sample else ""
    except UserError:
        return ""
