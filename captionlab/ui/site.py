"""One static page of the example birds, with sliders over precomputed runs."""

from collections.abc import Sequence
from itertools import product

from tqdm import tqdm

from captionlab.errors import UserError
from captionlab.models.captioner import Captioner
from captionlab.models.diffusion.explain import attention
from captionlab.models.guidance import RULES
from captionlab.models.settings import Settings
from captionlab.ui.notebook import page
from captionlab.ui.photos import Photos
from captionlab.ui.recording import record, record_scene, relative

MOST_PAIRS = 100  # of γ and mask rate; each adds about 0.4 MB


def site_page(
    captioner: Captioner,
    settings: Settings,
    seed: int,
    gammas: Sequence[float],
    mask_rates: Sequence[float],
) -> str:
    """The page opens on the values that are nearest those of `settings`."""
    gammas, mask_rates = sorted(set(gammas)), sorted(set(mask_rates))
    if captioner.kind != "diffusion" or RULES[settings.guidance].mask_rate is not None:
        raise UserError("The page needs a diffusion model, and guidance that has a mask rate.")
    if len(gammas) * len(mask_rates) > MOST_PAIRS:
        raise UserError(f"A page holds at most {MOST_PAIRS} pairs of γ and mask rate.")
    grid = [settings.replace(gamma=g, mask_rate=r) for g, r in product(gammas, mask_rates)]
    birds = []
    for photo in tqdm(Photos(None).examples.values(), "Captioning", unit="bird", disable=None):
        encoded, runs = photo.encoded(captioner.encoder), []
        for chosen in grid:
            (result,) = captioner.generate([encoded], chosen, seed, trace=True)
            assert result.trace is not None
            heat = relative(attention(result.trace))
            runs.append(record(result.trace, result.others) | {"attention": heat})
        rows = [runs[i : i + len(mask_rates)] for i in range(0, len(runs), len(mask_rates))]
        scene = record_scene(encoded, captioner.encoder, photo.name, photo.credit)
        birds.append({"scene": scene, "runs": rows})
    start = [_nearest(gammas, settings.gamma), _nearest(mask_rates, settings.mask_rate)]
    data = {"birds": birds, "gammas": gammas, "mask_rates": mask_rates, "start": start}
    return page("captionlab: precomputed runs", data, "player/site.js")


def _nearest(values: Sequence[float], wanted: float) -> int:
    return min(range(len(values)), key=lambda index: abs(values[index] - wanted))
