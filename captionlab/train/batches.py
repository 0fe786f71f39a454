"""Draws a captioner's training batches: targets in each style, a mirroring, paint and a mask."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial

import numpy as np
import torch
from torch import Tensor

from captionlab.data.dataset import Dataset
from captionlab.data.text import PAD
from captionlab.errors import UserError
from captionlab.models.captioner import Captioner
from captionlab.models.network import Batch
from captionlab.models.noise import Noise
from captionlab.subject import subject_named
from captionlab.train.consensus import consensus_targets
from captionlab.train.masking import draw_masks, draw_seen
from captionlab.train.recipe import Recipe
from captionlab.train.subject import CONSENSUS, DETAILED, folder_of


@dataclass(frozen=True)
class Draft:
    """A batch as NumPy arrays, before its image masks are drawn. See `Batch` for their shapes."""

    indices: np.ndarray  # (B,): its photos, among `Batches.samples`
    flipped: np.ndarray  # (B,) bool: whether `codes` is mirrored
    streams: Sequence[np.random.Generator]  # Row i draws from stream i alone, or runs won't repeat.
    codes: np.ndarray
    tokens: np.ndarray
    style: np.ndarray
    detailed: np.ndarray  # (B, C) bool: the captions that `data.detailed` leaves to the subject
    paint: np.ndarray  # all false until a subject paints
    word_shares: np.ndarray
    choices: np.ndarray | None
    extras: dict[str, np.ndarray] = field(default_factory=dict)


class Targets:
    """`Subject.targets` makes one for a run. This one leaves people's captions as they are."""

    def revise(self, draft: Draft) -> None:
        """Change the draft's arrays in place, and add any `extras` for the subject's readers."""

    def revise_choices(self, choices: np.ndarray) -> None:
        """Change all photos' (photos, `Network.choices`, L) targets in place, before training."""


class Batches:
    """The training photos of a dataset, as codes and tokens. A subject's `Targets` may read all."""

    def __init__(self, recipe: Recipe, captioner: Captioner, dataset: Dataset) -> None:
        if recipe.data.jitter and (recipe.masking.paint or captioner.regions):
            raise UserError(
                "data.jitter moves the codes away from the parts and the paint that training "
                "marks. Set it to 0, or else masking.paint = 0 and model.parts = false."
            )
        self.recipe, self.captioner, self.dataset = recipe, captioner, dataset
        self.samples, self.network = dataset.train, captioner.network
        self.grid = captioner.encoder.tokenizer.grid
        self.records = captioner.encoder.records(self.samples, dataset.cropped)

        vocabulary, length = captioner.vocabulary, captioner.network.length
        captions = [sample.captions for sample in self.samples]
        # Photo i's captions are the rows of `tokens` from `starts[i]` to `starts[i + 1]`.
        self.starts = np.cumsum([0, *map(len, captions)])
        encoded = (vocabulary.encode(text, length) for own in captions for text in own)
        self.tokens = np.fromiter(encoded, np.dtype(("i4", length)), self.starts[-1])
        self.styles = np.zeros(len(self.samples), np.int64)  # of each photo's own captions
        if recipe.data.folder_styles:
            self.styles[:] = [captioner.config.style_index(folder_of(s)) for s in self.samples]
        self.pairs = _commonest_pairs(self.tokens, getattr(captioner.config, "word_pairs", 0))
        if recipe.data.consensus:
            self.consensus = consensus_targets(self.tokens, self.starts, vocabulary)

        # A network that started from another subject's keeps that subject's readers to teach.
        subject = subject_named(captioner.config.reader_subject or captioner.subject.name)
        self.targets: Targets = subject.targets(self) or Targets()
        if self.network.choices:
            turns = np.arange(self.network.choices) % np.diff(self.starts)[:, None]
            self.choices = self.tokens[self.starts[:-1, None] + turns]
            self.targets.revise_choices(self.choices)
            self.network.prepare_for_choices(torch.from_numpy(self.choices))

    def draw(self, indices: np.ndarray, noise: Noise, masked: bool = True) -> Batch:
        """A feature that the recipe leaves off draws no numbers, so older runs resume alike."""
        draft = self._draft(indices, noise)
        self.targets.revise(draft)
        tensor = partial(torch.as_tensor, device=noise.device)
        codes, paint = tensor(draft.codes), tensor(draft.paint)
        salience = partial(self._salience, codes, paint)
        hidden = draw_masks(noise, self.grid, self.recipe.masking, codes, salience)
        return Batch(
            codes=codes,
            hidden=hidden | paint if masked else paint,
            tokens=tensor(draft.tokens).long(),
            style=tensor(draft.style),
            word_shares=tensor(draft.word_shares),
            paint=paint,
            seen=draw_seen(noise, self.grid, self.recipe.masking),
            choices=None if draft.choices is None else tensor(draft.choices).long(),
            extras={name: tensor(array) for name, array in draft.extras.items()},
        )

    def own_tokens(self, photo: int) -> np.ndarray:
        """(captions, L): people's captions of one photo."""
        return self.tokens[self.starts[photo] : self.starts[photo + 1]]

    def _draft(self, indices: np.ndarray, noise: Noise) -> Draft:
        data, style_index = self.recipe.data, self.captioner.config.style_index
        flip, which, kind = noise.uniform(3, data.captions).cpu().numpy().transpose(1, 0, 2)
        flipped = (flip[:, 0] < 0.5) & data.flip
        maps = self.records[indices]["codes"].astype(np.int64).reshape(-1, self.grid, self.grid)
        codes = np.where(flipped[:, None, None], maps[:, :, ::-1], maps)
        if data.jitter:
            codes = _jittered(codes, data.jitter * (2 * noise.uniform(2, 2).cpu().numpy() - 1))

        first, count = self.starts[indices, None], np.diff(self.starts)[indices, None]
        rows = first + (which * count).astype(np.int64)
        agreed, detailed = kind < data.consensus, kind >= 1 - data.detailed
        if data.consensus:
            picks = (which.astype(float) * self.consensus.shape[1]).astype(np.int64)
            rows = np.where(agreed, self.consensus[indices[:, None], picks], rows)
        style = np.where(detailed, style_index(DETAILED), self.styles[indices, None])
        return Draft(
            indices=indices,
            flipped=flipped,
            streams=noise.streams,
            codes=codes.reshape(len(codes), -1),
            tokens=self.tokens[rows],
            style=np.where(agreed, style_index(CONSENSUS), style),
            detailed=detailed,
            paint=np.zeros((len(codes), self.grid**2), bool),
            word_shares=self._word_shares(indices),
            choices=self.choices[indices] if self.network.choices else None,
        )

    @torch.no_grad()
    def _salience(self, codes: Tensor, paint: Tensor, rows: Tensor) -> Tensor:
        return self.network.salience(codes[rows], paint[rows])

    def _word_shares(self, indices: np.ndarray) -> np.ndarray:
        size = len(self.network.vocabulary)
        shares = np.zeros((len(indices), size + len(self.pairs)), np.float32)
        for row, own in zip(shares, map(self.own_tokens, indices), strict=True):
            for caption in own:
                row[caption] += 1 / len(own)  # A word that a caption repeats counts once.
            row[size:] = (_pair_ids(own)[..., None] == self.pairs).any(1).mean(0)
        shares[:, PAD] = 0
        return shares.clip(max=1)


def _pair_ids(tokens: np.ndarray) -> np.ndarray:
    """(captions, L − 1): one number for each two tokens in a row, or 0 from a caption's end."""
    first, second = tokens[:, :-1].astype(np.int64), tokens[:, 1:]
    return np.where(second == PAD, 0, first << 32 | second)


def _commonest_pairs(tokens: np.ndarray, count: int) -> np.ndarray:
    """(count,) `_pair_ids`. If the captions have fewer, the rest match no pair."""
    pairs = _pair_ids(tokens if count else tokens[:0])
    ids, uses = np.unique(pairs[pairs > 0], return_counts=True)
    return np.append(ids[np.argsort(-uses, kind="stable")], np.full(count, -1))[:count]


def _jittered(maps: np.ndarray, amounts: np.ndarray) -> np.ndarray:
    """Resample (B, grid, grid) maps. `amounts` is (B, stretch or shift, down or across)."""
    grid = maps.shape[-1]
    centre = (grid - 1) / 2
    stretch, shift = amounts[:, 0, :, None], amounts[:, 1, :, None]
    sources = (np.arange(grid) - centre) * (1 + stretch) + centre + shift * grid
    rows, columns = sources.round().astype(int).clip(0, grid - 1).transpose(1, 0, 2)
    return np.asarray(maps[np.arange(len(maps))[:, None, None], rows[..., None], columns[:, None]])
