"""The runs: their list, and the chosen one's progress, plots, captions and log."""

import json
import zlib
from contextlib import suppress
from pathlib import Path
from typing import Any

import gradio as gr

from captionlab.data.store import CONFIG
from captionlab.errors import UserError
from captionlab.models.captioner import NETWORKS
from captionlab.ui.admin import views
from captionlab.ui.admin.access import Guard
from captionlab.ui.admin.jobs import Job, Status
from captionlab.ui.admin.workspace import Workspace
from captionlab.ui.messages import note
from captionlab.ui.shared import Shared

REDRAWS = 200  # at most, in a run: each one reads all its metrics


class Monitor:
    """Everything shown is read from the run folders, so a reload or a restart loses nothing."""

    def __init__(self, workspace: Workspace, shared: Shared, start_button: gr.Button) -> None:
        self.workspace, self.shared, self.start_button = workspace, shared, start_button
        gr.HTML("<h3>Runs</h3>")
        self.runs = gr.Radio(label="Runs", show_label=False, elem_id="admin-runs", visible=False)
        self.status = gr.HTML(elem_id="admin-status")
        with gr.Column(visible=False) as self.details:
            with gr.Row():
                labels = ("Stop", "Resume", "Open in Explore", "Download the model")
                buttons = [gr.Button(label, size="md", min_width=150) for label in labels]
                self.stop_button, self.resume_button, self.open_button, self.download = buttons
            with gr.Row():
                self.loss, self.validation = (
                    gr.Plot(show_label=False, min_width=280) for _ in "xy"
                )
            with gr.Row():
                self.others = gr.Dropdown(label="Compare with", multiselect=True, scale=2)
                self.metric = gr.Dropdown(["score"], value="score", label="Validation metric")
            self.samples = gr.HTML(elem_id="admin-samples")
            self.log = gr.HTML(elem_id="admin-log")
        self.seen = gr.Textbox(visible=False)  # a checksum of each thing that this page shows
        self.inputs = [self.runs, self.others, self.metric, self.seen]
        self.outputs = [*self.inputs, self.status, self.details, self.loss, self.validation]
        self.outputs += [self.samples, self.log, start_button, *buttons]

    def wire(self, guard: Guard) -> None:
        guard.on([self.stop_button.click], self.stop, [self.runs], [])
        guard.on([self.resume_button.click], self.resume, self.inputs, self.outputs)
        guard.on([self.open_button.click], self.open, [self.runs], self.shared.explorer)
        script = Path(__file__).with_name("download.js").read_text("utf-8")
        self.download.click(None, [self.runs], js=script, api_visibility="private")

    def refresh(self, name: object, others: Any, metric: Any, seen: Any) -> dict[Any, Any]:
        """Updates for what has changed since `seen`; the rest keeps its scroll and its zoom."""
        jobs = {job.name: job for job in self.workspace.jobs()}
        states = {key: job.status() for key, job in jobs.items()}
        busy = [key for key, status in states.items() if status.active]
        updates: dict[Any, Any] = {self.start_button: gr.update(interactive=not busy)}
        if jobs:
            chosen = str(name) if name in jobs else [*busy, *jobs][0]
            labels = [(_label(key, status), key) for key, status in states.items()]
            updates[self.runs] = gr.update(choices=labels, visible=True)
            if chosen != name:
                updates[self.runs]["value"] = chosen
            updates[self.others] = gr.update(choices=sorted(jobs))
            updates |= self._summary(jobs[chosen], states[chosen], bool(busy))
        else:
            updates[self.runs] = gr.update(visible=False)
            updates[self.status] = note("None yet. The smoke recipe takes about two minutes.")
        updates[self.details] = gr.update(visible=bool(jobs))

        before = json.loads(seen or "{}")
        now = {str(part._id): _checksum(update) for part, update in updates.items()}
        updates = {p: u for p, u in updates.items() if before.get(str(p._id)) != now[str(p._id)]}
        if jobs:
            drawn = list(dict.fromkeys([chosen, *(key for key in others or () if key in jobs)]))
            now["plots"] = _checksum([metric, [(key, _stage(states[key])) for key in drawn]])
            if now["plots"] != before.get("plots"):
                updates |= self._plots([jobs[key] for key in drawn], str(metric))
        return updates | {self.seen: json.dumps(now)}

    def stop(self, name: object) -> None:
        self.workspace.job(name).stop()

    def resume(self, name: object, *view: Any) -> dict[Any, Any]:
        return self.refresh(self.workspace.resume(name).name, *view)

    def open(self, name: object) -> list[Any]:
        folder = self.workspace.job(name).folder
        with self.shared.gate.request():
            return self.shared.to_explorer(model=self.shared.add_model(folder))

    def _summary(self, job: Job, status: Status, busy: bool) -> dict[Any, Any]:
        info, captioner = {}, False
        with suppress(UserError):  # The trainer has not got so far.
            captioner = job.run.recipe().kind in NETWORKS
            info = job.run.info()
        saved = any((job.folder / which / CONFIG).is_file() for which in ("best", "last"))
        enabled = {
            self.stop_button: status.active,
            self.resume_button: not busy and status.state != "finished",
            self.open_button: saved and captioner,
            self.download: saved,
        }
        return {button: gr.update(interactive=on) for button, on in enabled.items()} | {
            self.status: views.status_html(job.name, status, info),
            self.log: views.log_html(job.log() or "This run was started in a shell."),
        }

    def _plots(self, jobs: list[Job], metric: str) -> dict[Any, Any]:
        runs: dict[str, views.Records] = {job.name: [] for job in jobs}
        for job in jobs:
            with suppress(ValueError):  # The status line tells of a damaged run.
                runs[job.name] = job.run.metrics()
        dataset = None
        with suppress(UserError):
            dataset = self.workspace.dataset(jobs[0].run.info().get("data"))
        names = (key for records in runs.values() for r in records for key in r.get("val", {}))
        return {
            self.loss: views.loss_figure(runs),
            self.validation: views.validation_figure(runs, metric),
            self.metric: gr.update(choices=list(dict.fromkeys(["score", *names, metric]))),
            self.samples: views.samples_html(runs[jobs[0].name], dataset),
        }


def _label(name: str, status: Status) -> str:
    share = f" at {100 * status.step // status.steps}%" if 0 < status.step < status.steps else ""
    return f"{name} · {status.state}{share}"


def _stage(status: Status) -> object:
    return (status.step * REDRAWS // max(status.steps, 1), status.state)


def _checksum(value: object) -> int:
    return zlib.crc32(ascii(value).encode())
