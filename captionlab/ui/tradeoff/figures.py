"""The Trade-off tab's figures, at the sizes that its first screen has room for."""

import html
from collections.abc import Mapping, Sequence
from typing import Any

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from captionlab.evaluation.metrics.names import METRICS
from captionlab.evaluation.sweeps.figure import look_of, looks_of, published_figure, tradeoff_figure
from captionlab.plotting import CLEAR, MUTED, styled
from captionlab.ui.tradeoff.selection import Selection

HEIGHT = 340
MARGIN = {"l": 62, "t": 30, "b": 52}
# The area inside the axes on a phone and on a laptop, in pixels.
AREAS = ((280, 260), (350, 260))


def our_figure(selection: Selection) -> go.Figure:
    """The curves on show, with a ring around the chosen point. The list below is its legend."""
    x, y, looks = selection.x, selection.y, looks_of(selection.curves)
    figure = tradeoff_figure(
        selection.shown, looks, x, y, selection.layers, selection.sweep.baselines, AREAS
    )
    if selection.curve in selection.shown:
        ring = {"symbol": "circle-open", "size": 22, "color": MUTED, "line_width": 2}
        quiet = {"showlegend": False, "hoverinfo": "skip", "cliponaxis": False}
        at = {"x": [selection.point[x]], "y": [selection.point[y]]}
        figure.add_scatter(**at, name="Chosen", mode="markers", marker=ring, **quiet)
    # A fixed revision keeps a person's zoom while a running sweep adds points.
    revision = (
        f"{selection.sweep.path}{x}{y}{selection.layers}{[curve.name for curve in selection.shown]}"
    )
    title = _title("Measured here")
    return figure.update_layout(
        height=HEIGHT, margin=MARGIN, showlegend=False, title=title, uirevision=str(hash(revision))
    )


def thesis_figure(x: str, y: str) -> go.Figure:
    figure = published_figure(x, y, AREAS)
    title = _title("Published in the thesis, on birds")
    # The legend only names the curves. A click would hide one, which no control could show.
    legend: dict[str, Any] = {"font_size": 12, "itemclick": False, "itemdoubleclick": False}
    legend |= {"orientation": "v", "yref": "paper", "x": 0, "y": 0, "bgcolor": CLEAR}
    return figure.update_layout(height=HEIGHT, margin=MARGIN, title=title, legend=legend)


def photo_figure(rule: str, rows: Sequence[Mapping[str, Any]], keys: Sequence[str]) -> go.Figure:
    """One photo's scores against γ, a panel for each metric."""
    figure = make_subplots(len(keys), 1, shared_xaxes=True, vertical_spacing=0.1)
    gammas, look = [row["gamma"] for row in rows], look_of(rule)
    for number, key in enumerate(keys, 1):
        figure.add_scatter(
            x=gammas,
            y=[round(row[key], METRICS[key].digits) for row in rows],
            text=[html.escape(row["caption"]) for row in rows],
            hovertemplate=f"γ %{{x}}: %{{y:.{METRICS[key].digits}f}}<br>%{{text}}<extra></extra>",
            mode="lines+markers",
            marker={"color": look.colour, "symbol": look.symbol, "size": 9},
            cliponaxis=False,
            row=number,
            col=1,
        )
        figure.update_yaxes(title=METRICS[key].label, rangemode="nonnegative", row=number)
    figure.update_xaxes(title=f"γ ({rule})", tickvals=gammas, row=len(keys))
    return styled(figure).update_layout(height=HEIGHT, showlegend=False, dragmode=False)


def _title(text: str) -> dict[str, Any]:
    return {"text": f"<b>{text}</b>", "font_size": 13, "x": 0, "pad_l": 12, "y": 0.975}
