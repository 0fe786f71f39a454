"""The player without a server: one HTML file, or a notebook's output. Neither needs Gradio."""

import html
import json
from collections.abc import Mapping
from typing import Any

from captionlab.models.captioner import Trace
from captionlab.ui.assets import bundle
from captionlab.ui.recording import record, record_scene, relative, remark

PAGE = """<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'unsafe-inline'; img-src data:">
<title>{title}</title>
<body style="color-scheme: light dark; margin: 0; background: light-dark(#f6f5f1, #11151c)">
<main style="max-width: 920px; margin: auto; padding: 16px"></main>
{below}
<script type="application/json">{recording}</script>
<script type="module">{player}</script>
</html>
"""


def player_page(recording: Mapping[str, Any]) -> str:
    """A page that plays a recording offline."""
    return page(f"captionlab: {recording['caption']}", recording, "player/standalone.js")


def page(title: str, data: Mapping[str, Any], script: str, below: str = "") -> str:
    """One HTML file: a script of `assets`, the data that it reads, and our own HTML `below`."""
    # Without "<", no word or file name can close the script element.
    embedded = json.dumps(data, separators=(",", ":")).replace("<", "\\u003c")
    return PAGE.format(
        title=html.escape(title), recording=embedded, player=bundle(script), below=below
    )


class PlayableTrace(Trace):
    """A trace that a notebook shows as the app's player."""

    def _repr_html_(self) -> str:
        return trace_html(self)


def trace_html(trace: Trace) -> str:
    """The player in a frame of its own, out of reach of a notebook's styles and keys."""
    recording = record(trace)
    recording["scene"] = record_scene(trace.encoded, trace.captioner.encoder, name="")
    recording["remark"] = remark(trace.captioner.unseen(trace.encoded, trace.settings))
    if trace.captioner.kind == "diffusion":
        from captionlab.models.diffusion.explain import attention

        recording["attention"] = relative(attention(trace))
    return (
        '<iframe title="captionlab trace" style="width: 100%; height: 900px; border: 0" '
        f'srcdoc="{html.escape(player_page(recording))}"></iframe>'
    )
