"""The plot of quality against latency."""

import math
from collections.abc import Collection
from dataclasses import replace
from html import escape
from itertools import groupby

import plotly.graph_objects as go

from captionlab.data.store import bundled
from captionlab.evaluation.baselines import CONSTANT_LABEL
from captionlab.evaluation.frames import Row
from captionlab.evaluation.metrics.names import JUDGE_METRICS, METRICS
from captionlab.evaluation.sweeps.file import Sweep
from captionlab.evaluation.table import ENDS
from captionlab.experiments.race import race_metrics
from captionlab.plotting import FONT_SIZE, MARKER_SIZE, MUTED, Range, padded, place_labels, styled
from captionlab.ui.compare.board import model_colours

SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "star")
HEIGHT = 460
OFTEN_FLAWED = 0.25  # the share of a point's captions from which it is drawn hollow
# The area inside the axes on a small phone, a large one, a tablet and a laptop, in pixels.
AREAS = ((220, 290), (300, 290), (620, 350), (1100, 350))


def shipped_race(models: Collection[str]) -> Sweep | None:
    """The race that came with any of these models: its points that have been timed."""
    for race in map(Sweep.read, sorted(bundled("checkpoints").glob("race*.json*"))):
        timed = [point for point in race.points if "latency_ms" in point]
        if any(point["other_model"] in models for point in timed):
            return replace(race, points=timed)
    return None


def qualities(race: Sweep) -> list[str]:
    """The metrics that every point has, the judges' first."""
    offered = dict.fromkeys([*(keys[0] for keys in JUDGE_METRICS.values()), "cider", *METRICS])
    shown = race_metrics()
    return [key for key in offered if key in shown and all(key in point for point in race.points)]


def opening_quality(race: Sweep) -> str:
    """The first whose best point writes sound captions. A judge hardly sees grammar."""

    def best_by(key: str) -> Row:
        best = max if METRICS[key].higher_is_better else min
        return best(race.points, key=lambda point: point[key])

    keys = qualities(race)
    return next((key for key in keys if not _is_often_flawed(best_by(key))), keys[0])


def distinct_runs(race: Sweep) -> list[Row]:
    """Its points, with equal runs as one: past some number of steps, a sampler needs no more."""
    found, keys = [], ["other_model", "passes", *race_metrics()]
    for _, group in groupby(race.points, lambda point: [point.get(key) for key in keys]):
        first, *equal = group
        count, _, unit = first["label"].partition(" ")
        label = f"{count}+ steps" if equal and unit.startswith("step") else first["label"]
        found.append(first | {"label": label})
    return found


def _is_often_flawed(point: Row) -> bool:
    return bool(point.get("flawed", 0) >= OFTEN_FLAWED)


def race_figure(race: Sweep, key: str) -> go.Figure:
    """A line a model, with 95% intervals, over the score of the best constant caption."""
    metric, figure = METRICS[key], go.Figure()
    race = replace(race, points=distinct_runs(race))
    constant = [row[key] for row in race.baselines if row["name"] == "constant" and key in row]
    across = padded([math.log10(point["latency_ms"]) for point in race.points])
    up = padded(constant + [point[key + end] for point in race.points for end in ENDS])
    labels = _labels(race, key, across, up)
    colours = model_colours(list(dict.fromkeys(point["other_model"] for point in race.points)))
    for index, (model, colour) in enumerate(colours.items()):
        points = [point for point in race.points if point["other_model"] == model]
        texts, places = zip(*(labels[model, point["label"]] for point in points), strict=True)
        symbols = [SYMBOLS[index % len(SYMBOLS)] + "-open" * _is_often_flawed(p) for p in points]
        intervals = {
            "array": [max(point[f"{key}_high"] - point[key], 0) for point in points],
            "arrayminus": [max(point[key] - point[f"{key}_low"], 0) for point in points],
        }
        figure.add_scatter(
            name=escape(model),
            x=[point["latency_ms"] for point in points],
            y=[point[key] for point in points],
            text=[escape(text) for text in texts],
            customdata=[(escape(point["label"]), point["passes"]) for point in points],
            mode="lines+markers+text",
            textposition=places,
            textfont={"size": FONT_SIZE},
            cliponaxis=False,
            line={"width": 1.5},
            marker={"color": colour, "size": MARKER_SIZE, "symbol": symbols},
            error_y=intervals | {"color": MUTED, "thickness": 0.5, "width": 0},
            hovertemplate=(
                f"%{{customdata[0]}}<br>{metric.label} %{{y:.{metric.digits}f}}"
                "<br>%{x:.1f} ms, %{customdata[1]:.1f} passes"
            ),
        )
    for value in constant:
        line = {"color": MUTED, "dash": "dot", "width": 1}
        figure.add_hline(value, line=line, name=CONSTANT_LABEL, showlegend=True)
    better = "higher" if metric.higher_is_better else "lower"
    figure.update_layout(
        height=HEIGHT,
        margin={"l": 64, "b": 54},
        dragmode=False,  # A swipe scrolls the page.
        xaxis={
            "title": "Milliseconds (lower is better)",
            "type": "log",
            "range": across,
            "tickvals": [n * 10**power for power in range(-1, 5) for n in (1, 3)],
        },
        yaxis={"title": f"{metric.label} ({better} is better)", "range": up},
        legend={"orientation": "h", "y": 1.02, "yanchor": "bottom", "font": {"size": 12}},
    )
    return styled(figure)


def _labels(
    race: Sweep, key: str, across: Range, up: Range
) -> dict[tuple[str, str], tuple[str, str]]:
    """Each point's text and its place. One without room has its label only under the pointer."""
    points = race.points
    places = [(math.log10(point["latency_ms"]), point[key]) for point in points]
    texts = [point["label"].removesuffix(" steps") for point in points]  # "1 step", "2", "4"
    placed = place_labels(places, texts, (across, up), AREAS)
    return {
        (point["other_model"], point["label"]): one
        for point, one in zip(points, placed, strict=True)
    }


def race_note(race: Sweep) -> str:
    """What the plot was measured on, as HTML."""
    header = race.header
    machines = "; ".join(dict.fromkeys(point["machine"] for point in race.points))
    return escape(
        f"Measured by captionlab race on {len(header['photos']):,} {header['split']} photos of "
        f"{header['dataset']}, with 95% intervals. A point is one draw unless its label says "
        f"otherwise, and a bare number is diffusion's steps. At a hollow point, {OFTEN_FLAWED:.0%} "
        f"or more of the captions are flawed. Times are from {machines}, for one caption, and "
        "leave out the image encoding, which all models share."
    )
