"""What the Trade-off and Compare tabs need for one photo: the explorer's upload, and a judge.

The explorer owns a visitor's one upload, since it keeps the file and can send it again.
"""

from collections.abc import Sequence
from functools import cache
from typing import Any

import gradio as gr

from captionlab.errors import UserError
from captionlab.evaluation.judges import Judge, choose_judge
from captionlab.subject import Subject
from captionlab.ui.messages import on

NO_JUDGE = "CLIP is not on this server, so no judge scored these captions."
# After a reload, a tab may ask before the explorer's script has arrived.
_EXPLORER_READY = "while (!window.explorer?.view) await new Promise((go) => setTimeout(go, 50));"
_UPLOAD_HTML = '<button>Upload a photo</button><input type="file" hidden>'
_UPLOAD_JS = f"""
const [button, input] = element.querySelectorAll("button, input");
button.addEventListener("click", () => input.click());
input.addEventListener("change", async () => {{
    const [file] = input.files;
    if (!file) return;
    button.disabled = true;
    {_EXPLORER_READY}
    const fault = await window.explorer.upload(file).finally(() => (button.disabled = false));
    input.value = "";
    trigger("upload", {{ fault }});
}});"""


def upload_button() -> Any:
    """Add a button that hands a file to the explorer. Returns the event of its being shown."""
    button = gr.HTML(
        html_template=_UPLOAD_HTML,
        js_on_load=_UPLOAD_JS,
        apply_default_css=False,
        elem_classes="upload-button",
    )

    def report(event: gr.EventData) -> None:
        if event.fault:
            raise UserError(str(event.fault))

    return on(button.upload, report, [], []).success


def with_fresh_view(inputs: Sequence[Any]) -> dict[str, Any]:
    """Options for an event whose first input is `shared.view`. It sends a lost upload again."""
    script = f"""async (...values) => {{
        {_EXPLORER_READY}
        return [await window.explorer.view(), ...values.slice(1, {len(inputs)})];
    }}"""
    return {"inputs": list(inputs), "js": script}


@cache
def judge_of(subject: Subject) -> Judge | None:
    """CLIP if it is on this machine, or else the subject's own. Nobody waits for a download."""
    return choose_judge(download=False, offline=subject.judge)[0]
