"""The Admin tab: sign in, start a run, and watch it."""

from pathlib import Path
from typing import Any

import gradio as gr

from captionlab.ui.admin import transfer
from captionlab.ui.admin.access import Access, Guard
from captionlab.ui.admin.form import RECALL_FORM_JS, Form
from captionlab.ui.admin.monitor import Monitor
from captionlab.ui.admin.workspace import Workspace
from captionlab.ui.messages import note, shown_errors
from captionlab.ui.shared import Shared

POLL_SECONDS = 2
# The ticket outlives a reload, and ends with the browser's tab.
KEEP_JS = "(ticket) => { sessionStorage['captionlab-admin'] = ticket; }"
RECALL_JS = "() => sessionStorage['captionlab-admin'] ?? ''"
REVEAL_JS = """() => {
    const refusal = document.querySelector('#admin-refusal .fault');
    (refusal ?? document.querySelector('#admin-status')).scrollIntoView({block: 'center'});
}"""
# Explore's memory goes too, since it may name a photo of one of the runs.
FORGET_JS = "() => { sessionStorage.clear(); location.reload(); }"


def build(shared: Shared) -> None:
    workspace, access = Workspace(shared.runs, shared.roots, shared.gate), Access()
    shared.routes.extend(transfer.routes(workspace, access))
    if access.token:
        print(f"* Admin token: {access.token}", flush=True)
    style = Path(__file__).with_name("admin.css").read_text("utf-8")
    gr.HTML(f"<style>{style}</style>", elem_classes="bridge")
    ticket, timer = gr.Textbox(visible=False), gr.Timer(POLL_SECONDS, active=False)

    with gr.Column(elem_id="admin-door") as door:
        hint = "The app printed it when it started." if access.token else None
        gr.HTML(note("The app's owner can train a captioner here."))
        label = "Admin token" if access.token else "Admin password"
        secret = gr.Textbox(label=label, info=hint, type="password")
        enter = gr.Button("Sign in", variant="primary")
    with gr.Row(elem_id="admin", visible=False) as room:
        with gr.Column(scale=1, min_width=300):
            form = Form(workspace)
            leave = gr.Button("Sign out", size="sm")
        with gr.Column(scale=2, min_width=300):
            monitor = Monitor(workspace, shared, access, form.start_button)

    def sign_in(given: object, request: gr.Request) -> tuple[str, str]:
        with shown_errors():
            return access.sign_in(given, request.client.host if request.client else ""), ""

    def showing(inside: bool) -> dict[Any, Any]:
        shown = {door: gr.update(visible=not inside), room: gr.update(visible=inside)}
        return shown | {timer: gr.update(active=inside)}

    def welcome(kept: str | None) -> dict[Any, Any]:
        return showing(True) | form.opened(kept) | monitor.refresh(None, [], "score", "", "")

    def start(*values: Any) -> dict[Any, Any]:
        job, updates = form.launch(*values)
        return updates | monitor.show(job.name) if job else updates

    guard, frame = Guard(access, ticket), [door, room, timer]
    locked: dict[str, Any] = {"refused": lambda: showing(False)}
    gr.on(
        [enter.click, secret.submit],
        sign_in,
        [secret],
        [ticket, secret],
        api_name="admin_sign_in",
        api_visibility="undocumented",
    ).success(None, [ticket], js=KEEP_JS, api_visibility="private")
    leave.click(
        access.sign_out, [ticket], api_name="admin_sign_out", api_visibility="undocumented"
    ).then(None, js=FORGET_JS, api_visibility="private")
    shared.tabs["admin"].select(None, None, [ticket], js=RECALL_JS, api_visibility="private")
    everything = [*frame, *form.outputs, *form.previews, *monitor.outputs]
    guard.on([ticket.change], welcome, [form.seen], everything, js=RECALL_FORM_JS, **locked)
    looks = [timer.tick, monitor.runs.input, monitor.others.input, monitor.metric.input]
    guard.on(
        [*looks, monitor.shown.change],
        monitor.refresh,
        monitor.inputs,
        [*frame, *monitor.outputs],
        trigger_mode="always_last",
        **locked,
    )
    after = [*form.outputs, form.refusal, form.command, *monitor.outputs]
    waiting: dict[str, Any] = {"show_progress": "full", "show_progress_on": form.command}
    started = guard.on([form.start_button.click], start, form.inputs, after, **waiting)
    started.then(None, js=REVEAL_JS, api_visibility="private")
    form.wire(guard, timer)
    monitor.wire(guard)
