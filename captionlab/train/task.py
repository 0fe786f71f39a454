"""What the training loop needs to know about the thing that it trains."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path, PurePosixPath
from typing import Self

import numpy as np
from torch import Tensor, nn

from captionlab.data.dataset import Dataset
from captionlab.models.noise import Noise
from captionlab.schema import Schema
from captionlab.train.recipe import Recipe
from captionlab.train.run import RunFolder
from captionlab.train.verdict import TrainingVerdict


@dataclass(frozen=True)
class Validation:
    """`score` picks the best checkpoint; higher is better. It is None if it cannot be measured."""

    score: float | None
    metrics: dict[str, float]
    samples: list[dict[str, str]] = field(default_factory=list)  # id, caption, reference
    captions: list[str] = field(default_factory=list)  # a captioner's, for every photo
    by_photo: list[float] = field(default_factory=list)  # and the score of each

    @property
    def figures(self) -> dict[str, float]:
        return self.metrics if self.score is None else {"score": self.score, **self.metrics}


class Task(ABC):
    """A model with its data. Construction runs under a fixed seed, and sets `model`."""

    Config: type[Schema]  # the recipe's [model] table
    step = 0  # the number of steps done, which the trainer keeps up to date
    model: nn.Module
    score_help = ""  # a sentence or two on what `Validation.score` is
    has_held_out_loss = False

    def __init__(self, recipe: Recipe, dataset: Dataset) -> None:
        self.recipe = recipe
        self.train, self.val = dataset.train, dataset.val
        self.notes: list[str] = []  # what it leaves out of the data

    @classmethod
    def resuming(cls, recipe: Recipe, dataset: Dataset, run: RunFolder) -> Self:
        """The task of a run that goes on. The trainer then loads the weights."""
        return cls(recipe, dataset)

    @cached_property
    def epoch(self) -> np.ndarray:
        """Indices into `self.train`, each as often as `data.repeats` asks for its photo."""
        counts = np.ones(len(self.train), np.int64)
        for folder, count in self.recipe.data.repeats.items():
            counts[[PurePosixPath(photo.id).is_relative_to(folder) for photo in self.train]] = count
        return np.repeat(np.arange(len(self.train)), counts)

    @abstractmethod
    def losses(self, indices: np.ndarray, noise: Noise, phase: str) -> dict[str, Tensor]:
        """`loss`, a mean over these photos of `self.train`, and any other scalars to log.

        `noise` has a row a photo, and `noise.device` is where the model is. Drawing from it alone
        is what makes a run repeat across resumes and across numbers of processes.
        """

    @abstractmethod
    def validate(self, model: nn.Module) -> Validation:
        """Score an averaged copy of `self.model` on `self.val`."""

    @abstractmethod
    def export(self, model: nn.Module, folder: Path) -> None:
        """Write that copy as a checkpoint folder."""

    def held_out_loss(self, model: nn.Module) -> float:
        """The loss on `self.val`, with the same draws each time. `train.blend` needs it."""
        raise NotImplementedError

    def validate_stored(self, checkpoint: str | Path) -> Validation | None:
        """Score another model as `validate` would, such as the one that the run starts from."""
        return None

    def verdict(
        self, result: Validation, start: Sequence[float] | None, tried: int
    ) -> TrainingVerdict | None:
        """Whether the best of `tried` checkpoints beats its rivals. `start` is a `by_photo`."""
        return None

    def prepare(self) -> None:  # noqa: B027
        """Slow work that only training needs. A person sees the first validation before it."""

    def parameter_groups(self) -> dict[str, list[nn.Parameter]]:
        """The parameters of each phase. Every phase has its own optimiser."""
        return {"model": list(self.model.parameters())}

    def phases(self, step: int) -> Sequence[str]:
        """The phases to update, in order, at this step (from 0)."""
        return ("model",)
