"""Trains any captioning `Network` on the codes and captions of a dataset."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from captionlab.data.dataset import Dataset, spread
from captionlab.data.text import PAD, ClipVocabulary, Vocabulary, WordVocabulary
from captionlab.errors import UserError
from captionlab.evaluation.metrics import quick_scores
from captionlab.models.captioner import Captioner, load_captioner, network_class
from captionlab.models.network import Batch, Network
from captionlab.models.noise import Noise
from captionlab.models.settings import STYLES, Settings
from captionlab.train.consensus import consensus_targets
from captionlab.train.masking import draw_masks
from captionlab.train.recipe import Recipe
from captionlab.train.task import Task, Validation
from captionlab.vision.encoder import Encoder
from captionlab.vision.tokenizer import Tokenizer, load_tokenizer

VALIDATION_STEPS = 12  # Few diffusion steps rank checkpoints as well as many.
SAMPLES = 6


class CaptionerTask(Task):
    """The best checkpoint has the highest CIDEr + 100 × colour F1."""

    model: Network

    def __init__(self, recipe: Recipe, dataset: Dataset) -> None:
        super().__init__(recipe, dataset)
        self.captioner = self._build(load_captioner(recipe.init) if recipe.init else None)
        self.model = self.captioner.network
        encoder, vocabulary = self.captioner.encoder, self.captioner.vocabulary
        self.records = encoder.records(self.train, dataset.cropped)
        self.val_photos = encoder.encode_samples(self.val, dataset.cropped)
        captions = [sample.captions for sample in self.train]
        self.starts = np.cumsum([0, *map(len, captions)])
        encoded = (vocabulary.encode(text, self.model.length) for own in captions for text in own)
        self.tokens = np.fromiter(encoded, np.dtype(("i4", self.model.length)), self.starts[-1])
        if recipe.data.consensus:
            self.consensus = consensus_targets(self.tokens, self.starts, captions, vocabulary)

    def losses(self, indices: np.ndarray, noise: Noise, phase: str) -> dict[str, Tensor]:
        return self.model.losses(self.batch(indices, noise), noise, phase)

    def batch(self, indices: np.ndarray, noise: Noise) -> Batch:
        """Draw captions, a mirroring and a mask for these photos."""
        data, grid = self.recipe.data, self.captioner.encoder.tokenizer.grid
        flip, which, kind = noise.uniform(3, data.captions).cpu().numpy().transpose(1, 0, 2)
        codes = self.records[indices]["codes"].astype(np.int64).reshape(-1, grid, grid)
        if data.flip:
            codes = np.where(flip[:, :1, None] < 0.5, codes[:, :, ::-1], codes)
        first, count = self.starts[indices, None], np.diff(self.starts)[indices, None]
        rows = first + (which * count).astype(np.int64)
        agreed = kind < data.consensus
        if data.consensus:
            picks = (which.astype(float) * self.consensus.shape[1]).astype(np.int64)
            rows = np.where(agreed, self.consensus[indices[:, None], picks], rows)
        style = np.where(agreed, STYLES.index("consensus"), STYLES.index("human"))
        tensor = partial(torch.as_tensor, device=noise.device)
        return Batch(
            codes=tensor(codes).flatten(1),
            hidden=draw_masks(noise, grid, self.recipe.masking),
            tokens=tensor(self.tokens[rows]).long(),
            style=tensor(style),
            word_shares=tensor(self._word_shares(indices)),
        )

    def validate(self, model: nn.Module) -> Validation:
        defaults = self.captioner.defaults
        quick = defaults.replace(steps=min(defaults.steps, VALIDATION_STEPS), samples=1)
        captions = [r.caption for r in self._around(model).generate(self.val_photos, quick)]
        metrics = quick_scores(captions, [sample.captions for sample in self.val])
        written = {sample.id: caption for sample, caption in zip(self.val, captions, strict=True)}
        samples = [
            {"id": sample.id, "caption": written[sample.id], "reference": sample.captions[0]}
            for sample in spread(self.val, SAMPLES)
        ]
        return Validation(metrics["cider"] + 100 * metrics["colour_f1"], metrics, samples)

    def export(self, model: nn.Module, folder: Path) -> None:
        self._around(model).save(folder)

    def parameter_groups(self) -> dict[str, list[nn.Parameter]]:
        return self.model.parameter_groups()

    def phases(self, step: int) -> Sequence[str]:
        return self.model.phases(step, self.recipe.train.steps)

    def _around(self, model: nn.Module) -> Captioner:
        assert isinstance(model, Network)
        return replace(self.captioner, network=model)

    def _word_shares(self, indices: np.ndarray) -> np.ndarray:
        shares = np.zeros((len(indices), len(self.captioner.vocabulary)), np.float32)
        for row, index in zip(shares, indices, strict=True):
            own = self.tokens[self.starts[index] : self.starts[index + 1]]
            for caption in own:
                row[caption] += 1 / len(own)  # A repeated index counts once.
        shares[:, PAD] = 0
        return shares.clip(max=1)

    def _build(self, start: Captioner | None) -> Captioner:
        recipe = self.recipe
        if start and start.kind != recipe.kind:
            raise UserError(
                f"init is a {start.kind} model, and the recipe's kind is {recipe.kind}."
            )
        build = network_class(recipe.kind)
        inherited = start.config.model_dump() if start else {}
        config = build.Config.parse(inherited | recipe.model, "model.")
        tokenizer = self._tokenizer(start)
        network = build(config, self._vocabulary(start), tokenizer.vectors, tokenizer.grid)
        if start:
            _inherit(network, start.network)
        defaults = (start.defaults if start else Settings()).replace(**recipe.sampling)
        encoder = Encoder(tokenizer, recipe.data.birds)
        return Captioner(recipe.kind, recipe.kind, config, network, encoder, defaults)

    def _tokenizer(self, start: Captioner | None) -> Tokenizer:
        data = self.recipe.data
        if data.tokenizer == "vqgan":
            from captionlab.vision.vqgan import VqganTokenizer

            return VqganTokenizer.from_weights(data.vqgan_weights, data.vqgan_table, self.train)
        if start and data.tokenizer == "tokenizer":
            return start.encoder.tokenizer
        return load_tokenizer(data.tokenizer)

    def _vocabulary(self, start: Captioner | None) -> Vocabulary:
        data = self.recipe.data
        fresh = ClipVocabulary if data.vocabulary == "clip-bpe" else WordVocabulary
        base = start.vocabulary if start else fresh()
        if not isinstance(base, WordVocabulary):
            return base
        grown = base.grown((text for s in self.train for text in s.captions), data.min_count)
        if len(grown) <= len(WordVocabulary()):
            raise UserError(f"No word occurs {data.min_count} times. Lower data.min_count.")
        return grown


def _inherit(network: Network, start: Network) -> None:
    """Copy the weights of `start`. The rows of new words keep their fresh values."""
    state, known = network.state_dict(), len(start.vocabulary)
    added = len(network.vocabulary) - known
    for key, old in start.state_dict().items():
        new = state.get(key)
        if new is None or start.is_training_only(key):
            continue
        if new.shape == old.shape:
            new.copy_(old)
        elif new.shape == (len(old) + added, *old.shape[1:]):
            new[:known] = old[:known]
            new[known + added :] = old[known:]  # such as [MASK], which follows the words
        else:
            raise UserError(f"The recipe changes the shape of {key}, so init cannot fill it.")
