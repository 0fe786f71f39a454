"""The form that starts a visitor's own sweep, and the line that says how it stands."""

import json
from typing import Any

import gradio as gr

from captionlab.evaluation.judges import AUTO, JUDGES
from captionlab.evaluation.metrics.names import JUDGE_LABELS
from captionlab.evaluation.sweeps import published
from captionlab.models.guidance import RULES
from captionlab.models.masks import MASKS
from captionlab.models.settings import GUIDANCE_MODES
from captionlab.ui.messages import note
from captionlab.ui.shared import Shared
from captionlab.ui.tradeoff.panels import heading, panel
from captionlab.ui.tradeoff.runner import GAMMAS, LABELS, NO_DATASET, RATES, SPLITS, Runner

MOST_LISTED = 20
MODEL_FIELD = 7  # its place in the form
ABOUT = (
    "It draws one caption a photo, and waits whenever someone is using the app. Its curves grow in "
    "the plot above. Several numbers of steps give quality against passes. For more photos, "
    "several seeds, METEOR or the neighbours' baseline, use the command captionlab sweep."
)

# What the browser keeps: `sweeps`, each with its id, number, label and form; and the `latest` id.
Memory = dict[str, Any]


def sweep_form(shared: Shared) -> tuple[list[Any], gr.Button]:
    """The inputs of `Runner.start_sweep`, in its order, and the button."""
    about = ABOUT if shared.dataset else NO_DATASET
    panel(heading("Run a sweep of your own", about), elem_id="own-sweep")
    judges = [(JUDGE_LABELS[name][0].upper() + JUDGE_LABELS[name][1:], name) for name in JUDGES]
    splits = [(label, key) for key, label in SPLITS.items()]
    masks = [(name + " (the thesis's)" * (name == published.MASK), name) for name in MASKS]
    with gr.Column(visible=shared.dataset is not None, elem_id="sweep-form"):
        with gr.Group():
            with gr.Row():
                model = gr.Dropdown(shared.model_names(), value=shared.default_model, label="Model")
                split = gr.Dropdown(splits, value="val", label="Split")
                judge = gr.Dropdown([("CLIP, if it loads", AUTO), *judges], label="Judge")
                mask = gr.Dropdown(masks, value=published.MASK, label="Mask")
            modes = gr.CheckboxGroup(list(RULES), value=[*GUIDANCE_MODES], label=LABELS["guidance"])
            with gr.Row():
                gammas = gr.Textbox(GAMMAS, label=LABELS["gamma"], max_lines=1, min_width=140)
                rates = gr.Textbox(RATES, label=LABELS["mask_rate"], max_lines=1, min_width=110)
                photos = gr.Number(50, label="Photos", min_width=90)
                steps = gr.Textbox("25", label="Steps", max_lines=1, min_width=90)
        start = gr.Button("Start the sweep", variant="primary")
    return [photos, gammas, rates, modes, steps, split, judge, model, mask], start


def titles(memory: Memory) -> dict[str, str]:
    """Those of the visitor's sweeps, by id."""
    return {sweep["id"]: sweep["label"] for sweep in memory.get("sweeps", [])}


def latest_form(memory: Memory) -> list[Any] | None:
    forms = (s["form"] for s in memory.get("sweeps", []) if s["id"] == memory.get("latest"))
    return next(forms, None)


def begin(runner: Runner, memory: Memory, *form: Any) -> tuple[Memory, str]:
    """The new memory, and choices that show the sweep. The same values again resume it."""
    sweeps = memory.get("sweeps", [])
    same = (sweep["id"] for sweep in sweeps if sweep["form"] == list(form))
    resumes = next(filter(runner.get, same), "")
    arguments: list[Any] = [*form, resumes]
    sweep_id = runner.start_sweep(*arguments)
    if sweep_id not in titles(memory):
        number = max((sweep["number"] for sweep in sweeps), default=0) + 1
        label = f"Yours {number}: {form[MODEL_FIELD]}, {form[0]:g} photos"
        made = {"id": sweep_id, "number": number, "label": label, "form": list(form)}
        sweeps = [*sweeps[1 - MOST_LISTED :], made]
    return {"sweeps": sweeps, "latest": sweep_id}, json.dumps({"sweep": sweep_id})


def status_line(runner: Runner, sweep_id: str) -> str:
    if not (own := runner.get(sweep_id)):
        return ""
    status = runner.sweep_status(sweep_id)
    if status["state"] == "running":
        stage = f"Your sweep is running. {status['stage']}: {own.job.done:.0%}"
        return f'{note(stage)}<progress value="{status["done"]:.3f}"></progress>'
    if status["state"] == "failed":
        return note(f"Your sweep failed. {status['stage']}")
    points = f"{status['points']} point{'s' * (status['points'] != 1)}"
    again = " Start it again with the same values to go on." * (status["state"] == "cancelled")
    return note(f"Your sweep is {status['state']}, with {points}.{again} {own.remark}".strip())
