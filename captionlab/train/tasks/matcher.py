"""Training the matcher: a contrastive loss between photos and their captions."""

from collections import Counter
from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captionlab.data.dataset import Dataset
from captionlab.evaluation.judges.matcher import (
    DualEncoder,
    Matcher,
    MatcherConfig,
    pair_accuracy,
    phrases_of,
)
from captionlab.hardware import build_to_train
from captionlab.models.noise import Noise
from captionlab.train.recipe import Recipe
from captionlab.train.task import Task, Validation
from captionlab.vision.resnet import GRID, WIDTH, cached_cells


class MatcherTask(Task):
    Config = MatcherConfig
    score_help = "The score is how often a caption fits its own photo better than another."
    model: DualEncoder

    def __init__(self, recipe: Recipe, dataset: Dataset) -> None:
        super().__init__(recipe, dataset)
        self.config = MatcherConfig.parse(recipe.model)
        counts = Counter(p for s in self.train for text in s.captions for p in phrases_of(text))
        common = [phrase for phrase, _ in counts.most_common(self.config.phrases)]
        self.model = build_to_train(lambda: DualEncoder(self.config, common))
        self.captions = [[self.model.phrase_ids(text) for text in s.captions] for s in self.train]
        self.cells = cached_cells(self.train)
        some = torch.from_numpy(self.cells[:: len(self.train) // 500 + 1]["cells"].astype("f4"))
        self.model.centre.copy_(some.mean((0, 1)))
        self.model.spread.copy_(some.std((0, 1)).clamp(min=0.1))

    def losses(self, indices: np.ndarray, noise: Noise, phase: str) -> dict[str, Tensor]:
        rate, each = self.config.dropout, self.recipe.data.captions
        kept = (noise.uniform(1, WIDTH) >= rate) * (noise.uniform(GRID**2, 1) >= rate)
        photos = self.model.photos(self.cells[indices], kept / (1 - rate))
        groups = [self.captions[index] for index in indices]
        drawn = zip(groups, noise.uniform(each).tolist(), strict=True)
        texts = self.model.texts([g[int(u * len(g))] for g, draws in drawn for u in draws])
        logits = texts @ photos.T / self.config.temperature  # (B·C, B)
        owners = torch.arange(len(indices), device=logits.device).repeat_interleave(each)
        finds_photo = F.cross_entropy(logits, owners)
        finds_caption = F.nll_loss(logits.log_softmax(0), owners)
        return {"loss": (finds_photo + finds_caption) / 2}

    def validate(self, model: nn.Module) -> Validation:
        assert isinstance(model, DualEncoder)
        accuracy = pair_accuracy(Matcher(model), self.val)
        return Validation(accuracy, {"pair_accuracy": accuracy})

    def export(self, model: nn.Module, folder: Path) -> None:
        assert isinstance(model, DualEncoder)
        model.save(folder)
