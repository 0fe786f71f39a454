"""The Trade-off tab's figures, beside those that every sweep has."""

import html
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from captionlab.evaluation.metrics.names import METRICS
from captionlab.evaluation.sweeps import published
from captionlab.evaluation.sweeps.figure import (
    BASELINES,
    ERROR_BARS,
    FRONT,
    LAYERS,
    look_of,
    published_figure,
    tradeoff_figure,
)
from captionlab.evaluation.sweeps.file import Row, Sweep
from captionlab.evaluation.sweeps.table import Curve, curve_label, curve_of, curves
from captionlab.models.guidance import RULES
from captionlab.plotting import MUTED, styled

__all__ = [
    "BASELINES",
    "ERROR_BARS",
    "FRONT",
    "LAYERS",
    "empty_figure",
    "photo_figure",
    "published_figure",
    "tradeoff_figure",
]

MOST_CURVES = 3


def leading(found: Mapping[Curve, list[Row]]) -> dict[Curve, list[Row]]:
    """The few curves to open on: of each rule the highest mask rate, and the thesis's two rules."""
    ranked = sorted(found, key=lambda key: (-list(RULES).index(key[0]), -key[1]))
    ranked = [key for key in ranked if RULES[key[0]].uses_gamma] or ranked
    firsts = list({key[0]: key for key in reversed(ranked)}.values())[::-1]
    of_thesis = [key for key in firsts if key[0] in published.TABLES]
    chosen = list(dict.fromkeys([ranked[0], *of_thesis, *firsts]))[:MOST_CURVES]
    return {key: found[key] for key in chosen}


def focused_figure(sweep: Sweep, x: str, y: str, layers: Collection[str], row: Row) -> go.Figure:
    """The leading curves, with a ring around `row` and every curve's point at its γ enlarged."""
    figure, found = tradeoff_figure(sweep, x, y, layers), curves(sweep)
    shown = {*leading(found), curve_of(row) if row["kind"] == "point" else None}
    for key, points in found.items():
        if RULES[key[0]].uses_gamma:
            sizes = [15 if point["gamma"] == row.get("gamma") else 8 for point in points]
            changes = {"marker_size": sizes, "visible": key in shown or "legendonly"}
            figure.update_traces(changes, selector={"name": html.escape(curve_label(*key))})
    ring = {"symbol": "circle-open", "size": 28, "color": MUTED, "line_width": 2.5}
    quiet = {"showlegend": False, "hoverinfo": "skip", "cliponaxis": False}
    at = {"x": [row.get(x)], "y": [row.get(y)]}
    return figure.add_scatter(**at, name="Selected", mode="markers", marker=ring, **quiet)


def photo_figure(mode: str, rows: Sequence[Mapping[str, Any]], keys: Sequence[str]) -> go.Figure:
    """One photo's scores against γ, a panel for each metric."""
    figure = make_subplots(len(keys), 1, shared_xaxes=True, vertical_spacing=0.1)
    gammas = [row["gamma"] for row in rows]
    for number, key in enumerate(keys, 1):
        figure.add_scatter(
            x=gammas,
            y=[round(row[key], METRICS[key].digits) for row in rows],
            text=[html.escape(row["caption"]) for row in rows],
            hovertemplate=f"γ %{{x}}: %{{y:.{METRICS[key].digits}f}}<br>%{{text}}<extra></extra>",
            mode="lines+markers",
            marker={"color": look_of(mode)[0], "symbol": look_of(mode)[1], "size": 9},
            cliponaxis=False,
            row=number,
            col=1,
        )
        figure.update_yaxes(title=METRICS[key].label, rangemode="nonnegative", row=number)
    figure.update_xaxes(title=f"γ ({mode})", tickvals=gammas, row=len(keys))
    return styled(figure).update_layout(height=380, showlegend=False)


def empty_figure(message: str) -> go.Figure:
    figure = go.Figure().add_annotation(text=message, showarrow=False, font_size=15)
    return styled(figure).update_layout(height=540, xaxis_visible=False, yaxis_visible=False)
