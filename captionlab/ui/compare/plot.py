"""The plot of quality against latency."""

from html import escape

import plotly.graph_objects as go

from captionlab.evaluation.metrics.names import BASELINE_LABELS, METRICS
from captionlab.evaluation.speed.frontier import Frontier
from captionlab.plotting import MUTED, styled
from captionlab.ui.compare.board import model_colours

SYMBOLS = ("circle", "square", "diamond", "triangle-up", "cross", "star")


def frontier_figure(frontier: Frontier, key: str) -> go.Figure:
    """A line a model, with 95% intervals, over the score of the best constant caption."""
    metric, figure = METRICS[key], go.Figure()
    colours = model_colours(list(dict.fromkeys(point.model for point in frontier.points)))
    for index, (model, colour) in enumerate(colours.items()):
        points = [point for point in frontier.points if point.model == model]
        scores = [point.scores[key] for point in points]
        intervals = {
            "array": [max(score.high - score.value, 0) for score in scores],
            "arrayminus": [max(score.value - score.low, 0) for score in scores],
        }
        figure.add_scatter(
            name=escape(model),
            x=[point.latency_ms for point in points],
            y=[score.value for score in scores],
            text=[escape(point.label) for point in points],
            customdata=[point.passes for point in points],
            mode="lines+markers+text",
            textposition=["top left" if i % 2 else "bottom right" for i in range(len(points))],
            textfont={"size": 11},
            cliponaxis=False,
            marker={"color": colour, "size": 10, "symbol": SYMBOLS[index % len(SYMBOLS)]},
            error_y=intervals | {"color": colour, "thickness": 1, "width": 0},
            hovertemplate=(
                f"%{{text}}<br>{metric.label} %{{y:.{metric.digits}f}}"
                "<br>%{x:.1f} ms, %{customdata:.1f} passes"
            ),
        )
    if key in frontier.constant:
        figure.add_hline(
            frontier.constant[key].value,
            line={"color": MUTED, "dash": "dot", "width": 1},
            annotation={"text": BASELINE_LABELS["constant"], "font": {"size": 11}},
        )
    figure.update_layout(
        height=420,
        xaxis={
            "title": "Decoding time at batch 1 (ms)",
            "type": "log",
            "tickvals": [n * 10**power for power in range(-1, 5) for n in (1, 2, 5)],
        },
        yaxis={"title": metric.label},
        legend={"orientation": "h", "y": 1.02, "yanchor": "bottom"},
    )
    return styled(figure)


def frontier_note(frontier: Frontier) -> str:
    """What the plot was measured on, as HTML."""
    machines = "; ".join(dict.fromkeys(point.machine for point in frontier.points))
    return escape(
        f"Measured by captionlab race on {frontier.photos:,} {frontier.split} photos of "
        f"{frontier.dataset}, with 95% intervals. Times are from {machines}, and leave out the "
        "image encoding, which all models share."
    )
