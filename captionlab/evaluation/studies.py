"""Checks that the app's locator, sliders, masks and explanations do what they seem to do."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np
import torch
from tqdm import tqdm

from captionlab.data.colours import colours_of
from captionlab.data.dataset import Sample
from captionlab.data.photos import load_photo
from captionlab.errors import UserError
from captionlab.evaluation.metrics import quick_scores
from captionlab.models.captioner import Captioner
from captionlab.models.diffusion import explain
from captionlab.vision.backbone import GRID, cached_features
from captionlab.vision.bird_check import bird_notice
from captionlab.vision.locator import iou, load_locator

STEPS = 25
DELETED_SHARE = 0.25


def locator(captioner: Captioner, samples: Sequence[Sample], cropped: bool) -> dict[str, float]:
    """The located box against the true one, and how often a bird is taken for something else."""
    if any(sample.box is None for sample in samples):
        raise UserError("The locator study needs whole photos with boxes.")
    records = cached_features([replace(sample, box=None) for sample in samples])
    rows = []
    for index, sample in enumerate(tqdm(samples, "locator", disable=None)):
        box = load_locator().boxes(records[[index]]["features"])[0]
        alarm = bool(bird_notice(load_photo(sample.path), box))
        assert sample.box is not None
        rows.append((iou(box, sample.box), iou((0, 0, 1, 1), sample.box), alarm))
    return dict(zip(("iou", "whole_photo_iou", "false_alarms"), np.mean(rows, 0), strict=True))


def sliders(captioner: Captioner, samples: Sequence[Sample], cropped: bool) -> dict[str, float]:
    """The share of captions that change when a slider goes from end to end, with one seed."""
    photos = captioner.encoder.encode_samples(samples, cropped)
    found = {}
    for name, ends in {"gamma": (0.0, 5.0), "mask_rate": (0.0, 1.0)}.items():
        low, high = (
            captioner.generate(photos, captioner.defaults.replace(**{name: end})) for end in ends
        )
        changed = [a.caption != b.caption for a, b in zip(low, high, strict=True)]
        found[f"{name}_changed"] = float(np.mean(changed))
    return found


def masks(captioner: Captioner, samples: Sequence[Sample], cropped: bool) -> dict[str, float]:
    """Colour F1 with the bird hidden, and with as many codes of the background hidden.

    Where the bird covers more than half of the map, each mask is the surer half.
    """
    if captioner.encoder.tokenizer.grid != GRID or not (cropped or all(s.box for s in samples)):
        raise UserError("The masks study needs a 16×16 tokenizer, and crops or boxes.")
    photos, records = captioner.encoder.encode_samples(samples, cropped), cached_features(samples)
    captions, shares = defaultdict(list), []
    for index, photo in enumerate(tqdm(photos, "masks", disable=None)):
        bird = load_locator().foregrounds(records[[index]]["features"]).ravel()
        count, order = min(int((bird > 0.5).sum()), bird.size // 2), np.argsort(-bird).tolist()
        shares.append(count / bird.size)
        hidden = {"nothing": [], "bird": order[:count], "background": order[::-1][:count]}
        for name, places in hidden.items():
            settings = captioner.defaults.replace(hidden=places, steps=STEPS, samples=1)
            captions[name].append(captioner.generate([photo], settings)[0].caption)
    references = [sample.captions for sample in samples]
    found = {
        f"{k}_hidden_f1": quick_scores(v, references)["colour_f1"] for k, v in captions.items()
    }
    return found | {"share_hidden": float(np.mean(shares))}


def regions(captioner: Captioner, samples: Sequence[Sample], cropped: bool) -> dict[str, float]:
    """The deletion test: a word's drop in probability when its top quarter of the codes is hidden.

    `square` and `scattered` hide as many codes at random. Colour words are counted apart.
    """
    photos = captioner.encoder.encode_samples(samples, cropped)
    settings = captioner.defaults.replace(steps=STEPS, samples=1)
    rng, drops = torch.Generator().manual_seed(0), defaultdict(list)
    for result in tqdm(captioner.generate(photos, settings, trace=True), "regions", disable=None):
        trace = result.trace
        assert trace is not None
        grid, length = trace.encoded.grid, captioner.network.length
        cells = torch.cartesian_prod(torch.arange(grid), torch.arange(grid))
        centres = torch.rand(length, 1, 2, generator=rng) * (grid - 1)
        maps = {
            "attention": explain.attention(trace),
            "occlusion": explain.occlusion(trace),
            "square": -(cells - centres).abs().amax(-1),
            "scattered": torch.rand(length, grid**2, generator=rng),
        }
        before = explain.word_probabilities(trace, torch.zeros(1, grid**2, dtype=torch.bool))[0]
        for name, weights in maps.items():
            hidden = weights.argsort(descending=True).argsort() < DELETED_SHARE * grid**2
            drop = before - explain.word_probabilities(trace, hidden).diagonal()
            for place in before.nonzero()[:, 0].tolist():
                word = captioner.vocabulary.token(int(trace.frames.tokens[-1, place]))
                kind = "colour" if colours_of(word) else "other"
                drops[f"{kind}_words_{name}"].append(float(drop[place]))
    return {key: float(np.mean(values)) for key, values in sorted(drops.items())}
