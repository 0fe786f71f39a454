"""The Explore tab, and the `/caption` API.

The explorer is one component that draws itself in the browser and calls `routes.py` directly:
Gradio's queue would add more to a slider change than the model does.
"""

import gradio as gr

from captionlab.data.photos import load_photo
from captionlab.errors import UserError
from captionlab.models.settings import DEFAULT_SEED, MAX_SEED
from captionlab.ui.explore.requests import check_cost
from captionlab.ui.shared import Shared

# The page's own origin with the app's path is right behind any proxy.
MOUNT = """
const path = new URL(window.gradio_config.root, location.href).pathname.replace(/\\/$/, '');
const base = `${location.origin}${path}/explorer/`;
import(`${base}explorer.js`).then((module) => module.mount(element, base));
"""


def build(shared: Shared) -> None:
    gr.HTML(html_template="", js_on_load=MOUNT, apply_default_css=False, elem_id="explorer")

    def caption(
        photo: str | None,
        model: str | None = None,
        guidance: str | None = None,
        gamma: float | None = None,
        mask_rate: float | None = None,
        steps: float | None = None,
        seed: float | None = None,
        template: str | None = None,
    ) -> str:
        """Caption a photo. A setting that is left out keeps the model's default."""
        try:
            captioner = shared.model(model)
            settings = captioner.defaults.replace(
                guidance=guidance, gamma=gamma, mask_rate=mask_rate, steps=steps, template=template
            )
            check_cost(settings)
            seed = DEFAULT_SEED if seed is None else seed
            if not (isinstance(seed, int | float) and 0 <= seed <= MAX_SEED and seed == int(seed)):
                raise UserError(f"The seed should be a whole number from 0 to {MAX_SEED}.")
            if photo is None:
                raise UserError("No photo was given.")
            with shared.gate.request():
                encoded = captioner.encoder.encode(load_photo(photo))
                return captioner.generate([encoded], settings, int(seed))[0].caption
        except UserError as error:
            raise gr.Error(str(error), print_exception=False) from None

    # gr.File hands over the bytes untouched, and only those of a file that was uploaded.
    kinds = (gr.File, gr.Textbox, gr.Textbox, *[gr.Number] * 4, gr.Textbox)
    inputs = [kind(None, visible=False) for kind in kinds]
    output = gr.Textbox(label="caption", visible=False)
    gr.Button(visible=False).click(
        caption, inputs, output, api_name="caption", concurrency_limit=32
    )
