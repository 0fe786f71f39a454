"""The Compare tab: several captioners side by side on one photo."""

from pathlib import Path
from typing import Any

import gradio as gr

from captionlab.data.store import read_config
from captionlab.errors import UserError
from captionlab.evaluation.metrics.names import METRICS, meaning
from captionlab.models.settings import DEFAULT_SEED, Settings
from captionlab.subject import Subject, subjects
from captionlab.ui.compare.board import message
from captionlab.ui.compare.comparisons import EXPLORED, LABELS, MOST_STEPS, Comparisons
from captionlab.ui.compare.plot import (
    opening_quality,
    qualities,
    race_figure,
    race_note,
    shipped_race,
)
from captionlab.ui.own_photo import upload_button, with_fresh_view
from captionlab.ui.shared import LOADED_MODELS, Shared

HERE = Path(__file__).parent
SEARCHES = [("Greedy", "greedy"), ("Beam 3", "beam"), ("Nucleus", "nucleus")]
DRAWS = [("One draw", 1), ("Best of 5", 5)]
PRIVATE: dict[str, Any] = {"api_visibility": "private", "show_progress": "minimal"}
# Gradio's own refusal of a value would cover the board, and would not use the page's words.
UNCHECKED: dict[str, Any] = {"preprocess": False, **PRIVATE}
NO_RACE = "No race came with these models. The command captionlab race measures one."


def build(shared: Shared) -> None:
    photos = [("The one in Explore", EXPLORED)]
    photos += [(photo.name, photo.id) for photo in shared.photos.examples.values()]
    with gr.Row(elem_id="compare-photo"):
        photo = gr.Dropdown(photos, label="Photo", min_width=220)
        uploaded = upload_button()
        models = gr.Dropdown(
            shared.model_names(),
            value=[],
            multiselect=True,
            max_choices=LOADED_MODELS,
            label="Models (a run that Admin loads can join)",
            scale=3,
            min_width=260,
            elem_id="compare-models",
        )
    usual = Settings()
    with gr.Row(equal_height=True):
        steps = gr.Slider(1, MOST_STEPS, usual.steps, step=1, label=LABELS["steps"])
        draws = gr.Radio(DRAWS, value=1, label=LABELS["samples"])
        search = gr.Radio(SEARCHES, value=usual.search, label=LABELS["search"])
        truncation = gr.Slider(0, 3, usual.truncation, step=0.1, label=LABELS["truncation"])
    style = (HERE / "board.css").read_text(encoding="utf-8")
    panel: dict[str, Any] = {"css_template": style, "apply_default_css": False}
    with gr.Row():
        noise = gr.Number(DEFAULT_SEED, visible="hidden", precision=0)
        new_noise = gr.Button("New noise", variant="primary", scale=0, min_width=130)
        one_pass = gr.Button("Diffusion in one step", scale=0, min_width=205)
        with gr.Column(min_width=300):
            notice = gr.HTML(js_on_load=None, elem_id="compare-notice", **panel)
    script = (HERE / "board.js").read_text(encoding="utf-8")
    waiting = message("Timing the models…")
    shown = gr.HTML(waiting, js_on_load=script, elem_id="compare-board", **panel)
    suggested, visits = gr.State([]), gr.State(0)
    comparisons = Comparisons(shared)

    def follow(view: str, photo_id: str, chosen: list[str], before: list[str], count: int) -> Any:
        """The models and their defaults follow the photo, until the visitor chooses others."""
        subject = comparisons.subject_for(view, photo_id)
        rivals = _rivals(shared, subject) if subject else {}
        listed = {name for subject in subjects() for name in shared.models_of(subject)}
        added = [name for name in shared.model_names() if name not in listed]
        names = [*(name for name, _ in rivals.values()), *added][:LOADED_MODELS] or before
        updates: dict[Any, Any] = {
            visits: count + 1,
            models: gr.update(choices=shared.model_names()),
        }
        if chosen == before != names:
            updates[suggested] = updates[models]["value"] = names
            of_kind = {kind: settings for kind, (_, settings) in rivals.items()}
            updates[steps] = min(of_kind.get("diffusion", usual).steps, MOST_STEPS)
            updates[search] = of_kind.get("autoregressive", usual).search
            updates[truncation] = of_kind.get("captionant", usual).truncation
        return updates

    following: dict[str, Any] = {
        **with_fresh_view([shared.view, photo, models, suggested, visits]),
        "outputs": [models, suggested, visits, steps, search, truncation],
        "trigger_mode": "always_last",
        "show_progress_on": shown,
        **UNCHECKED,
    }
    gr.on([shared.tabs["compare"].select, photo.change], follow, **following)
    uploaded(lambda: EXPLORED, None, photo, **PRIVATE).then(follow, **following)
    settings: list[Any] = [models, steps, search, truncation, noise, draws]
    gr.on(
        [visits.change, *(control.change for control in settings)],
        comparisons.update,
        outputs=[shown, notice],
        **with_fresh_view([shared.view, photo, *settings]),
        trigger_mode="always_last",
        show_progress_on=shown,
        **UNCHECKED,
    )
    drawn_by = [shared.view, photo, models, truncation, noise]
    new_noise.click(comparisons.next_noise, outputs=noise, **with_fresh_view(drawn_by), **UNCHECKED)
    one_pass.click(None, None, [steps, draws], js="() => [1, 1]")
    _build_race(models, visits)


def _build_race(models: gr.Dropdown, visits: gr.State) -> None:
    gr.Markdown("### Quality against latency")
    metric = gr.Radio([], label="Quality")
    plot = gr.Plot(show_label=False, elem_id="compare-plot")
    about = gr.HTML(elem_id="compare-race")
    picked = gr.State("")  # Only a quality that the visitor picked is carried to another race.
    metric.input(lambda key: key, metric, picked, **UNCHECKED)

    def draw(names: list[str] | None, key: str) -> tuple[Any, ...]:
        hidden = gr.update(visible=False)
        try:
            race = shipped_race(names or [])
        except UserError as fault:
            return hidden, hidden, message(str(fault))
        if race is None:
            return hidden, hidden, message(NO_RACE)
        keys = qualities(race)
        key = key if key in keys else opening_quality(race)
        choices = [(METRICS[one].label, one) for one in keys]
        return (
            gr.update(choices=choices, value=key, info=meaning(key), visible=True),
            gr.update(value=race_figure(race, key), visible=True),
            f"<small>{race_note(race)}</small>",
        )

    # A plot drawn while its tab is hidden gets the wrong width, so each visit draws it.
    events = [visits.change, models.change, picked.change]
    gr.on(
        events,
        draw,
        [models, picked],
        [metric, plot, about],
        trigger_mode="always_last",
        **UNCHECKED,
    )


def _rivals(shared: Shared, subject: Subject) -> dict[str, tuple[str, Settings]]:
    """The subject's first model of each kind, with its defaults. No weights are loaded."""
    found: dict[str, tuple[str, Settings]] = {}
    for name in shared.models_of(subject):
        stored = read_config(shared.model_folder(name))
        found.setdefault(stored["kind"], (name, Settings.parse(stored["defaults"])))
    return found
