"""Reads a sweep for the tab: its figure, one point's captions, and how a running one stands."""

from collections.abc import Iterable
from typing import Any

import gradio as gr

from captionlab.data.store import bundled
from captionlab.errors import UserError
from captionlab.evaluation.judges import JUDGES
from captionlab.evaluation.metrics.names import JUDGE_METRICS, METRICS
from captionlab.evaluation.sweeps.file import SHIPPED, Row, Sweep
from captionlab.evaluation.sweeps.table import curve_of, curves
from captionlab.models.guidance import RULES
from captionlab.ui.lru import Lru
from captionlab.ui.photos import Photo
from captionlab.ui.shared import Shared
from captionlab.ui.terms import meaning
from captionlab.ui.tradeoff.figures import empty_figure, focused_figure, leading, published_figure
from captionlab.ui.tradeoff.panels import heading, point_panel
from captionlab.ui.tradeoff.runner import Runner
from captionlab.ui.tradeoff.words import findings

TITLE = "What guidance buys, and what it costs"
READING = "Each curve follows one guidance mode as γ grows."
OURS, YOURS = "Shipped", "Yours"
CLIPSCORE = JUDGE_METRICS["clip"][0]


def axis_choices(metrics: Iterable[str]) -> list[tuple[str, str]]:
    """The entries of an axis's menu."""
    return [(METRICS[key].label, key) for key in metrics]


class Viewer:
    """With the `source` OURS, `mine` names a shipped model. With YOURS, it is a sweep's id."""

    def __init__(self, shared: Shared, runner: Runner) -> None:
        self.shared, self.runner = shared, runner
        self.samples = shared.dataset.by_id() if shared.dataset else {}
        paths = sorted(bundled("checkpoints").glob(f"*/{SHIPPED.name}"))
        self.of_models = {path.parent.name: Sweep.read(path) for path in paths}
        self.shipped = self.of_models.get(SHIPPED.parent.name)
        self._examples: Lru[list[tuple[Photo, str]]] = Lru(256)

    def sweep(self, source: str, mine: str) -> Sweep | None:
        """None until it has a point."""
        if source != YOURS:
            return self.of_models.get(mine, self.shipped)
        job = self.runner.jobs.get(mine)
        found = Sweep.read(job.path) if job and job.path.exists() else None
        return found if found and found.points else None

    def draw(
        self, source: str, mine: str, x: str, y: str, layers: list[str], offset: int | None = None
    ) -> tuple[Any, ...]:
        """The title, the two axis menus, the two plots, and the offer of CLIP."""
        if not (sweep := self.sweep(source, mine)):
            waiting = empty_figure("This sweep has no points to show.")
            return heading(TITLE), {}, {}, waiting, published_figure(x, y), False
        metrics = sweep.metrics
        judged = JUDGE_METRICS.get(sweep.header["judge"], ("colour_f1",))[0]
        x, y = x if x in metrics else "bleu4", y if y in metrics else judged
        choices = axis_choices(metrics)
        plotted = [name for name in sweep.judges if {x, y} & set(JUDGE_METRICS[name])]
        helps = (JUDGES[name].help for name in plotted)
        about = " ".join([f"{READING} Here: {sweep.describe()}.", *helps])
        return (
            heading(TITLE, about, findings(leading(curves(sweep)), x, y)),
            {"choices": choices, "value": x, "info": meaning(x)},
            {"choices": choices, "value": y, "info": meaning(y)},
            focused_figure(sweep, x, y, layers, self.row(sweep, offset)),
            published_figure(x, y),
            y != CLIPSCORE if CLIPSCORE in metrics else self.runner.can_rescore(sweep),
        )

    def redraw(self, *state: Any) -> tuple[Any, ...]:
        title, x, y, plot, thesis, offer = self.draw(*state)
        return title, gr.update(**x), gr.update(**y), plot, thesis, gr.update(visible=offer)

    def row(self, sweep: Sweep, offset: int | None) -> Row:
        """The row that was chosen, or else the first leading curve's point near γ 3."""
        chosen = (row for row in (*sweep.points, *sweep.baselines) if row["offset"] == offset)
        first = next(iter(leading(curves(sweep)).values()))
        return next(chosen, min(first, key=lambda point: abs(point["gamma"] - 3)))

    def detail(self, source: str, mine: str, offset: int | None, page: int) -> str:
        if not (sweep := self.sweep(source, mine)):
            return ""
        row, has_photos = self.row(sweep, offset), sweep.header["photos"][0] in self.samples
        examples = [] if has_photos or row["kind"] != "point" else self._on_examples(sweep, row)
        return point_panel(sweep, row, page, self.samples, examples)

    def carry(self, source: str, mine: str, offset: int | None) -> list[Any]:
        sweep = self.sweep(source, mine)
        if not sweep or (row := self.row(sweep, offset))["kind"] != "point":
            raise UserError("Click a point on one of the curves first.")
        model, settings = self._run_of(sweep, row)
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

    def _run_of(self, sweep: Sweep, row: Row) -> tuple[str | None, dict[str, Any]]:
        """A point's model, if the app has it, and its settings."""
        settings = row.get("settings", sweep.header["settings"]) | row.get("changes", {})
        settings |= {key: row[key] for key in ("guidance", "gamma")}
        if RULES[row["guidance"]].mask_rate is None:
            settings["mask_rate"] = row["mask_rate"]
        name = row.get("other_model", sweep.header["model"])
        return (name if name in self.shared.model_names() else None), settings

    def _on_examples(self, sweep: Sweep, row: Row) -> list[tuple[Photo, str]]:
        """The example birds, captioned at a point whose own photos are not here."""
        name, settings = self._run_of(sweep, row)
        if name is None:
            return []

        def caption() -> list[tuple[Photo, str]]:
            model, photos = self.shared.model(name), [*self.shared.photos.examples.values()][:5]
            with self.shared.gate.request():
                encoded = [photo.encoded(model.encoder) for photo in photos]
                results = model.generate(encoded, model.defaults.replace(**settings), row["seed"])
            return [(photo, found.caption) for photo, found in zip(photos, results, strict=True)]

        key = (sweep.path, curve_of(row), row["gamma"], row["seed"])
        return self._examples.get_or_make(key, caption)
