"""The Trade-off tab's figures, beside those that every sweep has."""

import html
from collections.abc import Mapping, Sequence
from typing import Any

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from captionlab.evaluation.metrics.names import METRICS
from captionlab.evaluation.sweeps.figure import LAYERS, look_of, published_figure, tradeoff_figure
from captionlab.plotting import styled

__all__ = ["LAYERS", "empty_figure", "photo_figure", "published_figure", "tradeoff_figure"]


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
