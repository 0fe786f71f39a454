"""The form's dataset: choosing, uploading, downloading and removing one."""

from pathlib import Path
from typing import Any

import gradio as gr

from captionlab.ui.admin import transfer, views
from captionlab.ui.admin.access import Guard
from captionlab.ui.admin.jobs import Download
from captionlab.ui.admin.words import LABELS
from captionlab.ui.admin.workspace import Workspace, built_in_datasets
from captionlab.ui.messages import note

ZIP_HELP = (
    "A zip holds photos and their captions: a table with a column for each, a .txt file beside "
    "each photo, or COCO annotations. Bring 100 photos or more."
)
CONFIRM_JS = """(ticket, path) => [ticket, confirm(
    `Remove ${path.split(/[\\\\/]/).pop()} for good? Runs on it could no longer be resumed.`
) ? path : null]"""


class Datasets:
    def __init__(self, workspace: Workspace) -> None:
        self.workspace = workspace
        self.first = next(iter(built_in_datasets()), None)
        self.choice = gr.Dropdown(label="Dataset", allow_custom_value=True)
        with gr.Row(visible=False) as self.column_menus:
            self.columns = {
                flag: gr.Dropdown(
                    label=LABELS[flag], min_width=120, interactive=True, allow_custom_value=True
                )
                for flag in ("--photo-column", "--caption-column")
            }
        kinds = [("Tell from the files", ""), ("A caption a line", "line"), ("One caption", "file")]
        with gr.Row(visible=False) as self.text_menu:
            self.caption_per = gr.Dropdown(kinds, value="", label=LABELS["--caption-per"])
        with gr.Row():
            self.check_button = gr.Button("Check the dataset", size="sm", min_width=140)
            self.remove_button = gr.Button(
                "Remove the dataset", size="sm", min_width=140, visible=False
            )
        self.report = gr.Textbox(
            label="Dataset check", visible=False, autoscroll=False, interactive=False
        )
        with gr.Accordion("Add a dataset: your own, or a public one", open=False):
            gr.HTML(note(ZIP_HELP))
            self.upload = transfer.zip_picker("Upload a zip", "dataset", "admin-upload")
            self.panels = [DownloadPanel(download) for download in workspace.downloads()]
        self.reading_menus = [*self.columns.values(), self.caption_per]
        self.outputs = [self.choice, *(part for panel in self.panels for part in panel.outputs)]

    def wire(self, guard: Guard) -> None:
        for panel in self.panels:
            guard.on([panel.get_button.click], panel.get, [], panel.outputs)
            guard.on([panel.cancel_button.click], panel.cancel, [], panel.outputs)
        remove = [self.remove_button.click]
        guard.on(remove, self.remove_dataset, [self.choice], self.outputs, js=CONFIRM_JS)

    def offer(self, chosen: object = None) -> dict[Any, Any]:
        """What there is to choose from now. Without `chosen`, the choice stays."""
        choices = [(f"{name} (built in)", name) for name in built_in_datasets()]
        choices += [(self._label(path), str(path)) for path in self.workspace.datasets()]
        info = "Pick one, or type the path of a folder inside one."
        if not self.workspace.roots:
            info = "For your own photos, open “Add a dataset”."
        update = gr.update(choices=choices, info=info) | ({"value": chosen} if chosen else {})
        shown = (pair for panel in self.panels for pair in panel.shown().items())
        return {self.choice: update, **dict(shown)}

    def is_removable(self, chosen: object) -> bool:
        return Path(str(chosen)).parent == self.workspace.uploads

    def remove_dataset(self, chosen: object) -> Any:
        """Nothing is chosen by a person who did not confirm."""
        if chosen is None:
            return gr.skip()
        self.workspace.remove_upload(chosen)
        return self.offer(self.first)

    def _label(self, path: Path) -> str:
        if any(path == panel.download.data for panel in self.panels):
            return f"{path.stem} (downloaded)"
        return f"{path.name} (uploaded)" if self.is_removable(path) else str(path)


class DownloadPanel:
    """A public dataset's terms, its progress, and the buttons that start and cancel it."""

    def __init__(self, download: Download) -> None:
        self.download, self.title = download, download.source.title
        gr.HTML(note(download.source.terms))
        self.status = gr.HTML(elem_id=f"admin-{self.title.lower()}")
        self.get_button = gr.Button(f"Get {self.title}", size="sm")
        self.cancel_button = gr.Button("Cancel the download", size="sm", visible=False)
        self.outputs = [self.status, self.get_button, self.cancel_button]

    def get(self) -> dict[Any, Any]:
        self.download.start()
        return self.shown()

    def cancel(self) -> dict[Any, Any]:
        self.download.stop(grace=2)
        return self.shown()

    def shown(self) -> dict[Any, Any]:
        download = self.download
        state, size, whole = download.state(), download.received(), download.source.size
        have = f"{size / 1e6:,.1f} of about {whole / 1e6:,.0f} MB"
        bar = f'<progress value="{size}" max="{whole}"></progress>'
        cause = download.ending().get("cause") or "The download was cut off."
        html = {
            "absent": "",
            "running": bar + note(f"Downloading, then unpacking: {have}."),
            "cancelled": bar + note(f"Cancelled at {have}, which are kept."),
            "failed": views.fault(cause),
            "ready": note(f"{self.title} is ready. Choose it under Dataset."),
        }[state]
        label = f"Get {self.title}" if state == "absent" else "Resume the download"
        return {
            self.status: html,
            self.get_button: gr.update(value=label, visible=state not in ("running", "ready")),
            self.cancel_button: gr.update(visible=state == "running"),
        }
