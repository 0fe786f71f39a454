"""Training speed: whole steps of the real trainer, on made-up captions for the gallery's photos."""

import os
import tempfile
from pathlib import Path
from unittest.mock import patch

import numpy as np
from accelerate import Accelerator

from captionlab.data.dataset import Dataset, Sample
from captionlab.experiments.bench import gallery
from captionlab.experiments.latency import milliseconds
from captionlab.hardware import best_device
from captionlab.train.recipe import load_recipe
from captionlab.train.tasks import resolve, task_class
from captionlab.train.trainer import Trainer

# 2.6M parameters. It is fixed here, so that the figure stays comparable when recipes change.
RECIPE = """
kind = "diffusion"
masking = { share = 0.3, blocks = 0.2, masks = { salient = 0.4 }, null = 0.08 }
model = { length = 16, width = 192, blocks = 3, dropout = 0.2, loss = "cross-entropy" }
train = { steps = 3000, batch_size = 64, optimiser = "muon", warmup = 60, ema = 0.99 }
[data]
subject = "everyday"
tokenizer = "everyday-tokenizer"
min_count = 1
captions = 1
flip = true
"""
WORDS, WORDS_A_CAPTION, PHOTOS = 2100, 11, 2000


def measure(steps: int = 15) -> dict[str, float]:
    """The median step of 64 photos, with a caption each."""
    with tempfile.TemporaryDirectory() as folder, patch.dict(os.environ, CAPTIONLAB_CACHE=folder):
        (path := Path(folder) / "recipe.toml").write_text(RECIPE)
        recipe = resolve(load_recipe(path))
        task = task_class(recipe.kind)(recipe, _made_up_dataset())
        trainer = Trainer(task, Accelerator(cpu=best_device().type == "cpu"))
        step_ms = milliseconds(trainer.advance, steps)
    return {
        "parameters": sum(p.numel() for p in task.model.parameters()),
        "step_ms": step_ms,
        "captions_per_s": 1000 * recipe.train.batch_size / step_ms,
    }


def _made_up_dataset() -> Dataset:
    photos = gallery()
    rows = np.random.default_rng(0).integers(WORDS, size=(PHOTOS, WORDS_A_CAPTION))
    samples = [
        Sample(str(index), photos[index % len(photos)], (" ".join(f"w{word}" for word in row),))
        for index, row in enumerate(rows)
    ]
    return Dataset(photos[0].parent, "made up", samples, samples[:1], (), cropped=True)
