"""A run as HTML and as figures."""

import json
from collections.abc import Mapping, Sequence
from contextlib import suppress
from html import escape
from pathlib import Path
from typing import Any

import numpy as np
import plotly.graph_objects as go

from captionlab.data.dataset import Dataset, Sample
from captionlab.data.photos import load_photo
from captionlab.data.pictures import to_url
from captionlab.errors import UserError
from captionlab.plotting import styled
from captionlab.train.verdict import TrainingVerdict
from captionlab.ui.admin.jobs import Status, TrainingJob
from captionlab.ui.admin.words import in_page_words
from captionlab.ui.messages import note

Records = Sequence[Mapping[str, Any]]
MOST_POINTS, MOST_CHECKPOINTS = 300, 100
THUMBNAIL_SIDE = 240


def fault(text: str) -> str:
    return f'<p class="fault" role="alert">{escape(in_page_words(text))}</p>'


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 5400 else f"{seconds / 3600:.1f} h"


def state_label(status: Status, info: Mapping[str, Any]) -> str:
    verdict = _verdict(status, info)
    return f"{status.state}: {verdict.answer}" if verdict else status.state


def status_html(name: str, status: Status, info: Mapping[str, Any]) -> str:
    """The state, a progress bar, the time left, the verdict, and the cause of a failure."""
    if status.step:
        left = status.seconds_left if status.active else None
        time = f"about {duration(left)} left" if left else f"{duration(status.seconds)} of training"
        progress = f"step {status.step:,} of {status.steps:,}, {time}"
    else:
        progress = "checking and encoding the photos; the log has more" if status.active else ""
    html = (
        f'<header><b>{escape(name)}</b><span class="state {status.state}">{status.state}</span>'
        f"<span>{progress}</span></header>"
    )
    if status.state != "imported":
        html += f'<progress value="{status.step}" max="{status.steps or 1}"></progress>'
    if "photos" in info:
        html += note(
            f"{Path(info['data']).name}: {info['photos']['train']:,} training and "
            f"{info['photos']['val']:,} validation photos"
            f" · {info['parameters']:,} parameters on {info['device']}"
        )
    html += note(in_page_words(" ".join([info.get("plan", ""), *info.get("notes", ())])).strip())
    if verdict := _verdict(status, info):
        html += (
            f'<p class="verdict" data-answer="{escape(verdict.answer)}">'
            f"<b>{escape(verdict.answer.capitalize())}.</b> {escape(verdict.reason)}</p>"
        )
    warnings = (text for text in info.get("warnings", ()) if not verdict or text != verdict.reason)
    return html + "".join(map(fault, filter(None, [*warnings, status.cause])))


def log_html(log: str) -> str:
    """The commands that it quotes stay as they were run."""
    lines = (line if line.startswith("$ ") else in_page_words(line) for line in log.split("\n"))
    text = "\n".join(lines)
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
    """A record of step 0 is also drawn as a line to beat."""
    figure = _figure(f"Validation: {escape(metric)}", len(runs))
    for index, (name, records) in enumerate(runs.items()):
        scored = [record for record in records if metric in record.get("val", {})]
        x, y = [r["step"] for r in scored], [r["val"][metric] for r in scored]
        figure.add_scatter(x=x, y=y, name=escape(name), mode="lines+markers")
        if index == 0 and x[:1] == [0]:
            line = {"dash": "dash", "width": 1.5, "color": "#8a8f98"}
            figure.add_hline(y[0], line=line, annotation_text="the starting model")
    validated = [record for records in runs.values() for record in records]
    if validated and not any(metric in record["val"] for record in validated):
        figure.add_annotation(text="Not measured", showarrow=False, xref="paper", yref="paper")
        figure.update_layout(xaxis_visible=False, yaxis_visible=False)
    return figure


def samples_json(job: TrainingJob, active: bool, dataset: Dataset | None) -> str:
    """What `scrubber.js` shows: a few validation photos, and their captions at each checkpoint."""
    validated = job.run.validations() if job.info() else []
    sampled = {record["step"]: record["samples"] for record in validated if record.get("samples")}
    if not sampled:
        return ""
    kept, steps = job.kept(), list(sampled)
    picked = {*steps[:: len(steps) // MOST_CHECKPOINTS + 1], steps[-1]}
    picked |= {step for step in kept.values() if step in sampled or not active}
    latest = sampled[steps[-1]]
    images = _thumbnails(dataset.val if dataset else ())
    photos = [
        {"id": sample["id"], "reference": sample["reference"], "image": images.get(sample["id"])}
        for sample in latest
    ]
    checkpoints = [{"step": step, "samples": sampled.get(step)} for step in sorted(picked)]
    scores = job.run.scores()
    has_best = not scores or "score" in scores[-1]["val"]  # Without a score, none is the best.
    shown = {"run": job.name, "active": active, "kept": kept, "has_best": has_best}
    return json.dumps(shown | {"photos": photos, "checkpoints": checkpoints})


def _verdict(status: Status, info: Mapping[str, Any]) -> TrainingVerdict | None:
    return TrainingVerdict(**info["verdict"]) if info.get("verdict") and not status.active else None


def _figure(title: str, runs: int) -> go.Figure:
    return styled(go.Figure()).update_layout(
        title={"text": title, "font": {"size": 14}, "x": 0.03},
        xaxis_title={"text": "step", "font": {"size": 13}},
        height=280,
        showlegend=runs > 1,
        legend={"orientation": "h", "yref": "container", "y": 0},
        hovermode="x unified",
    )


def _thumbnails(samples: Sequence[Sample]) -> dict[str, str]:
    """By id. A photo that is gone or damaged has none."""
    found = {}
    for sample in samples:
        with suppress(UserError, OSError):
            found[sample.id] = to_url(load_photo(sample.path), THUMBNAIL_SIDE)
    return found
