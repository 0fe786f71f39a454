"""The Trade-off tab's three figures."""

import html
import textwrap
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import plotly.graph_objects as go
from plotly.subplots import make_subplots

from captionlab.evaluation import published
from captionlab.evaluation.names import BASELINE_LABELS, METRICS
from captionlab.evaluation.sweep_file import Row, Sweep
from captionlab.evaluation.sweep_table import curve_label, curves, pareto_front
from captionlab.ui.theme import COLOURS, MUTED, styled

ERROR_BARS, BASELINES, FRONT = LAYERS = ("95% intervals", "Baselines", "Pareto front")
# Shapes repeat what the colours say, for print and for colour-blind readers.
MODES = {
    "masked-contrast": (COLOURS[0], "circle"),
    "classifier-free": (COLOURS[1], "square"),
    "masked": (COLOURS[2], "triangle-up"),
    "none": (COLOURS[3], "star"),
}
DASHES = ("solid", "dot", "dash", "dashdot")
LEGEND = {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom", "x": 0}
_CROWDED = 0.05  # of an axis: a γ label this near to another is left to the tooltip
_BY_AN_AXIS = 0.08


def tradeoff_figure(sweep: Sweep, x: str, y: str, layers: Collection[str]) -> go.Figure:
    """A curve for each guidance mode and mask rate. A point's `customdata` is its row's offset."""
    figure = go.Figure()
    found = curves(sweep)
    points = [point for curve in found.values() for point in curve]
    baselines = [b for b in sweep.baselines if BASELINES in layers and x in b and y in b]
    if FRONT in layers:
        front = _coordinates(pareto_front(points, x, y), x, y)
        halo = "rgba(124, 132, 144, 0.25)"
        marker, line = {"size": 20, "color": halo}, {"width": 7, "color": halo}
        figure.add_scatter(
            **front, name=FRONT, mode="lines+markers", marker=marker, line=line, hoverinfo="skip"
        ).update_traces(legendrank=2000)
    labels = _Labels([*points, *baselines], x, y)
    rates = sorted({rate for mode, rate in found if mode.startswith("masked")}, reverse=True)
    for (mode, rate), curve in sorted(found.items(), key=lambda item: _drawing_order(*item[0])):
        dash = DASHES[rates.index(rate) % len(DASHES)] if mode.startswith("masked") else "solid"
        trace = _curve(mode, curve_label(mode, rate), curve, x, y, dash)
        trace.update(customdata=[point["offset"] for point in curve])
        trace.update(text=[labels.place(point) for point in curve[::-1]][::-1])
        if mode == "none":
            trace.update(mode="markers", marker_size=15)
        if ERROR_BARS in layers:
            trace.update(_error_bars(curve, x, y, MODES[mode][0]))
        figure.add_trace(trace)
    if baselines:
        figure.add_trace(_baselines(baselines, x, y, ERROR_BARS in layers, labels))
    # A fixed revision keeps a person's zoom while a running sweep adds points.
    return _framed(figure, x, y).update_layout(height=540, uirevision=f"{sweep.path.name}{x}{y}")


def published_figure(x: str, y: str) -> go.Figure:
    """The thesis's curves, on the nearest axes that it has figures for."""
    known = published.CURVES["masked"]
    if x not in known or y not in known:
        x = x if x in known else "bleu4" if y != "bleu4" else "clipscore"
        y = y if y in known else "clipscore" if x != "clipscore" else "bleu4"
    figure = go.Figure()
    for mode, table in published.CURVES.items():
        points = [
            {"gamma": gamma, x: table[x][index], y: table[y][index]}
            for index, gamma in enumerate(published.GAMMAS)
        ]
        figure.add_trace(_curve(mode, f"{mode} ({published.TABLES[mode]})", points, x, y))
    figure = _framed(figure, x, y)
    figure.update_xaxes(title=f"{METRICS[x].label}, as published")
    return figure.update_yaxes(title=f"{METRICS[y].label}, as published").update_layout(height=380)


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
            marker={"color": MODES[mode][0], "symbol": MODES[mode][1], "size": 9},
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


class _Labels:
    """Places names, and hands out γ labels, skipping those that would lie on an earlier one."""

    def __init__(self, rows: Sequence[Row], x: str, y: str) -> None:
        self.ranges = {k: (min(r[k] for r in rows), max(r[k] for r in rows)) for k in (x, y)}
        self.axes = (x, y)
        self.placed: list[Row] = []

    def share(self, row: Row, key: str) -> float:
        low, high = self.ranges[key]
        return float((row[key] - low) / (high - low or 1))

    def side(self, row: Row) -> str:
        """Below the point, unless an axis and its numbers are in the way."""
        across, up = (self.share(row, key) < _BY_AN_AXIS for key in self.axes)
        return f"{'top' if up else 'bottom'} {'right' if across else 'center'}"

    def place(self, point: Row) -> str:
        for other in self.placed:
            if all(
                abs(self.share(point, k) - self.share(other, k)) < _CROWDED for k in self.ranges
            ):
                return ""
        self.placed.append(point)
        return f"γ={point['gamma']:g}"


def _drawing_order(mode: str, rate: float) -> tuple[int, float]:
    return list(MODES).index(mode), -rate


def _coordinates(rows: Sequence[Row], x: str, y: str) -> dict[str, Any]:
    return {"x": [row[x] for row in rows], "y": [row[y] for row in rows]}


def _tooltip(x: str, y: str) -> str:
    axes = (("x", METRICS[x]), ("y", METRICS[y]))
    scores = "<br>".join(f"{m.label} %{{{axis}:.{m.digits}f}}" for axis, m in axes)
    return f"<b>%{{hovertext}}</b><br>{scores}<extra></extra>"


def _curve(
    mode: str, name: str, points: Sequence[Row], x: str, y: str, dash: str = "solid"
) -> go.Scatter:
    colour, symbol = MODES[mode]
    return go.Scatter(
        **_coordinates(points, x, y),
        name=name,
        mode="lines+markers+text",
        line={"color": colour, "dash": dash},
        marker={"color": colour, "symbol": symbol + "-open" * (dash != "solid"), "size": 9},
        text=[f"γ={point['gamma']:g}" for point in points],
        textposition="top right",
        textfont={"color": colour, "size": 12},
        hovertext=[f"{name}, γ {point['gamma']:g}" for point in points],
        hovertemplate=_tooltip(x, y),
        cliponaxis=False,
    )


def _error_bars(rows: Sequence[Row], x: str, y: str, colour: str) -> dict[str, Any]:
    red, green, blue = bytes.fromhex(colour[1:])
    return {
        f"error_{axis}": {
            "array": [row[f"{key}_high"] - row[key] for row in rows],
            "arrayminus": [row[key] - row[f"{key}_low"] for row in rows],
            "color": f"rgba({red}, {green}, {blue}, 0.35)",
            "thickness": 1,
            "width": 0,
        }
        for axis, key in (("x", x), ("y", y))
    }


def _baselines(rows: Sequence[Row], x: str, y: str, bars: bool, labels: _Labels) -> go.Scatter:
    names = [BASELINE_LABELS.get(row["name"], "") for row in rows]
    return go.Scatter(
        **_coordinates(rows, x, y),
        **(_error_bars(rows, x, y, MUTED) if bars else {}),
        name=BASELINES,
        mode="markers+text",
        marker={"color": MUTED, "symbol": "diamond", "size": 11},
        # Wrapped, a name stays inside the plot and off the curves beside it.
        text=["<br>".join(textwrap.wrap(name, 15)) for name in names],
        textposition=[labels.side(row) for row in rows],
        customdata=[row["offset"] for row in rows],
        hovertext=names,
        hovertemplate=_tooltip(x, y),
        cliponaxis=False,
    )


def _framed(figure: go.Figure, x: str, y: str) -> go.Figure:
    return styled(figure).update_layout(
        xaxis_title=METRICS[x].label,
        yaxis_title=METRICS[y].label,
        legend=LEGEND,
        showlegend=True,
        hovermode="closest",
        margin={"r": 30, "t": 24},
    )
