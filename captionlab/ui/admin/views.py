"""A run as HTML and as figures."""

from collections.abc import Mapping, Sequence
from functools import lru_cache
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import plotly.graph_objects as go

from captionlab.data.layouts.cub import PHOTO_HOMES
from captionlab.data.photos import PhotoError, load_photo
from captionlab.plotting import styled
from captionlab.ui.admin.jobs import Status
from captionlab.ui.messages import note
from captionlab.ui.pictures import to_url

Records = Sequence[Mapping[str, Any]]
MOST_POINTS, MOST_PHOTOS, MOST_STEPS = 300, 4, 4
THUMBNAIL_SIDE = 240


def fault(text: str) -> str:
    return f'<p class="fault" role="alert">{escape(text)}</p>'


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def status_html(name: str, status: Status, info: Mapping[str, Any]) -> str:
    """The state, a progress bar, the time left, and the cause of a failure."""
    if status.step:
        left = status.seconds_left if status.active else None
        time = f"about {duration(left)} left" if left else f"{duration(status.seconds)} of training"
        progress = f"step {status.step:,} of {status.steps:,}, {time}"
    else:
        progress = "checking and encoding the photos; the log has more" if status.active else ""
    html = (
        f'<header><b>{escape(name)}</b><span class="state {status.state}">{status.state}</span>'
        f"<span>{progress}</span></header>"
        f'<progress value="{status.step}" max="{status.steps or 1}"></progress>'
    )
    if "photos" in info:
        html += note(
            f"{info['photos']['train']:,} training and {info['photos']['val']:,} validation photos"
            f" · {info['parameters']:,} parameters on {info['device']}"
            f" · effective batch size {info['batch_size']}"
        )
    return html + (fault(status.cause) if status.cause else "")


def log_html(text: str) -> str:
    return f'<h3>Log</h3><div class="log" tabindex="0"><pre>{escape(text)}</pre></div>'


def loss_figure(runs: Mapping[str, Records]) -> go.Figure:
    """A long run is averaged over stretches of steps."""
    figure = _figure("Training loss", len(runs))
    for name, records in runs.items():
        points = np.array([(record["step"], record["loss"]) for record in records]).reshape(-1, 2)
        stretches = np.array_split(points, min(len(points), MOST_POINTS)) if records else []
        means = [stretch.mean(0).tolist() for stretch in stretches]
        x, y = ([mean[axis] for mean in means] for axis in (0, 1))
        figure.add_scatter(x=x, y=y, name=escape(name), mode="lines")
    return figure


def validation_figure(runs: Mapping[str, Records], metric: str) -> go.Figure:
    figure = _figure(f"Validation: {escape(metric)}", len(runs))
    for name, records in runs.items():
        scored = [record for record in records if metric in record.get("val", {})]
        x, y = [r["step"] for r in scored], [r["val"][metric] for r in scored]
        figure.add_scatter(x=x, y=y, name=escape(name), mode="lines+markers")
    return figure


def samples_html(records: Records, dataset: Path | None) -> str:
    """A few validation photos, each with its captions from early to late in the run."""
    sampled = [record for record in records if record.get("samples")]
    if not sampled:
        return ""
    picks = np.unique(np.linspace(0, len(sampled) - 1, MOST_STEPS).round().astype(int))
    html = "<h3>Sample captions</h3>" + note("Validation photos, which training never sees.")
    for sample in sampled[-1]["samples"][:MOST_PHOTOS]:
        rows = ""
        for record in (sampled[i] for i in picks):
            captions = {each["id"]: each["caption"] for each in record["samples"]}
            latest = ' class="latest"' if record is sampled[-1] else ""
            caption = escape(captions.get(sample["id"]) or "(empty)")
            rows += f"<dt>step {record['step']:,}</dt><dd{latest}>{caption}</dd>"
        rows += f"<dt>reference</dt><dd>{escape(sample['reference'])}</dd>"
        picture = _thumbnail(dataset, sample["id"]) if dataset else ""
        html += f'<div class="sample">{picture}<dl>{rows}</dl></div>'
    return html


def _figure(title: str, runs: int) -> go.Figure:
    return styled(go.Figure()).update_layout(
        title={"text": title, "font": {"size": 14}, "x": 0.03},
        xaxis_title={"text": "step", "font": {"size": 13}},
        height=280,
        showlegend=runs > 1,
        legend={"orientation": "h", "yref": "container", "y": 0},
        hovermode="x unified",
    )


@lru_cache(maxsize=64)
def _thumbnail(dataset: Path, name: str) -> str:
    """An id is the photo's path in its dataset, but for CUB's."""
    places = [dataset / name, *(dataset / home / "images" / f"{name}.jpg" for home in PHOTO_HOMES)]
    for path in places if ".." not in Path(name).parts and not Path(name).anchor else ():
        try:
            photo = load_photo(path)
        except PhotoError:
            continue
        return f'<img src="{to_url(photo, THUMBNAIL_SIDE)}" alt="{escape(name)}">'
    return ""
