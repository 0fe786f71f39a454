"""The runs: their list, and the chosen one's progress, plots, captions and log."""

import re
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

import gradio as gr

from captionlab.data.columns import Hints
from captionlab.data.dataset import Dataset
from captionlab.data.layouts import load_dataset
from captionlab.data.store import find_checkpoint, read_config
from captionlab.errors import UserError
from captionlab.models.captioner import NETWORKS
from captionlab.train.run import score_scale
from captionlab.ui.admin import transfer, views
from captionlab.ui.admin.access import Access, Guard
from captionlab.ui.admin.changes import Changes
from captionlab.ui.admin.jobs import Status, TrainingJob
from captionlab.ui.admin.workspace import Workspace
from captionlab.ui.messages import note
from captionlab.ui.shared import Shared

REDRAWS = 200  # at most, in a run: each one reads all its metrics
LOSS_SETTING = re.compile("loss|lambda_|objective|cross_entropy|parts")
CONFIRM_JS = """(ticket, run, ...rest) =>
    [ticket, confirm(`Remove ${run} and its checkpoints for good?`) ? run : null, ...rest]"""
SCORE_HELP = "It is measured on validation photos, and higher is better."
NO_RUNS = "None yet. Press Start training, and watch a model learn to write captions."
OTHERS_HELP = "Runs with the same validation photos and the same score."
SLIDER = "document.querySelector('#admin-samples [data-shown]')?.dataset.shown ?? ''"


class Monitor:
    """Everything shown is read from the run folders, so a reload or a restart loses nothing."""

    def __init__(
        self, workspace: Workspace, shared: Shared, access: Access, start_button: gr.Button
    ) -> None:
        self.workspace, self.shared, self.access = workspace, shared, access
        self.start_button = start_button
        gr.HTML("<h3>Runs</h3>")
        self.runs = gr.Radio(label="Runs", show_label=False, elem_id="admin-runs", visible=False)
        self.status = gr.HTML(elem_id="admin-status")
        with gr.Row(visible=False) as self.actions:
            labels = ("Stop", "Resume", "Open in Explore", "Download the model", "Remove")
            buttons = [gr.Button(label, size="md", min_width=150) for label in labels]
        self.stop_button, self.resume_button, self.open_button = buttons[:3]
        self.download, self.remove_button = buttons[3:]
        with gr.Column(visible=False) as self.details:
            script = Path(__file__).with_name("scrubber.js").read_text("utf-8")
            self.samples = gr.HTML("", html_template="", js_on_load=script, elem_id="admin-samples")
            self.damage = gr.HTML()
            with gr.Row():
                self.loss, self.validation = (
                    gr.Plot(show_label=False, min_width=280) for _ in "xy"
                )
            self.score_help = gr.HTML(elem_id="admin-score")
            with gr.Row():
                self.others = gr.Dropdown(
                    label="Compare with", info=OTHERS_HELP, multiselect=True, scale=2
                )
                self.metric = gr.Dropdown(["score"], value="score", label="Validation metric")
            self.log = gr.HTML(elem_id="admin-log")
        self.importer = transfer.zip_picker("Import a model's zip", "model", "admin-import")
        self.seen = gr.Textbox(visible=False)  # a checksum of each thing that this page shows
        self.shown = gr.Textbox(visible=False)  # where the slider is: see `TrainingJob.checkpoint`
        self.inputs = [self.runs, self.others, self.metric, self.seen, self.shown]
        self.outputs = [*self.inputs[:-1], self.status, self.actions, self.details, self.loss]
        self.outputs += [self.validation, self.score_help, self.samples, self.log, start_button]
        self.outputs += [self.damage, *buttons]

    def wire(self, guard: Guard) -> None:
        guard.on([self.stop_button.click], self.stop, [self.runs], [])
        guard.on([self.resume_button.click], self.resume, self.inputs, self.outputs)
        self.samples.input(None, None, [self.shown], js=f"() => {SLIDER}", api_visibility="private")
        guard.on(
            [self.open_button.click],
            self.open,
            [self.runs, self.shown, guard.ticket],
            self.shared.explorer,
            js=f"(ticket, run) => [ticket, run, {SLIDER}, ticket]",
        )
        guard.on([self.remove_button.click], self.remove, self.inputs, self.outputs, js=CONFIRM_JS)
        guard.on([self.importer.submit], self.show, [self.importer], self.outputs)
        script = Path(__file__).with_name("download.js").read_text("utf-8")
        self.download.click(None, [self.runs], js=script, api_visibility="private")

    def refresh(
        self, name: object, others: Any, metric: Any, seen: Any, shown: Any
    ) -> dict[Any, Any]:
        """Updates for what has changed since `seen`; the rest keeps its scroll and its zoom."""
        jobs = {job.name: job for job in self.workspace.jobs()}
        states = {key: job.status() for key, job in jobs.items()}
        infos = {key: job.info() for key, job in jobs.items()}
        busy = [key for key, status in states.items() if status.active]
        chosen = str(name) if name in jobs else [*busy, *jobs, ""][0]
        trained = [key for key in sorted(jobs) if states[key].state != "imported"]
        scale = score_scale(infos.get(chosen, {}))
        rivals = [key for key in trained if key != chosen and score_scale(infos[key]) == scale]
        compared = [key for key in others or () if key in rivals]
        labels = [(_label(key, states[key], infos[key]), key) for key in jobs]
        updates: dict[Any, Any] = {
            self.start_button: gr.update(interactive=not busy),
            self.runs: gr.update(choices=labels, visible=bool(jobs)),
            self.others: gr.update(choices=rivals),
            self.status: note(NO_RUNS),
            self.actions: gr.update(visible=bool(jobs)),
            self.details: gr.update(visible=chosen in trained),
        }
        if jobs:
            updates |= self._summary(jobs[chosen], states[chosen], bool(busy))
            updates |= self._hand_over(jobs[chosen], shown)
        if chosen and chosen != name:
            updates[self.runs]["value"] = chosen
        if compared != list(others or ()):
            updates[self.others]["value"] = compared

        changes = Changes(seen)
        updates = changes.of(updates)
        plotted = [chosen, *compared] if chosen in trained else []
        stages = [(key, _stage(jobs[key], states[key])) for key in plotted]
        if changes.differs("plots", [metric, stages]) and plotted:
            plots = self._plots([jobs[key] for key in plotted], str(metric), states[chosen].active)
            updates |= changes.of(plots)
        return updates | {self.seen: changes.seen()}

    def show(self, name: object) -> dict[Any, Any]:
        """Everything, with this run chosen."""
        updates = self.refresh(name, [], "score", "", "")
        updates[self.runs]["value"] = self.workspace.job(name).name
        return updates

    def stop(self, name: object) -> None:
        self.workspace.job(name).stop()

    def resume(self, name: object, *view: Any) -> dict[Any, Any]:
        return self.refresh(self.workspace.resume(name).name, *view)

    def remove(self, name: object, *view: Any) -> Any:
        """No name comes from a person who did not confirm."""
        if name is None:
            return gr.skip()
        job = self.workspace.job(name)
        if not job.status().active:
            self.shared.drop_models(job.folder)
        self.workspace.remove_run(name)
        return self.refresh(None, *view)

    def open(self, name: object, shown: object, ticket: object) -> list[Any]:
        """Any visitor may then pick the model. The photo is served only while `ticket` is good."""
        job = self.workspace.job(name)
        folder, step = job.checkpoint(shown)
        with self.shared.gate.request():
            model = self.shared.add_model(folder if step else job.folder)
        photo = self._lend_photo(job, ticket)
        if not photo:
            subject, made_up = self.shared.model(model).subject.name, self.shared.photos.made_up
            photo = next((one.id for one in made_up.values() if one.subject == subject), None)
        return self.shared.to_explorer(model, photo=photo, keep_model=True)

    def _lend_photo(self, job: TrainingJob, ticket: object) -> str | None:
        """Keep the run's first sample photo as this admin's upload, and return its secret id."""
        dataset = self._sample_photos(job)
        for sample in dataset.val if dataset else ():
            with suppress(UserError):
                photo = self.shared.photos.add(sample.load(), sample.path.name)
                photo.credit = f"A validation photo of the run {job.name}"
                photo.cropped = bool(dataset and dataset.cropped) or sample.box is not None
                photo.is_allowed = lambda: self.access.admits(ticket)
                return photo.id
        return None

    def _sample_photos(self, job: TrainingJob) -> Dataset | None:
        """The run's dataset, cut to the photos that it shows captions of, unless that is gone."""
        with suppress(UserError, OSError):
            folder = self.workspace.dataset(job.info().get("data"))
            shown = [record["samples"] for record in job.run.validations() if record.get("samples")]
            if shown:
                changed = folder.stat().st_mtime_ns if folder.exists() else 0
                ids = tuple(sample["id"] for sample in shown[-1])
                return _cut_dataset(folder, changed, job.run.hints(), ids)
        return None

    def _summary(self, job: TrainingJob, status: Status, busy: bool) -> dict[Any, Any]:
        info = job.info()
        enabled = {
            self.stop_button: status.active,
            self.resume_button: not busy and job.is_resumable(status),
            self.remove_button: not status.active,
        }
        return {button: gr.update(interactive=on) for button, on in enabled.items()} | {
            self.status: views.status_html(job.name, status, info),
            self.log: views.log_html(job.log() or "This run was started in a shell."),
        }

    def _hand_over(self, job: TrainingJob, shown: object) -> dict[Any, Any]:
        """The two buttons name the checkpoint under the slider, and are off if it is not kept."""
        try:
            step, kept = job.checkpoint(shown).step, True
        except UserError:
            step, kept = 0, False
        which = f"step {step:,}" if step else "the model"
        opens = kept and job.kind() in NETWORKS
        return {
            self.open_button: gr.update(value=f"Open {which} in Explore", interactive=opens),
            self.download: gr.update(value=f"Download {which}", interactive=kept),
        }

    def _plots(self, jobs: list[TrainingJob], metric: str, active: bool) -> dict[Any, Any]:
        runs: dict[str, views.Records] = {job.name: [] for job in jobs}
        scored, samples, faults = dict(runs), "", ""
        for job in jobs:
            try:
                runs[job.name] = job.run.metrics()
                scored[job.name] = job.run.scores() if job.info() else []
                if job is jobs[0]:
                    samples = views.samples_json(job, active, self._sample_photos(job))
                if _loss_formula(job) != _loss_formula(jobs[0]):
                    del runs[job.name]
                    faults += note(f"The loss of {job.name} has another formula, and is not drawn.")
            except UserError as error:
                faults += views.fault(str(error))
        names = (key for records in scored.values() for r in records for key in r["val"])
        has_score = any("score" in record["val"] for record in scored[jobs[0].name])
        return {
            self.score_help: note(f"{jobs[0].info().get('score', '')} {SCORE_HELP * has_score}"),
            self.damage: faults,
            self.loss: views.loss_figure(runs),
            self.validation: views.validation_figure(scored, metric),
            self.metric: gr.update(choices=list(dict.fromkeys(["score", *names, metric]))),
            self.samples: samples,
        }


@lru_cache(maxsize=32)
def _cut_dataset(folder: Path, changed: int, hints: Hints, ids: tuple[str, ...]) -> Dataset:
    """Only these photos, as its validation split. A new `changed` has the folder read again."""
    dataset = load_dataset(folder, hints)
    samples = dataset.by_id()
    found = [samples[name] for name in ids if name in samples]
    return Dataset(dataset.root, dataset.layout, (), found, (), dataset.cropped)


def _loss_formula(job: TrainingJob) -> object:
    """The kind of model, with the settings that choose or weigh the parts of its loss."""
    if not job.info():
        return None
    recipe = job.run.recipe()
    model = recipe.model
    with suppress(UserError):  # A run that starts from a model inherits most of them.
        model = read_config(find_checkpoint(job.folder)).get("model", model)
    return recipe.kind, {key: value for key, value in model.items() if LOSS_SETTING.search(key)}


def _label(name: str, status: Status, info: dict[str, Any]) -> str:
    dataset = f" · {Path(info['data']).name}" if "data" in info else ""
    share = f" at {100 * status.step // status.steps}%" if 0 < status.step < status.steps else ""
    return f"{name}{dataset} · {views.state_label(status, info)}{share}"


def _stage(job: TrainingJob, status: Status) -> object:
    progress = status.step * REDRAWS // max(status.steps, 1)
    return (progress, status.state, bool(job.info()), job.kept())
