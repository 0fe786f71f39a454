"""The new run: a recipe, a dataset, the main settings, and the command that they come to."""

import json
from functools import reduce
from html import escape
from pathlib import Path
from typing import Any

import gradio as gr
import torch

from captionlab.data.store import find_checkpoint, read_config
from captionlab.errors import UserError
from captionlab.models.captioner import NETWORKS, SHIPPED
from captionlab.train.recipe import Recipe, load_recipe, recipe_names
from captionlab.train.task import resolve
from captionlab.ui.admin import views
from captionlab.ui.admin.access import Guard
from captionlab.ui.admin.jobs import Job, shell_command
from captionlab.ui.admin.workspace import Workspace
from captionlab.ui.messages import note
from captionlab.vision.tokenizer import TOKENIZERS

FIRST_RECIPE = "smoke"
UPLOAD_HTML = '<label>Upload a zip<input type="file" accept=".zip"></label><output></output>'


class Form:
    """Its components start empty, since anyone can read the page's layout."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        gr.HTML("<h3>New run</h3>")
        self.recipe = gr.Dropdown(recipe_names(), value=FIRST_RECIPE, label="Recipe")
        self.data = gr.Dropdown(label="Dataset", allow_custom_value=True)
        with gr.Row():
            script = Path(__file__).with_name("upload.js").read_text("utf-8")
            self.upload = gr.HTML(
                "", html_template=UPLOAD_HTML, js_on_load=script, elem_id="admin-upload"
            )
            self.check_button = gr.Button("Check the dataset", size="sm", scale=0, min_width=150)
        self.report = gr.Textbox(
            label="Dataset check", visible=False, autoscroll=False, interactive=False
        )
        self.settings: dict[str, Any] = {}
        with gr.Row():
            self._number("train.steps", "Steps")
            self._number("train.batch_size", "Batch size")
        with gr.Row():
            self._number("train.learning_rate", "Learning rate", step=1e-4)
            self._number("data.limit", "Photos (0 is all)")
        self.settings["data.birds"] = gr.Checkbox(label="The photos show birds: use the locator")
        self.name = gr.Textbox(label="Run name", placeholder="after the recipe", max_lines=1)
        with gr.Accordion("More settings", open=False):
            self.settings["init"] = gr.Dropdown(label="Start from", allow_custom_value=True)
            self.settings["data.tokenizer"] = gr.Dropdown(
                label="Tokenizer", allow_custom_value=True
            )
            gpus = torch.cuda.device_count()
            self.processes = gr.Slider(1, max(gpus, 2), 1, step=1, label="GPUs", visible=gpus > 1)
            self.extra = gr.Textbox(
                label="Any other settings", placeholder="train.warmup=50 (one a line)", lines=2
            )
        self.command = gr.HTML(elem_id="admin-command")
        self.start_button = gr.Button("Start training", variant="primary")
        self.inputs: list[Any] = [self.recipe, self.data, self.name, self.extra, self.processes]
        self.inputs += self.settings.values()
        self.outputs = [self.recipe, self.data, *self.settings.values()]

    def wire(self, guard: Guard) -> None:
        guard.on([self.recipe.input], self.defaults, [self.recipe], self.outputs)
        changes = [component.change for component in self.inputs]
        latest = {"trigger_mode": "always_last", "refused": gr.skip}
        guard.on(changes, self.preview, self.inputs, [self.command], **latest)
        for trigger, action, source in [
            (self.check_button.click, self.check, self.data),
            (self.upload.submit, self.uploaded, self.upload),
        ]:
            outputs = [self.data, self.report]
            guard.on([trigger], action, [self.recipe, source], outputs, show_progress="full")

    def opened(self, recipe: str) -> dict[Any, Any]:
        """The form for someone who has just signed in."""
        datasets = self.workspace.datasets()
        return self.defaults(recipe) | self._offer(datasets[0] if datasets else None)

    def defaults(self, name: str) -> dict[Any, Any]:
        recipe = _shipped(name)
        values = {field: gr.update(value=_value(recipe, k)) for k, field in self.settings.items()}
        kinds = {str(job.folder): (job.name, _kind(job)) for job in self.workspace.jobs()}
        for key, wanted, choices in [
            ("init", NETWORKS, [("new weights", ""), *SHIPPED]),
            ("data.tokenizer", TOKENIZERS, [("the shipped one", "tokenizer"), "vqgan"]),
        ]:
            runs = [(f"run {run}", path) for path, (run, kind) in kinds.items() if kind in wanted]
            values[self.settings[key]]["choices"] = [*choices, *runs]
        return values | {self.recipe: gr.update(info=recipe.description or None)}

    def uploaded(self, recipe: str, folder: object) -> dict[Any, Any]:
        return self._offer(folder) | self.check(recipe, folder)

    def _offer(self, folder: object) -> dict[Any, Any]:
        choices = [(_label(path, self.workspace), str(path)) for path in self.workspace.datasets()]
        info = "Pick a folder, or type the path of one inside it."
        if not self.workspace.roots:
            info = "Upload a zip, or start the app with `--allow DIR` to pick a folder."
        return {self.data: gr.update(choices=choices, value=folder and str(folder), info=info)}

    def check(self, recipe: str, data: object) -> dict[Any, Any]:
        length = resolve(_shipped(recipe)).model.get("length", 0)
        return {self.report: gr.update(value=self.workspace.check(data, length), visible=True)}

    def preview(self, *values: Any) -> str:
        try:
            recipe, data, name, overrides, processes = self._read(*values)
            command = shell_command(self.workspace.plan(recipe, data, name, overrides), processes)
        except UserError as error:
            return views.fault(str(error))
        return note("The same run from a shell:") + f"<code>{escape(command)}</code>"

    def launch(
        self, recipe: str, data: object, name: str, *rest: Any
    ) -> tuple[Job, dict[Any, Any]]:
        """Start the run, and make the form ready for the next."""
        job = self.workspace.start(*self._read(recipe, data, name, *rest))
        return job, {self.name: "", self.command: self.preview(recipe, data, "", *rest)}

    def _read(
        self, name: str, data: object, run: str | None, extra: str | None, gpus: int, *values: Any
    ) -> tuple[str, object, str, list[str], int]:
        """Only what differs from the recipe becomes an override."""
        recipe = _shipped(name)
        overrides = [
            f"{key}={json.dumps(value, ensure_ascii=False)}"
            for key, value in zip(self.settings, values, strict=True)
            if value is not None and value != _value(recipe, key)
        ]
        overrides += filter(None, map(str.strip, (extra or "").splitlines()))
        resolve(load_recipe(name, overrides))  # A fault shows now, not after the trainer's start.
        return name, data, run or "", overrides, min(int(gpus), torch.cuda.device_count()) or 1

    def _number(self, key: str, label: str, step: float = 1) -> None:
        self.settings[key] = gr.Number(label=label, step=step, min_width=100, interactive=True)


def _shipped(name: object) -> Recipe:
    if name not in recipe_names():
        raise UserError(f"There is no recipe named {name!r:.80}.")
    return load_recipe(str(name))


def _value(recipe: Recipe, key: str) -> Any:
    return reduce(getattr, key.split("."), recipe)


def _kind(job: Job) -> str:
    try:
        return str(read_config(find_checkpoint(job.folder)).get("kind"))
    except UserError:
        return ""


def _label(path: Path, workspace: Workspace) -> str:
    return f"{path.name} (uploaded)" if path.parent == workspace.uploads else str(path)
