"""One static page of the subjects' galleries, with sliders over precomputed runs."""

from collections.abc import Sequence
from itertools import product
from typing import Any

from captionlab.errors import UserError
from captionlab.models.captioner import Captioner
from captionlab.models.diffusion.explain import attention
from captionlab.models.settings import Settings
from captionlab.progress import track
from captionlab.ui.lesson import lesson_html
from captionlab.ui.notebook import page
from captionlab.ui.photos import gallery_of
from captionlab.ui.recording import record, record_scene, relative

MOST_PAIRS = 100  # of γ and mask rate; each adds about 0.1 MB a photo


def precomputed_runs(
    models: Sequence[tuple[Captioner, Settings]],
    seed: int,
    gammas: Sequence[float],
    mask_rates: Sequence[float],
) -> list[dict[str, Any]]:
    """Each model captions its subject's gallery. Its own settings are stops of the sliders too."""
    if len(set(gammas)) * len(set(mask_rates)) > MOST_PAIRS:
        raise UserError(f"A page holds at most {MOST_PAIRS} pairs of γ and mask rate.")
    for captioner, settings in models:
        if captioner.kind != "diffusion" or settings.guider.rule.mask_rate is not None:
            raise UserError(
                "The page needs a diffusion model, and guidance that has a mask rate, "
                "such as --guidance masked-contrast."
            )
        if not gallery_of(captioner.subject):
            raise UserError(f"The subject of {captioner.name} has no gallery to show.")
    return [_gallery(*model, seed, gammas, mask_rates) for model in models]


def site_page(runs: Sequence[dict[str, Any]], way_to_live: str) -> str:
    """The page that plays them, with a sentence on how to get the live model."""
    data = {"galleries": runs, "way_to_live": way_to_live}
    return page("captionlab: precomputed runs", data, "player/site.js", lesson_html())


def _gallery(
    captioner: Captioner,
    settings: Settings,
    seed: int,
    gammas: Sequence[float],
    mask_rates: Sequence[float],
) -> dict[str, Any]:
    gammas = sorted({*gammas, settings.gamma})
    mask_rates = sorted({*mask_rates, settings.mask_rate})
    grid = [settings.replace(gamma=g, mask_rate=r) for g, r in product(gammas, mask_rates)]
    photos = []
    for photo in track(gallery_of(captioner.subject), f"Captioning with {captioner.name}"):
        encoded, runs = photo.encoded(captioner.encoder), []
        for chosen in grid:
            (result,) = captioner.generate([encoded], chosen, seed, trace=True)
            assert result.trace is not None
            heat = relative(attention(result.trace))
            runs.append(record(result.trace, result.others, result.passes) | {"attention": heat})
        rows = [runs[i : i + len(mask_rates)] for i in range(0, len(runs), len(mask_rates))]
        scene = record_scene(encoded, captioner.encoder, photo.name, photo.credit)
        photos.append({"scene": scene, "runs": rows})
    start = [gammas.index(settings.gamma), mask_rates.index(settings.mask_rate)]
    return {"photos": photos, "stops": [gammas, mask_rates], "start": start}
