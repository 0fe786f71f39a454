"""Checks that the app's locator, sliders, paint and explanations do what they seem to do."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import pairwise

import numpy as np
import torch

from captionlab.data.colours import colours_of
from captionlab.data.photos import load_photo
from captionlab.errors import UserError
from captionlab.evaluation.frames import Scored
from captionlab.evaluation.metrics.intervals import differences
from captionlab.evaluation.metrics.names import JUDGE_METRICS
from captionlab.evaluation.metrics.references import References, quick_scores
from captionlab.evaluation.scorer import Scorer
from captionlab.evaluation.testbed import Testbed
from captionlab.models.captioner import Captioner
from captionlab.models.diffusion import explain
from captionlab.progress import track
from captionlab.subject import subject_named
from captionlab.subjects.birds.check import bird_notice
from captionlab.subjects.birds.claims import claims_of, parts_of
from captionlab.subjects.birds.facts import Facts
from captionlab.subjects.birds.locator import iou, load_locator
from captionlab.subjects.birds.parts import (
    LOCATED,
    PART_OF,
    REGIONS,
    box_around,
    part_points,
    points_of,
)
from captionlab.vision.backbone import GRID, cached_features
from captionlab.vision.encoder import Encoded

# Each move goes from one (γ, mask rate, seed offset) to another. None is the model's own rate.
MOVES = {
    "gamma_1_to_3": ((1.0, None, 0), (3.0, None, 0)),
    "rate_0.1_to_0.5": ((3.0, 0.1, 0), (3.0, 0.5, 0)),
    "rate_0.5_to_0.9": ((3.0, 0.5, 0), (3.0, 0.9, 0)),
    "new_seed": ((3.0, None, 0), (3.0, None, 1)),
}
END_TO_END = {
    "gamma": ((0.0, None, 0), (5.0, None, 0)),
    "mask_rate": ((None, 0.0, 0), (None, 1.0, 0)),
}
STEPS = 25
PAINTED = ("head", "wings", "belly and breast")
MARGIN = 2.0  # codes of paint around the box of a region's part points
DELETED_SHARE = 0.25
NEAR = 2.0  # codes: a peak this close to a part's point is on that part


@dataclass(frozen=True)
class Study:
    """What each of the studies below is run on."""

    captioner: Captioner
    testbed: Testbed
    seed: int = 0
    judge: str = "none"

    @property
    def photos(self) -> list[Encoded]:
        return self.testbed.encode(self.captioner.encoder)

    @property
    def references(self) -> list[Sequence[str]]:
        return [sample.captions for sample in self.testbed.samples]

    def points(self) -> np.ndarray:
        """Where each photo's parts are."""
        framed = self.captioner.encoder.tokenizer.framed
        if (found := part_points(self.testbed.dataset, self.testbed.samples, framed)) is None:
            raise UserError("This study needs CUB's parts/part_locs.txt.")
        return found

    def birds(self) -> list[np.ndarray]:
        """For each photo, the locator's chance that each of its codes is on the bird."""
        records = cached_features(self.testbed.samples)
        features = (records[[index]]["features"] for index in range(len(self.testbed.samples)))
        return [load_locator().foregrounds(one).ravel() for one in features]

    def painted(self, photo: Encoded, hidden: Sequence[int], **changes: int) -> str:
        """The caption of a photo whose `hidden` codes are painted out."""
        settings = self.captioner.defaults.replace(hidden=hidden, **changes)
        return self.captioner.generate([photo], settings, self.seed)[0].caption


def locator(study: Study) -> dict[str, float]:
    """The located box against the true one, and how often a bird is taken for something else."""
    samples = study.testbed.samples
    if any(sample.box is None for sample in samples):
        raise UserError("The locator study needs whole photos with boxes.")
    records = cached_features([replace(sample, box=None) for sample in samples])
    rows = []
    for index, sample in enumerate(track(samples, "locator")):
        box = load_locator().boxes(records[[index]]["features"])[0]
        alarm = bool(bird_notice(load_photo(sample.path), box))
        assert sample.box is not None
        rows.append((iou(box, sample.box), iou((0, 0, 1, 1), sample.box), alarm))
    return dict(zip(("iou", "whole_photo_iou", "false_alarms"), np.mean(rows, 0), strict=True))


def sliders(study: Study) -> dict[str, float]:
    """Each move's change in facts, the judge's score and BLEU-4, with its paired 95% interval.

    A new seed changes captions too, so a slider acts only if it moves a score where that does not.
    `flawed_at_gamma_3` is of single draws.
    """
    captioner, defaults = study.captioner, study.captioner.defaults
    scorer = Scorer(References(study.references, subject=subject_named("birds")))
    scorer.call_judge(study.judge, study.testbed.samples)

    @cache
    def written(changes: tuple[float | None, float | None, int], draws: int) -> Scored:
        gamma, rate, offset = changes
        settings = defaults.replace(gamma=gamma, mask_rate=rate, samples=draws)
        return study.testbed.result(captioner, settings, (study.seed + offset) % 2**32, scorer)

    found = {}
    keys = ["facts", *([JUDGE_METRICS[scorer.judge.name][0]] if scorer.judge else []), "bleu4"]
    for name, ends in (MOVES | END_TO_END).items():
        before, after = (written(end, defaults.samples) for end in ends)
        found[f"{name}_changed"] = float(np.mean(np.array(before.captions) != after.captions))
        gaps = differences(after.statistics, before.statistics) if name in MOVES else {}
        for key in filter(gaps.__contains__, keys):
            names = (f"{name}_{key}{end}" for end in ("", "_low", "_high"))
            found.update(zip(names, gaps[key][:3], strict=True))
    single = scorer.references.measure(written((3.0, None, 0), 1).captions)
    return found | {"flawed_at_gamma_3": single["flawed"].value}


def masks(study: Study) -> dict[str, float]:
    """Colour F1 with the bird hidden, and with as many codes of the background hidden.

    Where the bird covers more than half of the map, each mask is the surer half.
    """
    is_framed = study.testbed.dataset.cropped or all(s.box for s in study.testbed.samples)
    if study.captioner.encoder.tokenizer.grid != GRID or not is_framed:
        raise UserError("The masks study needs a 16×16 tokenizer, and crops or boxes.")
    captions, shares = defaultdict(list), []
    for photo, bird in zip(track(study.photos, "masks"), study.birds(), strict=True):
        count, order = min(int((bird > 0.5).sum()), bird.size // 2), np.argsort(-bird).tolist()
        shares.append(count / bird.size)
        hidden = {"nothing": [], "bird": order[:count], "background": order[::-1][:count]}
        for name, places in hidden.items():
            captions[name].append(study.painted(photo, places, steps=STEPS, samples=1))
    found = {
        f"{k}_hidden_f1": quick_scores(v, study.references, subject_named("birds"))["colour_f1"]
        for k, v in captions.items()
    }
    return found | {"share_hidden": float(np.mean(shares))}


def paint(study: Study) -> dict[str, float]:
    """For each region: the share of captions that name it unpainted, painted out, and kept alone.

    `others_right` is the share of right claims about the rest of the bird. `kept_share` is how
    many of the parts that a keep-only caption names belong to the region. Photos that do not show
    the region are left out.
    """
    points, grid = study.points(), study.captioner.encoder.tokenizer.grid
    supported = Facts(study.references).supported
    unpainted = [r.caption for r in study.captioner.generate(study.photos, seed=study.seed)]
    tallies: dict[str, list[bool]] = defaultdict(list)
    for index, photo in enumerate(track(study.photos, "paint")):
        for region in PAINTED:
            parts, key = set(REGIONS[region]), region.split()[0]
            box = box_around(points_of(points[index], REGIONS[region]), grid, MARGIN)
            if not box.any():
                continue
            painted, kept = (study.painted(photo, np.flatnonzero(m).tolist()) for m in (box, ~box))
            for state, caption in (("unpainted", unpainted[index]), ("painted", painted)):
                others = [claim for claim in claims_of(caption) if claim[0] not in parts]
                tallies[f"{key}_named_{state}"].append(bool(parts & parts_of(caption)))
                tallies[f"{key}_others_right_{state}"] += [c in supported[index] for c in others]
            named = parts_of(kept)
            tallies[f"{key}_named_kept"].append(bool(parts & named))
            tallies[f"{key}_kept_share"] += [part in parts for part in named]
    return {key: float(np.mean(values)) for key, values in sorted(tallies.items()) if values}


def regions(study: Study) -> dict[str, float]:
    """The deletion test: a word's drop in probability when its top quarter of the codes is hidden.

    `square` and `scattered` hide as many codes at random. Colour words are counted apart.
    """
    captioner = study.captioner
    settings = captioner.defaults.replace(steps=STEPS, samples=1)
    rng, drops = torch.Generator().manual_seed(0), defaultdict(list)
    for result in track(
        captioner.generate(study.photos, settings, study.seed, trace=True), "regions"
    ):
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


def pointing(study: Study) -> dict[str, float]:
    """How often the map for the colour in "red crown" peaks on the crown, for all such pairs.

    `random` is the chance that a random code of the bird, as the locator sees it, is on the part.
    """
    captioner, points = study.captioner, study.points()
    if captioner.encoder.tokenizer.grid != GRID:
        raise UserError("The pointing study needs a 16×16 tokenizer.")
    centres = np.stack(np.meshgrid(np.arange(GRID), np.arange(GRID)), -1).reshape(-1, 1, 2) + 0.5
    hits: dict[str, list[float]] = defaultdict(list)
    photos = zip(track(study.photos, "pointing"), study.birds(), points, strict=True)
    for photo, likelihood, its_points in photos:
        trace = captioner.generate([photo], seed=study.seed, trace=True)[0].trace
        assert trace is not None
        bird = likelihood >= min(0.5, likelihood.max())
        maps = {"attention": explain.attention(trace), "occlusion": explain.occlusion(trace)}
        tokens = [captioner.vocabulary.token(i) for i in trace.frames.tokens[-1].tolist()]
        for place, (word, noun) in enumerate(pairwise(tokens)):
            part = PART_OF.get(noun, "")
            if not colours_of(word) or part not in LOCATED:
                continue
            marked = points_of(its_points, [part]) * GRID
            on_part = (np.linalg.norm(centres - marked, axis=-1) <= NEAR).any(-1)
            if on_part.any():
                found = {name: on_part[_peak(heat[place].numpy())] for name, heat in maps.items()}
                for name, hit in (found | {"random": on_part[bird].mean()}).items():
                    hits[name].append(float(hit))
                    if part == "crown":
                        hits[f"crown_{name}"].append(float(hit))
    counts = {
        "words": len(hits.get("random", ())),
        "crown_words": len(hits.get("crown_random", ())),
    }
    return counts | {key: float(np.mean(values)) for key, values in sorted(hits.items())}


def _peak(heat: np.ndarray) -> int:
    """The brightest position. An occlusion map has flat tops, of which this takes the middle."""
    rows, columns = np.divmod(np.flatnonzero(heat == heat.max()), GRID)
    middle = np.hypot(rows - rows.mean(), columns - columns.mean()).argmin()
    return int(rows[middle] * GRID + columns[middle])
