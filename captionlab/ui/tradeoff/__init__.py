"""The Trade-off tab: its three sections, and how a visitor's own sweep reaches the first."""

from functools import partial
from typing import Any

import gradio as gr

from captionlab.ui.messages import on, shown_errors
from captionlab.ui.shared import Shared
from captionlab.ui.tradeoff import own_sweeps
from captionlab.ui.tradeoff.one_photo import OnePhoto
from captionlab.ui.tradeoff.own_sweeps import Memory
from captionlab.ui.tradeoff.panels import panel
from captionlab.ui.tradeoff.runner import Runner
from captionlab.ui.tradeoff.viewer import Viewer

SCROLL_JS = "() => { scrollTo(0, 0); }"


def build(shared: Shared) -> None:
    runner = Runner(shared)
    # The visitor's list of sweeps lives in the browser, so that a reload finds it.
    memory = gr.BrowserState({}, storage_key="captionlab-own-sweeps", secret="captionlab")
    starts, rows_drawn, was_opened = gr.State(0), gr.State(0), gr.State(False)
    timer = gr.Timer(1, active=False)

    with gr.Column(elem_id="tradeoff"):
        with gr.Row(visible=False, equal_height=True) as status_row:
            status = panel(elem_id="sweep-status")
            cancel = gr.Button("Cancel the sweep", size="md", variant="stop", scale=0)
        viewer = Viewer(shared, runner)
    choices, opened = viewer.choices, shared.tabs["tradeoff"].select
    # One event serves all triggers, so that an older answer never lands on a newer one.
    redraw = partial(gr.on, [opened, choices.input, starts.change, rows_drawn.change])
    on(redraw, viewer.draw, [choices, memory], viewer.drawn, trigger_mode="always_last")
    # The last point's captions fade while the next one's are written.
    fading = {"trigger_mode": "always_last", "show_progress": "minimal", "concurrency_limit": 4}
    on(redraw, viewer.caption, [choices], [viewer.captions], **fading)

    # Gradio starts an event's handlers in this order, and the next one waits for the explorer.
    OnePhoto(shared, choices)
    form, start = own_sweeps.sweep_form(shared)

    def watch(kept: Memory) -> tuple[Any, ...]:
        """How the visitor's latest sweep stands, whichever sweep is on show."""
        own = runner.get(kept.get("latest"))
        running = bool(own and own.job.running)
        sweep = runner.sweep(kept.get("latest", ""))
        return (
            gr.Row(visible=own is not None),
            own_sweeps.status_line(runner, kept.get("latest", "")),
            gr.Button(visible=running),
            gr.Timer(active=running),
            len(sweep.points) + len(sweep.baselines) if sweep else 0,
        )

    def restore(kept: Memory, before: bool) -> list[Any]:
        """The latest sweep's form after a reload, and any model that Admin has added."""
        earlier = None if before else own_sweeps.latest_form(kept)
        values = [{"value": value} for value in earlier] if earlier else [{} for _ in form]
        values[own_sweeps.MODEL_FIELD]["choices"] = shared.model_names()
        return [True, *(gr.update(**value) for value in values)]

    started = on(
        start.click,
        partial(own_sweeps.begin, runner),
        [memory, *form],
        [memory, choices],
        preprocess=False,  # Gradio's own refusals do not use the form's words.
    )
    started.success(None, js=SCROLL_JS)
    on(started.success, lambda count: count + 1, [starts], [starts])
    watched = partial(gr.on, [opened, starts.change, timer.tick])
    on(watched, watch, [memory], [status_row, status, cancel, timer, rows_drawn])
    on(opened, restore, [memory, was_opened], [was_opened, *form])
    on(cancel.click, lambda kept: runner.cancel_sweep(kept.get("latest")), [memory], [])
    for method in (runner.start_sweep, runner.sweep_status, runner.cancel_sweep):
        gr.api(shown_errors()(method), api_name=method.__name__)
