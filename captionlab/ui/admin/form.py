"""The new run: a recipe, a dataset, the main settings, and the command that they come to."""

import json
from collections.abc import Sequence
from contextlib import suppress
from html import escape
from typing import Any

import gradio as gr
import torch

from captionlab.data.columns import Hints, WhichColumn
from captionlab.data.store import shipped_names
from captionlab.errors import UserError
from captionlab.models.captioner import NETWORKS
from captionlab.subject import subjects
from captionlab.train.recipe import AUTO, Recipe, load_recipe, recipe_names
from captionlab.ui.admin import views
from captionlab.ui.admin.access import Guard
from captionlab.ui.admin.changes import Changes
from captionlab.ui.admin.datasets import Datasets
from captionlab.ui.admin.jobs import TrainingJob
from captionlab.ui.admin.process import shell_command
from captionlab.ui.admin.words import LABELS, in_page_words
from captionlab.ui.admin.workspace import RunRequest, Workspace
from captionlab.ui.messages import note
from captionlab.vision.tokenizer import TOKENIZERS

LEADING = ("quickstart", "finetune", "smoke")
KEEP_JS = "(...values) => { sessionStorage['captionlab-admin-form'] = JSON.stringify(values); }"
RECALL_FORM_JS = "(ticket) => [ticket, sessionStorage['captionlab-admin-form'] ?? '']"


class Form:
    """Its components start empty, since anyone can read the page's layout."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        gr.HTML("<h3>New run</h3>")
        rest = sorted(recipe_names(), key=lambda name: "/" in name)  # Ablations come last.
        names = list(dict.fromkeys([*LEADING, *rest]))
        self.recipe = gr.Dropdown(names, value=LEADING[0], label="Recipe")
        self.datasets = Datasets(workspace)
        self.settings: dict[str, Any] = {}
        named = [(subject.title or subject.name, subject.name) for subject in subjects()]
        self._menu("data.subject", choices=[("Tell from the photos", ""), *named])
        with gr.Row():
            self._number("train.steps")
            self._number("train.batch_size")
        with gr.Row():
            self._number("train.learning_rate", step=1e-4)
            self._number("data.limit")
        self.name = gr.Textbox(label="Run name", placeholder="after the recipe", max_lines=1)
        with gr.Accordion("More settings", open=False):
            self._menu("init", allow_custom_value=True)
            self._menu("data.tokenizer", allow_custom_value=True)
            gpus = torch.cuda.device_count()
            self.processes = gr.Slider(1, max(gpus, 2), 1, step=1, label="GPUs", visible=gpus > 1)
            self.encoding = gr.Textbox(
                label=LABELS["--encoding"], placeholder="such as cp1250", max_lines=1
            )
            kinds = [("Tell from the files", ""), ("A caption a line", "line")]
            self.caption_per = gr.Dropdown(
                [*kinds, ("One caption", "file")], value="", label=LABELS["--caption-per"]
            )
            self.extra = gr.Textbox(
                label="Any other settings", placeholder="train.warmup=50 (one a line)", lines=2
            )
        self.start_button = gr.Button("Start training", variant="primary")
        self.command = gr.HTML(elem_id="admin-command")
        self.checked = gr.Textbox(visible=False)  # what the report that is shown is about
        self.filled = gr.Textbox(visible=False)  # the recipe whose values the settings began as
        self.headings = gr.Textbox(visible=False)  # a dataset that needs the column menus, as JSON
        self.seen = gr.Textbox(visible=False)
        self.inputs: list[Any] = [self.recipe, self.datasets.choice, self.name, self.extra]
        self.inputs += [self.processes, self.encoding, self.caption_per, self.filled, self.headings]
        self.inputs += [*self.datasets.columns.values(), *self.settings.values()]
        self.outputs = list(dict.fromkeys([*self.inputs, *self.datasets.outputs]))
        self.previews = [self.command, self.datasets.report, self.datasets.remove_button]
        self.previews.append(self.datasets.column_menus)

    def wire(self, guard: Guard, timer: gr.Timer) -> None:
        datasets, columns = self.datasets, list(self.datasets.columns.values())
        # A dropdown's `input` event also fires when focus leaves it, which would reset the form.
        filled = [self.recipe, self.filled]
        guard.on([self.recipe.change], self.defaults, filled, [*filled, *self.settings.values()])
        changes = [component.change for component in self.inputs]
        gr.on(changes, None, self.inputs, js=KEEP_JS, api_visibility="private")
        guard.on(
            [self.checked.change, *changes],
            self.preview,
            [self.checked, *self.inputs],
            self.previews,
            trigger_mode="always_last",
            refused=gr.skip,
        )
        menus = [self.settings["init"], self.settings["data.tokenizer"], *datasets.outputs]
        guard.on([timer.tick], self.offer, [self.seen], [self.seen, *menus], refused=gr.skip)
        checks = [datasets.check_button.click, *(menu.select for menu in columns)]
        for triggers, action, source in [
            (checks, self.check, datasets.choice),
            ([datasets.upload.submit], self.uploaded, datasets.upload),
        ]:
            inputs = [self.recipe, source, *self.inputs[2:]]
            outputs = [*datasets.outputs, *columns, self.headings, datasets.report, self.checked]
            waiting: dict[str, Any] = {"show_progress": "full", "show_progress_on": datasets.choice}
            guard.on(triggers, action, inputs, outputs, trigger_mode="always_last", **waiting)
        datasets.wire(guard)

    def opened(self, kept: str | None) -> dict[Any, Any]:
        """The form for someone who has just signed in, as they left it before a reload."""
        with suppress(ValueError, TypeError, UserError):
            values = dict(zip(self.inputs, json.loads(kept or ""), strict=True))
            updates = self.defaults(values[self.recipe]) | self.datasets.offer()
            updates |= self._column_choices(values[self.headings])
            updates |= self.preview(None, *values.values())
            return updates | {
                field: updates.get(field, gr.update()) | {"value": value}
                for field, value in values.items()
            }
        return self.defaults(LEADING[0]) | self.datasets.offer(self.datasets.first)

    def defaults(self, name: str, filled: str | None = None) -> dict[Any, Any]:
        """The recipe's own values, unless the settings have been filled from it already."""
        recipe, menus = _shipped(name), self._starts()
        values = {
            field: menus.get(field, {}) | gr.update(value=recipe.flat()[key])
            for key, field in self.settings.items()
            if name != filled
        }
        about = gr.update(info=recipe.description or None)
        return values | {self.recipe: about, self.filled: gr.update(value=name)}

    def offer(self, seen: str | None) -> dict[Any, Any]:
        """The menus follow the disk, as runs finish and datasets come and go."""
        changes = Changes(seen)
        return changes.of(self._starts() | self.datasets.offer()) | {self.seen: changes.seen()}

    def uploaded(self, recipe: str, folder: object, *rest: Any) -> dict[Any, Any]:
        offered = self.datasets.offer(str(self.workspace.dataset(folder)))
        try:
            return offered | self.check(recipe, folder, *rest)
        except UserError:  # Another field is wrong, and the preview says so.
            return offered

    def check(self, *values: Any) -> dict[Any, Any]:
        request, updates = self._read(*values), {}
        try:
            report = in_page_words(self.workspace.check(request))
        except WhichColumn as question:
            report = f"{question.cause} Choose the columns above."
            headings = json.dumps({"data": request.data, "columns": question.columns})
            updates = self._column_choices(headings)
            updates[self.headings] = headings
            if request.hints.photo_column == request.hints.caption_column == "":
                for menu in self.datasets.columns.values():
                    updates[menu]["value"] = None  # It may hold another dataset's column.
        shown = gr.update(value=report, visible=True)
        return updates | {self.datasets.report: shown, self.checked: _question(request)}

    def preview(self, checked: str | None, *values: Any) -> dict[Any, Any]:
        """The command, or why there is none. A report about other settings is taken away."""
        datasets, current = self.datasets, False
        with suppress(UserError):
            current = checked == _question(self._read(*values))
        return {
            datasets.remove_button: gr.update(visible=datasets.is_removable(values[1])),
            datasets.column_menus: gr.update(visible=self._needs_columns(values)),
            datasets.report: gr.update(visible=current),
            self.command: self._command(*values),
        }

    def launch(
        self, recipe: str, data: object, name: str, *rest: Any
    ) -> tuple[TrainingJob, dict[Any, Any]]:
        """Start the run, and make the form ready for the next."""
        job = self.workspace.start(self._read(recipe, data, name, *rest))
        return job, {self.name: "", self.command: self._command(recipe, data, "", *rest)}

    def _command(self, *values: Any) -> str:
        try:
            command = shell_command(self.workspace.plan(self._read(*values)))
        except UserError as error:
            return views.fault(str(error))
        return note("The same run from a shell:") + f"<code>{escape(command)}</code>"

    def _starts(self) -> dict[Any, Any]:
        """The choices of "Start from" and "Tokenizer"."""
        jobs = sorted(self.workspace.jobs(), key=lambda job: job.name)
        kinds, updates = {job: job.kind() for job in jobs}, {}
        for key, wanted, special in [
            ("init", NETWORKS, [("the model that fits the photos", AUTO), ("new weights", "")]),
            ("data.tokenizer", TOKENIZERS, [("vqgan", "vqgan")]),
        ]:
            runs = [(f"run {job.name}", str(job.folder)) for job in jobs if kinds[job] in wanted]
            choices = [*special, *shipped_names(wanted), *runs]
            updates[self.settings[key]] = gr.update(choices=choices)
        return updates

    def _column_choices(self, headings: str | None) -> dict[Any, Any]:
        columns = json.loads(headings or "{}").get("columns", [])
        return {menu: gr.update(choices=columns) for menu in self.datasets.columns.values()}

    def _needs_columns(self, values: Sequence[Any]) -> bool:
        headings = values[self.inputs.index(self.headings)]
        return bool(headings) and json.loads(headings)["data"] == values[1]

    def _read(self, *values: Any) -> RunRequest:
        """Only what differs from the recipe becomes an override."""
        given = dict(zip(self.inputs, values, strict=True))
        defaults = _shipped(given[self.recipe]).flat()
        overrides = [
            f"{key}={json.dumps(given[field], ensure_ascii=False)}"
            for key, field in self.settings.items()
            if given[field] not in (None, defaults[key])
        ]
        overrides += filter(None, map(str.strip, (given[self.extra] or "").splitlines()))
        photo, caption = (
            (given[menu] or "") if self._needs_columns(values) else ""
            for menu in self.datasets.columns.values()
        )
        encoding, caption_per = (given[self.encoding] or "").strip(), given[self.caption_per] or ""
        return RunRequest(
            recipe=given[self.recipe],
            data=given[self.datasets.choice],
            name=given[self.name] or "",
            overrides=overrides,
            hints=Hints(encoding, photo, caption, caption_per),
            processes=min(int(given[self.processes] or 1), torch.cuda.device_count()) or 1,
        )

    def _number(self, key: str, step: float = 1) -> None:
        label = LABELS[key]
        self.settings[key] = gr.Number(label=label, step=step, min_width=100, interactive=True)

    def _menu(self, key: str, **options: Any) -> None:
        self.settings[key] = gr.Dropdown(label=LABELS[key], interactive=True, **options)


def _shipped(name: object) -> Recipe:
    if name not in recipe_names():
        raise UserError(f"There is no recipe named {name!r:.80}.")
    return load_recipe(str(name))


def _question(request: RunRequest) -> str:
    """All that the dataset's check may depend on."""
    overrides = [override for override in request.overrides if not override.startswith("train.")]
    return ascii((request.recipe, request.data, overrides, request.hints))
