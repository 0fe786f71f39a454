"""Trains any captioning `Network` on the codes and captions of a dataset."""

from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import torch
from torch import Tensor, nn

from captionlab.data.dataset import Dataset, spread
from captionlab.data.text import Vocabulary, WordVocabulary
from captionlab.hardware import build_to_train
from captionlab.models.captioner import Captioner, build_network, load_captioner
from captionlab.models.network import Batch, Network, NetworkConfig
from captionlab.models.noise import Noise
from captionlab.models.settings import FAST, Settings
from captionlab.train.batches import Batches
from captionlab.train.captions import learnable, vocabulary_for, with_teachers_captions
from captionlab.train.recipe import Masking, Recipe
from captionlab.train.run import RunFolder
from captionlab.train.scorecard import Scorecard
from captionlab.train.start import inherit, inherited_config
from captionlab.train.subject import fitted_config, subject_for, taught_styles, with_taught_style
from captionlab.train.task import Task, Validation
from captionlab.train.verdict import TrainingVerdict
from captionlab.vision.encoder import Encoder
from captionlab.vision.tokenizer import Tokenizer, load_tokenizer

HELD_OUT_CAPTIONS = 96


class CaptionerTask(Task):
    """Validation scores the captions that the model writes at its default settings."""

    model: Network

    def __init__(self, recipe: Recipe, dataset: Dataset, last: Captioner | None = None) -> None:
        """A resumed run takes its shape, words and encoder from its `last` checkpoint."""
        super().__init__(recipe, dataset)
        self.subject = last.subject if last else subject_for(recipe, dataset)
        if not self.subject.detailed_words:
            self.recipe = recipe.model_copy(update={"data": recipe.data.replace(detailed=0)})
        if recipe.data.teacher:
            self.train = with_teachers_captions(self.train, recipe.data.teacher, dataset.cropped)
        if last:
            network = self._network(last.config, last.vocabulary, last.encoder.tokenizer)
            self.captioner = replace(last, network=network, card="")
        else:
            self.captioner = self._new_captioner(dataset)
        self.captioner.trained_on, self.model = dataset.root.name, self.captioner.network
        vocabulary, length = self.model.vocabulary, self.model.length
        self.train, self.notes = learnable(recipe.data, self.train, vocabulary, length)
        self.dataset = replace(dataset, train=self.train)
        # The baseline that ignores the photo is one of people's captions, not of a teacher's.
        self.scorecard = Scorecard(self.subject, dataset if recipe.data.teacher else self.dataset)
        self.score_help = self.scorecard.score_help
        # A loss that is one side of a contest says nothing of the captions.
        self.has_held_out_loss = tuple(self.phases(recipe.train.steps - 1)) == ("model",)

    @classmethod
    def resuming(cls, recipe: Recipe, dataset: Dataset, run: RunFolder) -> Self:
        return cls(recipe, dataset, load_captioner(run.folder / "last"))

    @cached_property
    def batches(self) -> Batches:
        return Batches(self.recipe, self.captioner, self.dataset)

    @cached_property
    def _held_out(self) -> Batches:
        """Validation photos, unmasked. The fewer they are, the more often each is drawn."""
        photos = spread(self.val, HELD_OUT_CAPTIONS // 2)
        data = self.recipe.data.replace(captions=HELD_OUT_CAPTIONS // len(photos))
        recipe = self.recipe.replace(data=data, masking=Masking(share=0, null=0))
        return Batches(recipe, self.captioner, replace(self.dataset, train=photos))

    def prepare(self) -> None:
        _ = self.batches

    def losses(self, indices: np.ndarray, noise: Noise, phase: str) -> dict[str, Tensor]:
        return self.model.losses(self.batch(indices, noise), noise, phase)

    def batch(self, indices: np.ndarray, noise: Noise) -> Batch:
        """Draw captions, a mirroring, paint and a mask for these photos."""
        return self.batches.draw(indices, noise, self.step >= self.recipe.masking.from_step)

    def validate(self, model: nn.Module) -> Validation:
        return self._validate(self._around(model))

    @torch.no_grad()
    def held_out_loss(self, model: nn.Module) -> float:
        assert isinstance(model, Network)
        photos = np.arange(len(self._held_out.samples))
        noise = Noise(((0, photo) for photo in photos.tolist()), self.captioner.device)
        losses = model.losses(self._held_out.draw(photos, noise), noise, "model")
        return float(losses.get("cross_entropy", losses["loss"]))

    def validate_stored(self, checkpoint: str | Path) -> Validation:
        return self._validate(load_captioner(checkpoint))

    def verdict(
        self, result: Validation, start: Sequence[float] | None, tried: int
    ) -> TrainingVerdict | None:
        return self.scorecard.verdict(result, start, tried)

    def export(self, model: nn.Module, folder: Path) -> None:
        self._around(model).write(folder)

    def parameter_groups(self) -> dict[str, list[nn.Parameter]]:
        return self.model.parameter_groups()

    def phases(self, step: int) -> Sequence[str]:
        return self.model.phases(step, self.recipe.train.steps)

    def _around(self, model: nn.Module) -> Captioner:
        assert isinstance(model, Network)
        return replace(self.captioner, network=model)

    def _validate(self, captioner: Captioner) -> Validation:
        photos = captioner.encoder.encode_samples(self.val, self.dataset.cropped)
        return self.scorecard.validation([result.caption for result in captioner.generate(photos)])

    def _new_captioner(self, dataset: Dataset) -> Captioner:
        recipe = self.recipe
        start = load_captioner(recipe.init) if recipe.init else None
        tokenizer, taught = self._tokenizer(start), taught_styles(recipe.data, self.train)
        config, before = inherited_config(recipe, start), start.config if start else None
        config = fitted_config(config, before, self.subject, dataset, taught)
        vocabulary = vocabulary_for(recipe.data, self.train, start.vocabulary if start else None)
        if recipe.data.detailed and isinstance(vocabulary, WordVocabulary):
            vocabulary = vocabulary.grown(self.subject.detailed_words, 1)
        network = self._network(config, vocabulary, tokenizer)
        if start:
            inherit(network, start, config)
        defaults = start.defaults if start else Settings()
        if start and len(vocabulary) > len(start.vocabulary):
            defaults = defaults.replace(grounding=0)  # The reader would doubt every new word.
        defaults = with_taught_style(defaults.replace(**recipe.sampling), config, taught)
        encoder = Encoder(tokenizer, self.subject)
        fast = {**(start.fast if start else FAST), **recipe.fast}
        Settings.parse(fast, "fast.")
        return Captioner(recipe.kind, recipe.kind, config, network, encoder, defaults, fast=fast)

    def _network(
        self, config: NetworkConfig, vocabulary: Vocabulary, tokenizer: Tokenizer
    ) -> Network:
        kind = self.recipe.kind
        return build_to_train(lambda: build_network(kind, config, vocabulary, tokenizer))

    def _tokenizer(self, start: Captioner | None) -> Tokenizer:
        data = self.recipe.data
        if data.uses_vqgan:
            from captionlab.vision.vqgan import VqganTokenizer

            return VqganTokenizer.from_weights(data.vqgan_weights, data.vqgan_table, self.train)
        if start and data.tokenizer == "tokenizer":
            return start.encoder.tokenizer
        return load_tokenizer(data.tokenizer)
