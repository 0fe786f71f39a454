"""A sweep's curves as a Plotly figure, and the thesis's."""

import math
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from html import escape
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import plotly.graph_objects as go

from captionlab.errors import UserError
from captionlab.evaluation.frames import Row
from captionlab.evaluation.metrics.names import JUDGE_METRICS, METRICS
from captionlab.evaluation.sweeps import published
from captionlab.evaluation.sweeps.curves import (
    Curve,
    CurvePoint,
    curves_of,
    pareto_front,
    point_rows,
    settings_in,
)
from captionlab.evaluation.sweeps.file import Sweep
from captionlab.models.guidance import RULES
from captionlab.plotting import (
    COLOURS,
    FONT_SIZE,
    MARKER_SIZE,
    MUTED,
    Range,
    padded,
    place_labels,
    styled,
)

INTERVALS, BASELINES, FRONT = LAYERS = ("95% intervals", "Baselines", "Pareto front")
# Shapes repeat what the colours say, for print and for colour-blind readers.
SYMBOLS = ("star", "square", "triangle-up", "circle", "diamond", "triangle-down", "pentagon", "x")
DASHES = ("solid", "dot", "dash", "dashdot", "longdash", "longdashdot")
RULE_COLOURS = (MUTED, *COLOURS[1:3], COLOURS[0], *COLOURS[3:])  # in the order of `RULES`
LEGEND = {"orientation": "h", "yref": "container", "y": 0, "yanchor": "bottom", "x": 0}
WIDTH, HEIGHT = 900, 600  # of a picture
PAIRED = "Bars: paired 95% intervals of the change from the curve's unguided point."
UNPAIRED = "Bars: 95% intervals over photos."
_SETTING_LABELS = {"gamma": "γ", "mask_rate": "Mask rate"}
_PASSES_TICKS = (1, 2, 4, 8, 16, 32, 64, 128, 256, 512)

Areas = Sequence[tuple[int, int]]  # sizes inside the axes at which no label may cover another


class Look(NamedTuple):
    colour: str
    symbol: str
    dash: str = "solid"


def look_of(rule: str) -> Look:
    """A guidance rule looks the same in every figure."""
    index = list(RULES).index(rule)
    return Look(RULE_COLOURS[index % len(RULE_COLOURS)], SYMBOLS[index % len(SYMBOLS)])


def looks_of(curves: Sequence[Curve]) -> dict[str, Look]:
    """By name. Where rules differ, the curves of one rule share its colour and differ in dashes."""
    looks, drawn = {}, Counter[Any]()
    by_rule = len({curve.rule for curve in curves}) > 1
    # The thesis's mask comes first, so that it is drawn as the published curve is.
    ordered = sorted(curves, key=lambda curve: (not curve.masks_as_thesis, -curve.mask_rate))
    for index, curve in enumerate(ordered):
        own = Look(COLOURS[index % len(COLOURS)], SYMBOLS[1 + index % (len(SYMBOLS) - 1)])
        look = look_of(curve.rule) if by_rule else own
        looks[curve.name] = look._replace(dash=DASHES[drawn[look.colour] % len(DASHES)])
        drawn[look.colour] += 1
    return looks


def axis_label(key: str) -> str:
    return METRICS[key].label if key in METRICS else _SETTING_LABELS.get(key, key)


def sweep_figure(scores: Sweep | pd.DataFrame, x: str = "", y: str = "") -> go.Figure:
    """All of a sweep, for use outside the app. The default is the judge's score by BLEU-4."""
    if isinstance(scores, Sweep):
        rows, baselines = point_rows(scores), scores.baselines
    else:
        rows, baselines = _rows_of(scores)
    if not rows:
        raise UserError("This sweep has no points to plot.")
    x, y = x or "bleu4", y or JUDGE_METRICS.get(rows[0].get("judge") or "", ("cider",))[0]
    metrics = [key for key in METRICS if any(key in row for row in rows)]
    check_axes(x, y, metrics, settings_in(rows))
    curves = [curve for found in curves_of(rows, (x, y)) if (curve := found.having(x, y)).points]
    if not curves:
        raise UserError(f"No point of this sweep has both {x} and {y}.")
    figure = tradeoff_figure(curves, looks_of(curves), x, y, LAYERS, baselines)
    note = {"text": bars_note(curves, x, y), "font_size": 12, "x": 0.01}
    return figure.update_layout(
        title=note, margin_t=44, height=540, paper_bgcolor="white", font_color="#39424e"
    )


def check_axes(x: str, y: str, metrics: Collection[str], settings: Collection[str]) -> None:
    """Refuse now what `sweep_figure` could not draw after a long sweep."""
    known = [*(key for key in METRICS if key in metrics), *sorted(settings)]
    if lacking := [key for key in (x, y) if key and key not in known]:
        raise UserError(f"This sweep has no {lacking[0]!s:.40}; it has {', '.join(known)}.")
    if x in settings and y in settings:
        raise UserError(f"{x} and {y} are both settings. One axis should be a score.")


def check_figure_path(path: Path) -> None:
    """Refuse now what `figure_bytes` could not do after a long sweep."""
    if path.suffix.lower() not in (".html", ".svg", ".pdf", ".png"):
        raise UserError(f"A figure's file ends in .html, .svg, .pdf or .png, unlike {path.name}.")
    if path.suffix.lower() != ".html" and not find_spec("kaleido"):
        raise UserError(
            f"{path.name} needs kaleido: pip install 'captionlab[plot]'. HTML does not."
        )


def figure_bytes(figure: go.Figure, path: Path) -> bytes:
    """What `path` should hold: HTML that works offline, or a picture that kaleido draws."""
    if (kind := path.suffix.lower()[1:]) == "html":
        return str(figure.to_html()).encode()
    try:
        return bytes(figure.to_image(kind, width=WIDTH, height=HEIGHT))
    except RuntimeError as error:
        raise UserError(f"{path.name} needs Chrome or Chromium, for kaleido to draw in.") from error


def tradeoff_figure(
    curves: Sequence[Curve],
    looks: Mapping[str, Look],
    x: str,
    y: str,
    layers: Collection[str] = (),
    baselines: Sequence[Row] = (),
    areas: Areas = ((WIDTH - 140, HEIGHT - 240),),
) -> go.Figure:
    """Every point must have `x` and `y`. Its `customdata` is its curve's name and its label."""
    figure = go.Figure()
    points = [point for curve in curves for point in curve.points]
    if FRONT in layers and x in METRICS and y in METRICS:
        figure.add_trace(_front(pareto_front(points, x, y), x, y))
    is_paired = bars_note(curves, x, y) == PAIRED
    for curve in curves:
        trace = _curve(curve, looks[curve.name], x, y)
        for axis, key in (("x", x), ("y", y)):
            if INTERVALS in layers and key in METRICS:
                trace[f"error_{axis}"] = _bars(curve, key, is_paired, looks[curve.name].colour)
        figure.add_trace(trace)
    shown = [row for row in baselines if BASELINES in layers and y in row]
    if marked := [row for row in shown if x in row]:
        figure.add_trace(_baselines(marked, x, y))
    return _framed(figure, x, y, areas)


def bars_note(curves: Sequence[Curve], x: str, y: str) -> str:
    """What the bars of `tradeoff_figure` mean. They are paired where γ is what changes."""
    metrics = [key for key in (x, y) if key in METRICS]
    from_unguided = all(curve.along == "gamma" and curve.start.is_unguided for curve in curves)
    pairs = all(curve.can_pair(key) for curve in curves for key in metrics)
    return PAIRED if from_unguided and pairs else UNPAIRED


def published_figure(x: str, y: str, areas: Areas = ((WIDTH - 140, 260),)) -> go.Figure:
    """The thesis's curves, on the nearest axes that it has figures for."""
    known = published.COLUMNS
    if x not in known or y not in known:
        x = x if x in known else "bleu4" if y != "bleu4" else "clipscore"
        y = y if y in known else "clipscore" if x != "clipscore" else "bleu4"
    figure = go.Figure()
    for rule, table in published.CURVES.items():
        points = [CurvePoint([row | {"guidance": rule, "gamma": g}]) for g, row in table.items()]
        curve = Curve(f"{rule} ({published.TABLES[rule]})", "gamma", points)
        figure.add_trace(_curve(curve, look_of(rule), x, y))
    figure = _framed(figure, x, y, areas).update_layout(height=380)
    figure.update_xaxes(title=f"{METRICS[x].label}, as published")
    return figure.update_yaxes(title=f"{METRICS[y].label}, as published")


def _rows_of(scores: pd.DataFrame) -> tuple[list[Row], list[Row]]:
    """The points and the baselines of a sweep's DataFrame, which may have been filtered."""
    needed = {"kind", "gamma", "seed"}
    if not isinstance(scores, pd.DataFrame) or "photo" in scores or not needed <= set(scores):
        raise UserError("Plot a sweep's file, or what `sweep` gave without per_photo.")
    rows = [
        {str(key): value for key, value in row.dropna().items()} for _, row in scores.iterrows()
    ]
    points = [row for row in rows if row["kind"] == "point"]
    return points, [row for row in rows if row["kind"] == "baseline"]


def _curve(curve: Curve, look: Look, x: str, y: str) -> go.Scatter:
    labels = [curve.label(point) for point in curve.points]
    is_lone_start = curve.along == "gamma" and not RULES[curve.rule].uses_gamma
    return go.Scatter(
        x=[_coordinate(point[x]) for point in curve.points],
        y=[_coordinate(point[y]) for point in curve.points],
        name=escape(curve.name),
        mode="lines+markers+text",
        line={"color": look.colour, "dash": look.dash},
        marker={
            "color": look.colour,
            "symbol": look.symbol + "-open" * (look.dash != "solid"),
            "size": 15 if is_lone_start else MARKER_SIZE,
        },
        # An axis already tells the setting that it shows.
        text=["" if curve.along in (x, y) else escape(label) for label in labels],
        textfont={"color": look.colour, "size": FONT_SIZE},
        customdata=[(curve.name, label) for label in labels],
        hovertext=[escape(f"{curve.name}: {label}") for label in labels],
        hovertemplate=_tooltip(x, y),
        cliponaxis=False,
    )


def _coordinate(value: Any) -> float | str:
    """A setting that is no number gets an axis of names."""
    return float(value) if pd.api.types.is_number(value) else escape(str(value))


def _bars(curve: Curve, key: str, is_paired: bool, colour: str) -> dict[str, Any]:
    found = [curve.change(p, key) if is_paired else p.estimate(key) for p in curve.points]
    red, green, blue = bytes.fromhex(colour[1:])
    return {
        "array": [max(one.high - one.value, 0) for one in found],
        "arrayminus": [max(one.value - one.low, 0) for one in found],
        "color": f"rgba({red}, {green}, {blue}, 0.45)",
        "thickness": 1,
        "width": 0,
    }


def _front(points: Sequence[CurvePoint], x: str, y: str) -> go.Scatter:
    halo = "rgba(124, 132, 144, 0.25)"
    return go.Scatter(
        x=[point[x] for point in points],
        y=[point[y] for point in points],
        name=FRONT,
        mode="lines+markers",
        marker={"size": 20, "color": halo},
        line={"width": 7, "color": halo},
        hoverinfo="skip",
        legendrank=2000,
    )


def _baselines(rows: Sequence[Row], x: str, y: str) -> go.Scatter:
    names = [escape(row["label"]) for row in rows]
    return go.Scatter(
        x=[row[x] for row in rows],
        y=[row[y] for row in rows],
        name=BASELINES,
        mode="markers+text",
        marker={"color": MUTED, "symbol": "x", "size": MARKER_SIZE},
        text=names,
        textfont={"size": FONT_SIZE},
        hovertext=names,
        hovertemplate=_tooltip(x, y),
        cliponaxis=False,
    )


def _tooltip(x: str, y: str) -> str:
    def line(axis: str, key: str) -> str:
        digits = f":.{METRICS[key].digits}f" if key in METRICS else ""
        return f"{escape(axis_label(key))} %{{{axis}{digits}}}"

    return f"<b>%{{hovertext}}</b><br>{line('x', x)}<br>{line('y', y)}<extra></extra>"


def _framed(figure: go.Figure, x: str, y: str, areas: Areas) -> go.Figure:
    styled(figure).update_layout(
        xaxis_title=escape(axis_label(x)),
        yaxis_title=escape(axis_label(y)),
        legend=LEGEND,
        showlegend=True,
        hovermode="closest",
        dragmode=False,  # A swipe scrolls the page. The toolbar still zooms.
        margin={"r": 12, "t": 24},
    )
    traces = [trace for trace in figure.data if trace.text]
    if traces and not any(isinstance(v, str) for trace in traces for v in (*trace.x, *trace.y)):
        (across, wide), (up, tall) = (
            _scale(figure, traces, *axis) for axis in (("x", x), ("y", y))
        )
        texts = [text for trace in traces for text in trace.text]
        places = list(zip(across, up, strict=True))
        # Curves that start from one point would each label it.
        texts = [text * (places.index(places[n]) == n) for n, text in enumerate(texts)]
        placed = iter(place_labels(places, texts, (wide, tall), areas))
        for trace in traces:
            trace.text, trace.textposition = zip(*(next(placed) for _ in trace.x), strict=True)
    return figure


def _scale(
    figure: go.Figure, traces: Sequence[go.Scatter], axis: str, key: str
) -> tuple[list[float], Range]:
    """Fix an axis's range. Returns where each point lies on the axis, and that range."""
    values, ends = [], []
    for trace in traces:
        values += trace[axis]
        if (bars := trace[f"error_{axis}"]).array:
            for value, up, down in zip(trace[axis], bars.array, bars.arrayminus, strict=True):
                ends += [value + up, value - down]
    layout = figure.layout[f"{axis}axis"]
    if key == "passes" and 0 < 8 * min(values) <= max(values):
        values, ends = [math.log10(value) for value in values], []
        layout.update(type="log", tickvals=_PASSES_TICKS)
    (low, high), found = padded(values), [*values, *ends]
    layout.range = span = min(low, *found), max(high, *found)
    return values, span
