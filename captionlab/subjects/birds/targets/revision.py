"""Puts paint and detailed targets into training batches of birds."""

from collections.abc import Mapping

import numpy as np
import torch

from captionlab.data.text import UNKNOWN
from captionlab.subjects.birds.captionant import BirdCaptionAnt
from captionlab.subjects.birds.part_reader import Beliefs, beliefs_of
from captionlab.subjects.birds.parts import LOCATED, PARTS, describable, part_points
from captionlab.subjects.birds.targets.detailed import compose
from captionlab.subjects.birds.targets.painting import Sight, draw_paint, sight
from captionlab.subjects.birds.targets.phrases import Descriptions
from captionlab.train.batches import Batches, Draft, Targets

PAINTED_CHOICES = 8  # a painted photo's choices are drawn anew, so only this many differ


class BirdTargets(Targets):
    """Its extras are laid out by today's `LOCATED`, `PARTS` and `COLOURS`.

    - `points`, (B, P, N + 1): where each located part is; the last entry is "out of sight"
    - `unseen`, (B, P) bool: `Sight.unseen`
    - `support`, (B, parts, colours): the chance that people make each claim
    """

    def __init__(self, batches: Batches) -> None:
        self.captioner, self.recipe, self.grid = batches.captioner, batches.recipe, batches.grid
        self.points = None
        if getattr(self.captioner.config, "parts", False):
            framed = self.captioner.encoder.tokenizer.framed
            self.points = part_points(batches.dataset, batches.samples, framed)
        network = self.captioner.network
        learns_claims = isinstance(network, BirdCaptionAnt) and network.learns_claims
        self.has_support = self.points is not None or learns_claims
        if self.has_support or self.recipe.data.detailed:
            self.descriptions = Descriptions(batches.samples)

    def revise(self, draft: Draft) -> None:
        if self.has_support:
            support = self.descriptions.support[draft.indices]
            draft.extras["support"] = support.reshape(len(support), len(PARTS), -1)
        seen = np.ones((len(draft.indices), len(LOCATED)), bool)
        partly = np.zeros(len(draft.indices), bool)
        if self.points is not None:
            shown = self._paint(draft, self.points[draft.indices])
            draft.extras.update(points=shown.points, unseen=shown.unseen)
            seen, partly = shown.seen, np.asarray(shown.unseen.any(1) & shown.seen.any(1))
        # In every style, a caption of a painted photo names only what is left.
        rewritten = draft.detailed | partly[:, None]
        if not rewritten.any():
            return
        beliefs = self._beliefs(draft)
        for row in np.flatnonzero(rewritten.any(1)).tolist():
            found = describable(seen[row] & beliefs.seen[row])
            parts = {part: part in found for part in describable(seen[row])}
            about = (draft.indices[row], parts, beliefs.claims[row], draft.streams[row])
            columns = rewritten[row]
            draft.tokens[row, columns] = self._composed(draft.tokens[row, columns], *about)
            if draft.choices is not None and partly[row]:
                few = self._composed(draft.choices[row, :PAINTED_CHOICES], *about)
                draft.choices[row] = np.resize(few, draft.choices[row].shape)

    def revise_choices(self, choices: np.ndarray) -> None:
        """They are drawn once, before the network believes anything, so they go by people alone."""
        count = round(self.recipe.data.detailed * choices.shape[1])
        for photo, own in enumerate(choices if count else ()):
            parts = list(PARTS)
            if self.points is not None:
                clear = np.zeros((1, self.grid**2), bool)
                parts = describable(sight(self.points[[photo]], clear, self.grid).seen[0])
            found = dict.fromkeys(parts, True)
            support, stream = self.descriptions.support[photo], np.random.default_rng(photo)
            own[:count] = self._composed(own[:count], photo, found, support, stream)

    def _paint(self, draft: Draft, points: np.ndarray) -> Sight:
        points[draft.flipped, :, 0] = 1 - 1e-6 - points[draft.flipped, :, 0]
        for row, stream in enumerate(draft.streams):
            if stream.random() < self.recipe.masking.paint:
                draft.paint[row] = draw_paint(points[row], self.grid, stream)
        return sight(points, draft.paint, self.grid)

    def _beliefs(self, draft: Draft) -> Beliefs:
        """The network's own, as it stands. One without a part reader believes what people say."""
        if getattr(self.captioner.config, "parts", False):
            codes, paint = torch.as_tensor(draft.codes), torch.as_tensor(draft.paint)
            return beliefs_of(self.captioner, codes, paint)
        seen = np.ones((len(draft.indices), len(LOCATED)), bool)
        return Beliefs(self.descriptions.support[draft.indices], seen)

    def _composed(
        self,
        tokens: np.ndarray,
        photo: int,
        parts: Mapping[str, bool],
        beliefs: np.ndarray,
        stream: np.random.Generator,
    ) -> np.ndarray:
        """New (count, L) targets. A row of `tokens` stays if there is none in the model's words."""
        count, length = tokens.shape
        captions = compose(self.descriptions, photo, parts, beliefs, count, length, stream)
        encoded = (self.captioner.vocabulary.encode(caption, length) for caption in captions)
        rows = zip(captions, encoded, tokens, strict=True)
        return np.array([ids if text and UNKNOWN not in ids else old for text, ids, old in rows])
