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
from captionlab.train.recipe import AUTO, recipe_names
from captionlab.ui.admin import views
from captionlab.ui.admin.access import Guard
from captionlab.ui.admin.changes import Changes
from captionlab.ui.admin.datasets import Datasets
from captionlab.ui.admin.jobs import TrainingJob
from captionlab.ui.admin.process import shell_command
from captionlab.ui.admin.words import LABELS, OTHER_SETTINGS, fields_asked_for, in_page_words
from captionlab.ui.admin.workspace import RunRequest, Workspace, shipped_recipe
from captionlab.ui.messages import note
from captionlab.vision.tokenizer import TOKENIZERS

FIRST_RECIPE, FOR_OWN_PHOTOS = "quickstart", "finetune"
LEADING = (FIRST_RECIPE, FOR_OWN_PHOTOS, "smoke")
CAPTION_PER = "--caption-per"
REVEAL_REFUSAL_JS = """() => {
    document.querySelector('#admin-refusal .fault')?.scrollIntoView({block: 'center'});
}"""
KEEP_JS = "(...values) => { sessionStorage['captionlab-admin-form'] = JSON.stringify(values); }"
RECALL_FORM_JS = "(ticket) => [ticket, sessionStorage['captionlab-admin-form'] ?? '']"


class Form:
    """Its components start empty, since anyone can read the page's layout."""

    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        gr.HTML("<h3>New run</h3>")
        rest = sorted(recipe_names(), key=lambda name: "/" in name)  # Ablations come last.
        names = list(dict.fromkeys([*LEADING, *rest]))
        self.recipe = gr.Dropdown(names, value=FIRST_RECIPE, label="Recipe")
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
            self.extra = gr.Textbox(
                label=OTHER_SETTINGS, placeholder="train.warmup=50 (one a line)", lines=2
            )
        self.start_button = gr.Button("Start training", variant="primary")
        self.refusal = gr.HTML(elem_id="admin-refusal")
        self.command = gr.HTML(elem_id="admin-command")
        self.checked = gr.Textbox(visible=False)  # what the report that is shown is about
        self.filled = gr.Textbox(visible=False)  # the recipe whose values the settings began as
        # As JSON: a dataset that could not be read unaided, the `fields` to ask, and its `columns`.
        self.question = gr.Textbox(visible=False)
        self.seen = gr.Textbox(visible=False)
        self.inputs: list[Any] = [self.recipe, self.datasets.choice, self.name, self.extra]
        self.inputs += [self.processes, self.encoding, self.filled, self.question]
        self.inputs += [*self.datasets.reading_menus, *self.settings.values()]
        self.outputs = list(dict.fromkeys([*self.inputs, *self.datasets.outputs]))
        self.previews = [self.command, self.datasets.report, self.datasets.remove_button]
        self.previews += [self.datasets.column_menus, self.datasets.text_menu]

    def wire(self, guard: Guard, timer: gr.Timer) -> None:
        datasets = self.datasets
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
        polled = [self.seen, self.refusal, *menus]
        guard.on([timer.tick], self.offer, [self.seen], polled, refused=gr.skip)
        self.refusal.change(None, js=REVEAL_REFUSAL_JS, api_visibility="private")
        checks = [datasets.check_button.click, *(menu.select for menu in datasets.reading_menus)]
        for triggers, action, source in [
            (checks, self.check, datasets.choice),
            ([datasets.upload.submit], self.uploaded, datasets.upload),
        ]:
            inputs = [self.recipe, source, *self.inputs[2:]]
            outputs = [*self.outputs, datasets.report, self.checked]
            waiting: dict[str, Any] = {"show_progress": "full", "show_progress_on": datasets.choice}
            guard.on(triggers, action, inputs, outputs, trigger_mode="always_last", **waiting)
        datasets.wire(guard)

    def opened(self, kept: str | None) -> dict[Any, Any]:
        """The form for someone who has just signed in, as they left it before a reload."""
        with suppress(ValueError, TypeError, UserError):
            values = dict(zip(self.inputs, json.loads(kept or ""), strict=True))
            updates = self.defaults(values[self.recipe]) | self.datasets.offer()
            updates |= self._column_choices(values[self.question])
            updates |= self.preview(None, *values.values())
            return updates | {
                field: updates.get(field, gr.update()) | {"value": value}
                for field, value in values.items()
            }
        return self.defaults(FIRST_RECIPE) | self.datasets.offer(self.datasets.first)

    def defaults(self, name: str, filled: str | None = None) -> dict[Any, Any]:
        """The recipe's own values, unless the settings have been filled from it already."""
        recipe, menus = shipped_recipe(name), self._starts()
        values = {
            field: menus.get(field, {}) | gr.update(value=recipe.flat()[key])
            for key, field in self.settings.items()
            if name != filled
        }
        about = gr.update(info=recipe.description or None)
        return values | {self.recipe: about, self.filled: gr.update(value=name)}

    def offer(self, seen: str | None) -> dict[Any, Any]:
        """The form follows the disk, as runs finish or are refused, and datasets come and go."""
        changes = Changes(seen)
        updates = self._starts() | self.datasets.offer() | self._refusal()
        return changes.of(updates) | {self.seen: changes.seen()}

    def uploaded(self, *values: Any) -> dict[Any, Any]:
        """Choose the upload and check it. The first recipe is for drawn birds, so it gives way."""
        given = dict(zip(self.inputs, values, strict=True))
        updates = self.datasets.offer(str(self.workspace.dataset(given[self.datasets.choice])))
        if given[self.recipe] == FIRST_RECIPE:
            updates |= self.defaults(FOR_OWN_PHOTOS)
            updates[self.recipe]["value"] = FOR_OWN_PHOTOS
            given |= {key: updates[key]["value"] for key in (self.recipe, *self.settings.values())}
        return updates | self.check(*given.values())

    def check(self, *values: Any) -> dict[Any, Any]:
        request, updates = self._read(*values), {}
        try:
            report = self.workspace.check(request)
        except UserError as fault:
            report, updates = str(fault), self._ask(fault, values)
        shown = gr.update(value=in_page_words(report), visible=True)
        return updates | {self.datasets.report: shown, self.checked: _check_depends_on(request)}

    def preview(self, checked: str | None, *values: Any) -> dict[Any, Any]:
        """The command, or why there is none. A report about other settings is taken away."""
        datasets, asked, current = self.datasets, self._asked_fields(values), False
        with suppress(UserError):
            current = checked == _check_depends_on(self._read(*values))
        return {
            datasets.remove_button: gr.update(visible=datasets.is_removable(values[1])),
            datasets.column_menus: gr.update(visible=bool(asked & datasets.columns.keys())),
            datasets.text_menu: gr.update(visible=CAPTION_PER in asked),
            datasets.report: gr.update(visible=current),
            self.command: self._command(*values),
        }

    def launch(
        self, recipe: str, data: object, name: str, *rest: Any
    ) -> tuple[TrainingJob | None, dict[Any, Any]]:
        """Start the run and make the form ready for the next, or else say why it cannot start."""
        values = (recipe, data, name, *rest)
        request = self._read(*values)
        try:
            job = self.workspace.start(request)
        except UserError as fault:
            return None, self._refusal() | self._ask(fault, values)
        ready = {self.name: "", self.command: self._command(recipe, data, "", *rest)}
        return job, self._refusal() | ready

    def _refusal(self) -> dict[Any, Any]:
        cause = self.workspace.refusal()
        return {self.refusal: views.fault(f"The run did not start. {cause}") if cause else ""}

    def _ask(self, fault: UserError, values: Sequence[Any]) -> dict[Any, Any]:
        """Bring up the menus that can answer a fault in reading the dataset."""
        before = self._asked_fields(values)
        if not (fields := fields_asked_for(str(fault))):
            return {}
        columns = fault.columns if isinstance(fault, WhichColumn) else []
        question = {"data": values[1], "fields": sorted(fields | before), "columns": columns}
        updates = self._column_choices(json.dumps(question))
        if not before:  # The menus may hold another dataset's answers.
            for menu in self.datasets.columns.values():
                updates[menu]["value"] = None
            updates[self.datasets.caption_per] = gr.update(value="")
        return updates | {self.question: json.dumps(question)}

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

    def _column_choices(self, question: str | None) -> dict[Any, Any]:
        columns = json.loads(question or "{}").get("columns", [])
        return {menu: gr.update(choices=columns) for menu in self.datasets.columns.values()}

    def _asked_fields(self, values: Sequence[Any]) -> set[str]:
        """The flags of the menus that the chosen dataset needs."""
        question = json.loads(values[self.inputs.index(self.question)] or "{}")
        return set(question.get("fields", ())) if question.get("data") == values[1] else set()

    def _read(self, *values: Any) -> RunRequest:
        """Only what differs from the recipe becomes an override."""
        given = dict(zip(self.inputs, values, strict=True))
        defaults = shipped_recipe(given[self.recipe]).flat()
        overrides = [
            f"{key}={json.dumps(given[field], ensure_ascii=False)}"
            for key, field in self.settings.items()
            if given[field] not in (None, defaults[key])
        ]
        overrides += filter(None, map(str.strip, (given[self.extra] or "").splitlines()))
        asked, columns = self._asked_fields(values), self.datasets.columns
        # A menu that is not shown may still hold the answer for another dataset.
        photo, caption = (
            (given[menu] or "") if asked & columns.keys() else "" for menu in columns.values()
        )
        caption_per = (given[self.datasets.caption_per] or "") if CAPTION_PER in asked else ""
        encoding = (given[self.encoding] or "").strip()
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


def _check_depends_on(request: RunRequest) -> str:
    """All that the dataset's check may depend on, as one text to compare."""
    overrides = [override for override in request.overrides if not override.startswith("train.")]
    return ascii((request.recipe, request.data, overrides, request.hints))
