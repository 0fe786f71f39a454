"""The Compare tab's controls and handlers."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gradio as gr
import numpy as np

from captionlab.data.photos import crop
from captionlab.data.store import read_config
from captionlab.errors import UserError
from captionlab.evaluation.metrics.names import JUDGE_METRICS, METRICS
from captionlab.evaluation.speed.frontier import SCORES, SHIPPED_FILE, read_frontier
from captionlab.models.captioner import OFFERED, SHIPPED
from captionlab.models.settings import DEFAULT_SEED, MAX_SEED, Settings
from captionlab.ui.compare.board import board, message
from captionlab.ui.compare.lanes import Lane, judge, run_lane
from captionlab.ui.compare.plot import frontier_figure, frontier_note
from captionlab.ui.lru import Lru
from captionlab.ui.photos import UPLOAD_SECONDS
from captionlab.ui.pictures import to_url
from captionlab.ui.shared import LOADED_MODELS, Shared

HERE = Path(__file__).parent
PHOTO_SIDE = 420
EXPLORED = "explored"  # in place of an example's id: the photo that the Explore tab shows
SEARCHES = [("Greedy", "greedy"), ("Beam 3", "beam"), ("Nucleus", "nucleus")]
ONCE = {"samples": 1}  # A search without chance finds the same caption every time.
PRIVATE: dict[str, Any] = {"api_visibility": "private", "show_progress": "minimal"}


@dataclass(eq=False)
class Comparisons:
    """Finished lanes are kept, so that one model's control does not rerun the others."""

    shared: Shared
    lanes: Lru[Lane] = field(default_factory=lambda: Lru(64, UPLOAD_SECONDS))
    pictures: Lru[tuple[str, np.ndarray]] = field(default_factory=lambda: Lru(16, UPLOAD_SECONDS))

    def run(
        self,
        view: str,
        photo_id: str,
        names: list[str] | None,
        steps: int,
        search: str,
        truncation: float,
        noise: int | None,
    ) -> str:
        """The board's HTML. A fault is shown in its place."""
        if not names:
            return message("Choose at least one model.")
        changes: dict[str, dict[str, Any]] = {
            "diffusion": {"steps": steps},
            "autoregressive": {"search": search, "beams": 3}
            | ({} if search == "nucleus" else ONCE),
            "captionant": {"truncation": truncation},
        }
        try:
            with self.shared.gate.request():
                return self._board(view, photo_id, names[:LOADED_MODELS], changes, noise)
        except UserError as fault:
            return message(str(fault))

    def _board(
        self,
        view: str,
        photo_id: str,
        names: list[str],
        changes: dict[str, dict[str, Any]],
        noise: int | None,
    ) -> str:
        shared = self.shared
        photo = shared.current(view).photo if photo_id == EXPLORED else shared.photos.get(photo_id)
        first = photo.encoded(shared.model(names[0]).encoder)
        if not (shown := self.pictures.get((photo.id, first.box))):
            whole = photo.load()
            picture = judge().embed_photos([crop(whole, first.box)])[0]
            shown = self.pictures.put((photo.id, first.box), (to_url(whole, PHOTO_SIDE), picture))
        lanes = {}
        for name in names:
            model = shared.model(name)
            settings = model.defaults.replace(**changes.get(model.kind, {}))
            seed = noise if model.kind == "captionant" and noise is not None else DEFAULT_SEED
            key = (photo.id, first.box, model, settings, seed)
            lanes[name] = self.lanes.get(key) or self.lanes.put(
                key, run_lane(model, photo.encoded(model.encoder), shown[1], settings, seed)
            )
        score = METRICS[JUDGE_METRICS[judge().name][0]].label
        return board(photo, shown[0], first.notice, lanes, score)


def build(shared: Shared) -> None:
    names = shared.model_names()
    diffusion, baseline, gan = (_stored_defaults(shared, name) for name in SHIPPED)
    examples = [(photo.name, photo.id) for photo in shared.photos.examples.values()]
    with gr.Row():
        photo = gr.Dropdown(
            [("The one in Explore", EXPLORED), *examples], label="Photo", min_width=220
        )
        models = gr.Dropdown(
            names,
            value=[n for n in names if n in SHIPPED or n not in OFFERED][:LOADED_MODELS],
            multiselect=True,
            max_choices=LOADED_MODELS,
            label="Models (a run that Admin loads can join)",
            scale=2,
            min_width=260,
            elem_id="compare-models",
        )
    shown = gr.HTML(
        message("Timing the models…"),
        css_template=(HERE / "board.css").read_text(encoding="utf-8"),
        js_on_load=(HERE / "board.js").read_text(encoding="utf-8"),
        apply_default_css=False,
        elem_id="compare-board",
    )
    with gr.Row(equal_height=True):
        steps = gr.Slider(1, 100, min(diffusion.steps, 100), step=1, label="Diffusion steps")
        search = gr.Radio(SEARCHES, value=baseline.search, label="Autoregressive search")
        truncation = gr.Slider(0, 3, gan.truncation, step=0.1, label="CaptionANT truncation")
        noise = gr.Number(DEFAULT_SEED, visible="hidden", precision=0)
        new_noise = gr.Button("New noise", scale=0, min_width=130)

    controls: list[Any] = [photo, models, steps, search, truncation, noise]
    opened = shared.tabs["compare"].select
    gr.on(
        [opened, *(control.change for control in controls)],
        Comparisons(shared).run,
        [shared.view, *controls],
        shown,
        trigger_mode="always_last",
        **PRIVATE,
    )
    new_noise.click(None, noise, noise, js=f"(seed) => (seed + 1) % {MAX_SEED}")
    opened(lambda: gr.Dropdown(choices=shared.model_names()), None, models, **PRIVATE)
    _build_frontier(shared)


def _build_frontier(shared: Shared) -> None:
    gr.Markdown("### Quality against latency")
    try:
        frontier = read_frontier(SHIPPED_FILE)
    except UserError as fault:
        gr.HTML(message(f"{fault} `captionlab race` writes it."))
        return
    keys = [key for key in SCORES if all(key in point.scores for point in frontier.points)]
    choices = [(METRICS[key].label, key) for key in keys]
    metric = gr.Radio(choices, value=keys[0], label="Quality", container=False)
    plot = gr.Plot(show_label=False, elem_id="compare-plot")
    gr.HTML(f"<small>{frontier_note(frontier)}</small>")
    # A plot drawn while its tab is hidden gets the wrong width.
    events = [shared.tabs["compare"].select, metric.change]
    gr.on(events, lambda key: frontier_figure(frontier, key), metric, plot, **PRIVATE)


def _stored_defaults(shared: Shared, name: str) -> Settings:
    """Read without loading the weights, which nobody may ask for."""
    if name not in shared.model_names():
        return Settings()
    return Settings.parse(read_config(shared.model_folder(name))["defaults"])


Races = Comparisons  # its name in the first release
