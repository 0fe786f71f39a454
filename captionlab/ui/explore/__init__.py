"""The Explore tab, and the `/caption` API.

The explorer is one component that draws itself in the browser and calls `routes.py` directly:
Gradio's queue would add more to a slider change than the model does.
"""

import json
from functools import cache, partial
from pathlib import Path

import gradio as gr

from captionlab.data.photos import load_photo, require_light
from captionlab.errors import UserError
from captionlab.models.settings import DEFAULT_SEED, checked_seed
from captionlab.ui.inquiry import Ask
from captionlab.ui.messages import shown_errors
from captionlab.ui.photos import Photo
from captionlab.ui.shared import Shared

# The page's own origin with the app's path is right behind any proxy. The other tabs may call
# `window.explorer` before the script has come: see `bridge.js`.
BASE = """
const path = new URL(window.gradio_config.root, location.href).pathname.replace(/\\/$/, '');
const base = `${location.origin}${path}/explorer/`;
"""
MOUNT = """
const explorer = import(`${base}explorer.js`).then((module) => module.mount(element, base));
window.explorer = {
    upload: async (file) => (await explorer).upload(file),
    view: async () => (await explorer).view(),
};
"""
LESSON_LINK = '<a href="#lesson">How it works: from a photo to codes, noise and guidance</a>'
# The lesson runs two models, so it is made only when somebody asks for it. It takes its link's
# place. Unlike `innerHTML`, a contextual fragment runs its script.
OPEN_LESSON = """
const link = element.querySelector('a');
link.onclick = async (event) => {
    event.preventDefault();
    link.textContent = 'Working out its figures…';
    const answer = await fetch(`${base}lesson`, {method: 'POST'}).catch(() => null);
    if (answer?.status !== 200) return (link.textContent = 'The text did not come. Try again.');
    link.replaceWith(document.createRange().createContextualFragment(await answer.text()));
    element.style.minHeight = '100vh';  // room to scroll to, before the script has filled it
    element.scrollIntoView();
};
"""


def build(shared: Shared) -> None:
    bare = partial(gr.HTML, apply_default_css=False)
    bare(html_template="", js_on_load=BASE + MOUNT, elem_id="explorer")
    bare(html_template=LESSON_LINK, js_on_load=BASE + OPEN_LESSON, elem_id="teaching")

    def caption(
        photo: str | None,
        model: str | None = None,
        guidance: str | None = None,
        gamma: float | None = None,
        mask_rate: float | None = None,
        steps: float | None = None,
        seed: float | None = None,
        template: str | None = None,
        with_model: bool = False,
    ) -> str:
        """Caption a photo. With no `model`, the one that fits the photo does it.

        A setting that is left out keeps the model's default. With `with_model`, the answer is
        {"caption": ..., "model": ...} in place of the caption alone.
        """
        with shown_errors():
            if photo is None:
                raise UserError("No photo was given.")
            require_light(Path(photo))  # A refusal does not wait in line.
            seed = checked_seed(DEFAULT_SEED if seed is None else seed)
            given = {"guidance": guidance, "gamma": gamma, "mask_rate": mask_rate}
            given |= {"steps": steps, "template": template}
            settings = {key: value for key, value in given.items() if value is not None}
            ask = Ask.parse({"model": model, "settings": settings, "seed": seed})
            inquiry = shared.inquiry(ask, Photo("", "", cache(partial(load_photo, photo))))
            with shared.gate.request(long=inquiry.is_long):
                text = inquiry.caption()
            return json.dumps({"caption": text, "model": inquiry.model} if with_model else text)

    # gr.File hands over the bytes untouched, and only those of a file that was uploaded.
    kinds = (gr.File, gr.Textbox, gr.Textbox, *[gr.Number] * 4, gr.Textbox, gr.Checkbox)
    inputs = [kind(None, visible=False) for kind in kinds]
    output = gr.JSON(label="caption", visible=False)
    gr.Button(visible=False).click(
        caption, inputs, output, api_name="caption", concurrency_limit=32
    )
