"""Checkpoints of format 2 write what release 0.2.0 made them write, step by step.

That release made the fixtures, from seeded weights. Never edit or remake them.
"""

import hashlib
import json
from functools import cache
from itertools import pairwise
from pathlib import Path

import pytest
import torch

import captionlab
from captionlab.models.network import Batch
from captionlab.models.noise import Noise
from captionlab.vision.encoder import Encoded

FOLDER = Path(__file__).parents[1] / "fixtures" / "format-2"
PHOTOS = [Encoded(torch.arange(256) * step % 2886, key=step) for step in (1, 7, 11)]


@cache
def load(name):
    return captionlab.load(FOLDER / name)


def written(model, changes):
    """What each photo gets. The digest covers the tokens and the image mask of every step."""
    settings, found = model.defaults.replace(**changes), []
    for result in model.generate(PHOTOS, settings, seed=1, trace=True):
        frames = result.trace.frames
        steps = list(zip(frames.tokens.tolist(), frames.image_mask.tolist(), strict=True))
        if settings.sampler != "thesis":  # That release repeated frames until there were `steps`.
            steps = [after for before, after in pairwise(steps) if after[0] != before[0]]
        digest = hashlib.md5(json.dumps(steps).encode()).hexdigest()[:8]
        found.append([result.caption, result.passes, digest])
    return found


def training_loss(model):
    codes = torch.stack([photo.codes for photo in PHOTOS])
    tokens = (torch.arange(60).view(3, 2, 10) * 7) % len(model.vocabulary)
    shares = torch.zeros(3, len(model.vocabulary))
    batch = Batch(codes, codes % 5 == 0, tokens, torch.zeros(3, 2).long(), shares)
    return model.network.losses(batch, Noise([(0,), (1,), (2,)]), "model")["loss"].item()


@pytest.mark.parametrize("name", ["untimed", "timed", "autoregressive"])
def test_a_checkpoint_writes_what_it_wrote(name):
    cases = map(json.loads, (FOLDER / f"{name}.jsonl").read_text().splitlines())
    for changes, expected in cases:
        assert written(load(name), changes) == expected, changes


def test_training_draws_the_same_noise_so_that_a_run_resumes_alike():
    """This model has dropout and `stutter`, which draw from the stream of the forward process."""
    assert training_loss(load("timed")) == pytest.approx(1.487623, rel=1e-5)
