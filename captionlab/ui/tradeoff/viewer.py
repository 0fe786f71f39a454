"""The tab's first screen: its components, and how they all follow from a visitor's `Choices`."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import gradio as gr

from captionlab.errors import UserError
from captionlab.evaluation.metrics.names import METRICS
from captionlab.evaluation.sweeps.figure import LAYERS
from captionlab.evaluation.sweeps.table import csv_frame
from captionlab.evaluation.table import render
from captionlab.ui.messages import on
from captionlab.ui.shared import Shared
from captionlab.ui.tradeoff import figures, own_sweeps, panels
from captionlab.ui.tradeoff.captions import OPEN_JS, PointCaptions
from captionlab.ui.tradeoff.panels import panel
from captionlab.ui.tradeoff.runner import LOST, Runner
from captionlab.ui.tradeoff.selection import Choices, Selection
from captionlab.ui.tradeoff.shelf import shelf

CONTROLS_JS = Path(__file__).with_name("controls.js").read_text(encoding="utf-8")
# It hands a control's new value to `controls.js`.
CHOOSE_JS = "(value) => {{ dispatchEvent(new CustomEvent('captionlab:choose', {{detail: {}}})); }}"
SAVE_CSV_JS = """(text, name) => { Object.assign(document.createElement("a"), {
    href: URL.createObjectURL(new Blob(["\\ufeff", text], {type: "text/csv"})),
    download: `${name}.csv`}).click(); }"""
# On the page, the list of curves is the legend. A file needs one of its own.
SAVE_FIGURE_JS = """(filename) => {
    const {data, layout} = document.querySelector("#tradeoff-plot .js-plotly-plot");
    const curves = data.filter((trace) => trace.name !== "Chosen");
    const figure = {data: curves, layout: {...layout, showlegend: true, title: {text: ""}}};
    Plotly.downloadImage(figure, {format: "svg", filename, width: 900, height: 600});
}"""
JUMPS = '<a href="#one-photo">One photo ↓</a><a href="#own-sweep">Your own sweep ↓</a>'
NO_POINTS = "This sweep has no points yet."
BARE: dict[str, Any] = {"container": False, "interactive": True}
MENU: dict[str, Any] = {"filterable": False, **BARE}
SMALL: dict[str, Any] = {"size": "sm", "min_width": 130}


class Viewer:
    """A control writes to `choices` and to nothing else. `draw` then sets them all from it."""

    def __init__(self, shared: Shared, runner: Runner) -> None:
        self.shared, self.runner, self._captions = shared, runner, PointCaptions(shared)
        self.choices = gr.HTML("", html_template="", js_on_load=CONTROLS_JS, elem_classes="bridge")
        # These stand outside `body`, since Gradio shows a row's hidden children with it.
        csv, name = gr.Textbox(visible="hidden"), gr.Textbox(visible="hidden")
        with gr.Row(elem_id="sweep-toolbar"):
            self.sweep = gr.Radio([], label="Sweep", elem_id="sweep-choice", **BARE)
            panel(f'<nav class="jumps">{JUMPS}</nav>', elem_id="sweep-jumps")
        self.headline = panel(elem_id="sweep-title")
        with gr.Row(elem_id="sweep-body") as self.body:
            with gr.Column(scale=7):
                self._lay_out_plots()
            with gr.Column(scale=3, elem_id="point-column"):
                self._lay_out_point(csv, name)
        for field in ("sweep", "x", "y", "curves", "layers", "curve", "point"):
            control = getattr(self, field)
            control.input(None, control, js=CHOOSE_JS.format(f"{{{field}: value}}"))
        self.drawn = [
            *(self.sweep, self.x, self.y, self.curves, self.layers, self.curve, self.point),
            *(self.headline, self.body, self.plot, self.published, self.samplers),
            *(self.legend, self.fine_print, self.scores),
        ]

    def _lay_out_plots(self) -> None:
        with gr.Row(elem_id="sweep-plots"):
            self.plot = gr.Plot(show_label=False, elem_id="tradeoff-plot", min_width=300)
            with gr.Column(min_width=300):
                self.published = gr.Plot(show_label=False, elem_id="published-plot")
                self.samplers = panel(elem_id="sweep-samplers", visible=False)
        self.curves = gr.CheckboxGroup([], label="Curves", elem_id="curve-choices", **BARE)
        with gr.Row(elem_id="sweep-axes"):
            self.y = gr.Dropdown([], label="Vertical axis", min_width=140, **MENU)
            panel("<p>against</p>", elem_id="axes-joint")
            self.x = gr.Dropdown([], label="Horizontal axis", min_width=140, **MENU)
            self.layers = gr.CheckboxGroup(LAYERS, label="Layers", elem_id="layer-choices", **BARE)
        # The legend grows with each curve, so it comes after the controls and never moves them.
        self.legend = panel(elem_id="sweep-legend")
        self.fine_print = panel(elem_id="sweep-about")

    def _lay_out_point(self, csv: gr.Textbox, name: gr.Textbox) -> None:
        """`csv` and `name` carry a download to the browser."""
        self.curve = gr.Dropdown([], label="Curve", **MENU)
        self.point = gr.Radio([], label="Point", elem_id="point-choice", **BARE)
        self.scores = panel(elem_id="point-scores")
        self.captions = panel(elem_id="point-captions", js_on_load=OPEN_JS)
        with gr.Row():
            others = gr.Button("Other photos", **SMALL)
            save_csv = gr.Button("Download CSV", **SMALL)
            save_figure = gr.Button("Download the figure", **SMALL)
        others.click(None, js=CHOOSE_JS.format("{page: 'next'}"))
        on(self.captions.click, self._open_in_explore, [], self.shared.explorer)
        exported = on(save_csv.click, self.export, [self.choices], [csv, name])
        exported.success(None, [csv, name], js=SAVE_CSV_JS)
        named = on(save_figure.click, lambda text: self.export(text)[1], [self.choices], [name])
        named.success(None, [name], js=SAVE_FIGURE_JS)

    def draw(self, text: str, memory: own_sweeps.Memory) -> dict[Any, Any]:
        """Updates for `drawn`. They arrive together, so no part of the screen lags another."""
        key, selection = self._selection(text)
        titles = {key: shipped.title for key, shipped in shelf().items()}
        updates = {
            self.sweep: _options(titles | own_sweeps.titles(memory), key),
            self.body: gr.update(visible=selection is not None),
        }
        if selection is None:
            told = NO_POINTS if self.runner.get(key) else LOST
            return updates | {self.headline: panels.heading("Your sweep", told)}
        return updates | self._controls(selection) | self._panels(selection)

    def _controls(self, selection: Selection) -> dict[Any, Any]:
        axes = {key: METRICS[key].label for key in selection.sweep.metrics}
        curve, shown = selection.curve, [curve.name for curve in selection.shown]
        labels = [curve.label(point) for point in curve.points]
        return {
            self.x: _options(axes, selection.x),
            self.y: _options(axes, selection.y),
            self.curves: gr.update(choices=[one.name for one in selection.curves], value=shown),
            self.layers: list(selection.layers),
            self.curve: gr.update(choices=shown or [curve.name], value=curve.name),
            self.point: gr.update(choices=labels, value=curve.label(selection.point)),
        }

    def _panels(self, selection: Selection) -> dict[Any, Any]:
        guidance = selection.is_about_guidance
        conclusion = (selection.conclusion() or panels.UNTESTED) if guidance else None
        published = figures.thesis_figure(selection.x, selection.y) if guidance else None
        return {
            self.headline: panels.headline(conclusion),
            self.plot: figures.our_figure(selection),
            self.published: gr.update(value=published, visible=guidance),
            self.samplers: gr.update(value=panels.samplers(selection), visible=not guidance),
            self.legend: panels.legend(selection),
            self.fine_print: panels.fine_print(selection, conclusion),
            self.scores: panels.point_scores(selection),
        }

    def caption(self, text: str) -> str:
        """The chosen point's captions. They may have to be written, so `draw` does not wait."""
        key, selection = self._selection(text)
        subject = shelf()[key].subject if key in shelf() else None
        return (
            self._captions.panel(selection, Choices.read(text).page, subject) if selection else ""
        )

    def export(self, text: str) -> tuple[str, str]:
        """The sweep as CSV, and a name for its files."""
        if not (selection := self._selection(text)[1]):
            raise UserError(NO_POINTS)
        header = selection.sweep.header
        photos = f"{len(header['photos'])}-{header['split']}-photos"
        name = "-".join(filter(None, [header["model"].replace("/", "-"), photos, header["judge"]]))
        return render(csv_frame(selection.sweep), "csv"), f"sweep-{name}"

    def _open_in_explore(self, run: gr.EventData) -> list[Any]:
        return self.shared.to_explorer(run.model, run.seed, run.photo, **run.settings)

    def _selection(self, text: str) -> tuple[str, Selection | None]:
        """The sweep's key, and its selection once it has a point."""
        choices = Choices.read(text)
        key = choices.sweep or next(iter(shelf()), "")
        if shipped := shelf().get(key):
            return key, Selection.of(shipped.sweep, choices, shipped.of_twins)
        sweep = self.runner.sweep(key)
        return key, Selection.of(sweep, choices) if sweep and sweep.points else None


def _options(labels: Mapping[str, str], chosen: str) -> dict[str, Any]:
    return gr.update(choices=[(label, key) for key, label in labels.items()], value=chosen)
