"""The tab's layout, and the handlers of its main plot."""

from pathlib import Path
from typing import Any

import gradio as gr

from captionlab.errors import UserError
from captionlab.evaluation.judges import JUDGES
from captionlab.evaluation.metrics.names import JUDGE_METRICS, METRICS
from captionlab.evaluation.sweeps.file import SHIPPED, Row, Sweep
from captionlab.evaluation.sweeps.table import to_csv
from captionlab.models.guidance import RULES
from captionlab.ui.messages import shown_errors
from captionlab.ui.shared import Shared
from captionlab.ui.tradeoff.events import on
from captionlab.ui.tradeoff.figures import LAYERS, empty_figure, published_figure, tradeoff_figure
from captionlab.ui.tradeoff.one_photo import OnePhoto
from captionlab.ui.tradeoff.panels import heading, panel, point_panel
from captionlab.ui.tradeoff.runner import Runner, sweep_form

CLICKS_JS = Path(__file__).with_name("clicks.js").read_text(encoding="utf-8")
SAVE_CSV_JS = """(text) => Object.assign(document.createElement("a"), {
    href: URL.createObjectURL(new Blob(["\\ufeff", text], {type: "text/csv"})),
    download: "sweep.csv"}).click()"""
SAVE_FIGURE_JS = """() => {
    const plot = document.querySelector("#tradeoff-plot .js-plotly-plot");
    Plotly.downloadImage(plot, {format: "svg", filename: "trade-off", width: 900, height: 600});
}"""
SCROLL_JS = '() => { document.querySelector("#sweep-title").scrollIntoView(); }'
TITLE = "What guidance buys, and what it costs"
PUBLISHED = heading(
    "As published in the thesis",
    "Zhou's Tables 5.3 and 5.4: a model of 122M parameters, judged by CLIP. Not measured here, so "
    "compare the shapes of the curves and not their heights.",
)
READING = (
    "Each curve follows one guidance mode as γ grows. BLEU and CIDEr reward writing as the "
    "references do; the judge's score rewards fitting the photo."
)
OURS, YOURS = "Shipped", "Yours"


class Viewer:
    """Shows the shipped sweep or the visitor's own. `source` and `mine` say which."""

    def __init__(self, shared: Shared, runner: Runner) -> None:
        self.shared, self.runner = shared, runner
        self.samples = shared.dataset.by_id() if shared.dataset else {}
        self.shipped = Sweep.read(SHIPPED) if SHIPPED.is_file() else None

    def sweep(self, source: str, mine: str) -> Sweep | None:
        """None until it has a point."""
        job = self.runner.jobs.get(mine)
        if source != YOURS:
            return self.shipped
        found = Sweep.read(job.path) if job and job.path.exists() else None
        return found if found and found.points else None

    def draw(self, source: str, mine: str, x: str, y: str, layers: list[str]) -> tuple[Any, ...]:
        """The title, the two axis menus, the two plots, and the offer of CLIP."""
        if not (sweep := self.sweep(source, mine)):
            waiting = empty_figure("No points yet. A sweep's curve grows here.")
            return heading(TITLE), {}, {}, waiting, published_figure(x, y), False
        metrics = sweep.metrics
        judged = JUDGE_METRICS.get(sweep.header["judge"], ("colour_f1",))[0]
        x, y = x if x in metrics else "bleu4", y if y in metrics else judged
        choices = [(METRICS[key].label, key) for key in metrics]
        about = f"{READING} Here: {sweep.describe()}."
        about += f" {JUDGES[sweep.header['judge']].help}" if sweep.header["judge"] else ""
        return (
            heading(TITLE, about),
            {"choices": choices, "value": x},
            {"choices": choices, "value": y},
            tradeoff_figure(sweep, x, y, layers),
            published_figure(x, y),
            self.runner.can_rescore(sweep),
        )

    def redraw(self, *state: Any) -> tuple[Any, ...]:
        title, x, y, plot, thesis, offer = self.draw(*state)
        return title, gr.update(**x), gr.update(**y), plot, thesis, gr.update(visible=offer)

    def row(self, sweep: Sweep, offset: int | None) -> Row:
        """The row that was clicked, or else the point with the best CIDEr."""
        clicked = (row for row in (*sweep.points, *sweep.baselines) if row["offset"] == offset)
        return next(clicked, max(sweep.points, key=lambda point: point.get("cider", 0)))

    def detail(self, source: str, mine: str, offset: int | None, page: int) -> str:
        sweep = self.sweep(source, mine)
        return point_panel(sweep, self.row(sweep, offset), page, self.samples) if sweep else ""

    def carry(self, source: str, mine: str, offset: int | None) -> list[Any]:
        sweep = self.sweep(source, mine)
        if not sweep or (row := self.row(sweep, offset))["kind"] != "point":
            raise UserError("Click a point on one of the curves first.")
        settings = row.get("settings", sweep.header["settings"]) | row.get("changes", {})
        settings |= {key: row[key] for key in ("guidance", "gamma")}
        if RULES[row["guidance"]].mask_rate is None:
            settings["mask_rate"] = row["mask_rate"]
        name = row.get("other_model", sweep.header["model"])
        model = name if name in self.shared.model_names() else None
        return self.shared.to_explorer(model, row["seed"], **settings)

    def required(self, source: str, mine: str) -> Sweep:
        if not (sweep := self.sweep(source, mine)):
            raise UserError("This sweep has no points yet.")
        return sweep

    def watch(self, mine: str) -> tuple[Any, ...]:
        """The status line, the Cancel button, the timer, and a value that changes as it grows."""
        job = self.runner.jobs.get(mine)
        running = bool(job and job.state == "running")
        size = job.path.stat().st_size if job and job.path.exists() else 0
        status = self.runner.status_line(mine)
        return status, gr.update(visible=running), gr.Timer(active=running), size


def build(shared: Shared) -> None:
    runner = Runner(shared)
    viewer = Viewer(shared, runner)
    opening = viewer.draw(OURS, "", "", "", list(LAYERS))
    # The id lives in the browser, so that a reload finds the sweep again. It is no secret from it.
    mine = gr.BrowserState("", storage_key="captionlab-sweep", secret="captionlab")
    offset, page, size = gr.State(None), gr.State(0), gr.State(0)
    clicks = gr.HTML("", html_template="", js_on_load=CLICKS_JS, elem_classes="bridge")
    csv, timer = gr.Textbox(visible="hidden"), gr.Timer(1, active=False)

    title = panel(opening[0], elem_id="sweep-title")
    with gr.Row():
        y = gr.Dropdown(**opening[2], label="Vertical axis", filterable=False)
        x = gr.Dropdown(**opening[1], label="Horizontal axis", filterable=False)
        layers = gr.CheckboxGroup(LAYERS, value=list(LAYERS), label="Show", scale=2)
        source = gr.Radio([OURS, YOURS], value=OURS, label="Sweep", visible=bool(shared.dataset))
    with gr.Row():
        with gr.Column(scale=5):
            plot = gr.Plot(opening[3], show_label=False, elem_id="tradeoff-plot")
            with gr.Row():
                save_csv = gr.Button("Download CSV", size="md")
                save_figure = gr.Button("Download the figure", size="md")
                clip = gr.Button("Score these captions with CLIP", size="md", visible=opening[5])
                cancel = gr.Button("Cancel the sweep", size="md", variant="stop", visible=False)
            status = panel(elem_id="sweep-status")
        with gr.Column(scale=3):
            detail = panel(viewer.detail(OURS, "", None, 0), elem_id="point")
            with gr.Row():
                more = gr.Button("Other photos", size="md")
                carry = gr.Button("Try these settings in Explore", size="md", variant="primary")
    with gr.Row():
        with gr.Column():
            panel(PUBLISHED)
            thesis = gr.Plot(opening[4], show_label=False, elem_id="published-plot")
        with gr.Column():
            form, start = sweep_form(shared)
    OnePhoto(shared, viewer.samples, [x, y])

    def choose(clicked: gr.EventData) -> Any:
        return clicked.offset

    def begin(*arguments: Any) -> tuple[str, str, None]:
        return runner.start_sweep(*arguments), YOURS, None

    def begin_rescoring(*which: str) -> tuple[str, str, None, None]:
        """With no vertical axis chosen, the plot takes the new judge's score."""
        return runner.start_rescoring(viewer.required(*which)), YOURS, None, None

    which = [source, mine]
    drawing = (viewer.redraw, [*which, x, y, layers], [title, x, y, plot, thesis, clip])
    detailing = (viewer.detail, [*which, offset, page], [detail])
    watching = (viewer.watch, [mine], [status, cancel, timer, size])
    for trigger in (x.input, y.input, layers.input, source.change, size.change):
        on(trigger, *drawing, trigger_mode="always_last")
    for trigger in (offset.change, page.change, source.change, size.change):
        on(trigger, *detailing, trigger_mode="always_last")
    for trigger in (timer.tick, shared.tabs["tradeoff"].select):
        on(trigger, *watching)
    on(clicks.select, choose, [], [offset], trigger_mode="always_last")
    on(more.click, lambda number: number + 1, [page], [page])
    on(carry.click, viewer.carry, [*which, offset], shared.explorer)
    started = on(start.click, begin, form, [mine, source, offset])
    on(started.success, *watching)
    started.success(None, js=SCROLL_JS)
    on(on(clip.click, begin_rescoring, which, [mine, source, offset, y]).success, *watching)
    on(cancel.click, runner.cancel_sweep, [mine], [])
    saving = on(save_csv.click, lambda *w: to_csv(viewer.required(*w)), which, [csv])
    saving.success(None, [csv], js=SAVE_CSV_JS)
    save_figure.click(None, js=SAVE_FIGURE_JS)
    for method in (runner.start_sweep, runner.sweep_status, runner.cancel_sweep):
        gr.api(shown_errors()(method), api_name=method.__name__)
