"""Finds a bird's parts in its code map, so that a captioner knows which of them paint covers.

The codes around a painted head still hint at its colour, and a model that is only shown [MASK]
codes goes on describing it. This one is also told which parts it cannot see.
"""

from collections.abc import Mapping, Sequence
from itertools import compress, product
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor, nn

from captionlab.data.colours import COLOURS
from captionlab.data.text import Vocabulary
from captionlab.errors import UserError
from captionlab.models.captioner import Captioner
from captionlab.models.code_reader import (
    CodeReader,
    Condition,
    Dropout,
    EmbeddedCodes,
    ReaderConfig,
    no_dropout,
)
from captionlab.models.network import Batch, Extras
from captionlab.subject import Lists
from captionlab.subjects.birds.claims import Claim, claims_of, mentions_of
from captionlab.subjects.birds.parts import LOCATED, PARTS, REGIONS, box_around

# What the weights are laid out by today. A checkpoint stores its own lists, which may differ.
LISTS = {"located": LOCATED, "parts": tuple(PARTS), "colours": COLOURS}
# The parts whose chance of being in sight a caption is told. Older checkpoints have none.
SIGHTED = {"sighted": LOCATED}

CHANNELS, PART_WIDTH = 32, 40
DILATIONS = (1, 2, 4, 2, 1)
SEEN = 0.6  # a part counts as seen when it is this likely to lie on an unpainted code
# When captioning, the signal that a part is unseen is made this much stronger than in training.
# At 1, about one caption in eight still names a painted wing or belly.
EMPHASIS = 1.4
LOSS_WEIGHT = 0.3  # of each of its losses
SURELY_SEEN = 0.7  # the chance of being in sight that a part needs to be worth describing
WORTH_CLAIMING = 0.55  # the support above which a caption should make a claim

Found = tuple[Tensor, ...]  # See `PartReader`.


class Beliefs(NamedTuple):
    """What a network makes of B birds before it writes a word, laid out by today's lists."""

    claims: np.ndarray  # (B, claims): the chance that people make each of `CLAIMS`
    seen: np.ndarray  # (B, P) bool: the `LOCATED` parts that it is sure are in sight


class PartReader(nn.Module):
    """A small convolutional part finder, and a summary of the codes at each part.

    It finds three things: (B, P, N + 1) logits of each part's place, of which the last is "out of
    sight"; (B, P) flags of the unseen parts, all false unless paint covers some part; and the
    (B, P) chance that each part is in sight and clear of paint.
    """

    def __init__(self, lists: Lists, code_width: int, grid: int, width: int) -> None:
        super().__init__()
        require_lists(lists)
        self.lists, self.grid, located = lists, grid, len(lists["located"])
        self.embed = nn.Linear(code_width, CHANNELS)
        self.paint = nn.Parameter(torch.zeros(CHANNELS))
        self.places = nn.Parameter(0.1 * torch.randn(grid * grid, CHANNELS))
        self.layers = nn.ModuleList(
            nn.Conv2d(CHANNELS, CHANNELS, 3, padding=d, dilation=d) for d in DILATIONS
        )
        self.heat = nn.Linear(CHANNELS, located)
        self.absent = nn.Parameter(torch.zeros(located))
        self.scores = nn.Linear(width, located)
        self.narrow = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, PART_WIDTH), nn.GELU())
        self.summarise = nn.Linear(located * PART_WIDTH, width)
        self.flags = nn.Parameter(0.3 * torch.randn(located, width))
        self.claims = nn.Linear(width, len(lists["parts"]) * len(lists["colours"]))
        nn.init.constant_(self.claims.bias, -3.0)
        self.sighted = [lists["located"].index(part) for part in lists.get("sighted", ())]
        if self.sighted:
            self.doubts = nn.Parameter(0.3 * torch.randn(len(self.sighted), width))

    def locate(self, vectors: Tensor, paint: Tensor) -> Found:
        """From (B, N, ·) code vectors, of which the (B, N) `paint` ones are not looked at."""
        x = torch.where(paint[..., None], self.paint, self.embed(vectors)) + self.places
        x = x.mT.unflatten(-1, (self.grid, self.grid))
        for layer in self.layers:
            x = x + layer(F.gelu(x))
        heat = self.heat(F.gelu(x).flatten(2).mT).mT.float()  # (B, P, N)
        logits = torch.cat([heat, self.absent[:, None].expand(len(heat), -1, 1)], -1)
        chances = logits.softmax(-1)[..., :-1]
        covered = (chances * paint[:, None]).sum(-1)
        in_sight = (chances.sum(-1) - covered).detach()
        unseen = (in_sight < SEEN) & (covered > 1 - SEEN).any(-1, keepdim=True)
        return logits, unseen, in_sight

    def weights(self, values: Tensor, found: Found) -> Tensor:
        """(B, P, N): how much each part draws on each of the (B, N, D) codes."""
        logits, _, _ = found
        # Only the part points teach the finder, so its maps stay maps of the parts.
        weights: Tensor = (logits[..., :-1].detach() + self.scores(values).mT).softmax(-1)
        return weights

    def forward(self, values: Tensor, found: Found, drop: Dropout) -> Tensor:
        """(B, D), to add to the summary. With no part left to see, the model guesses at all."""
        pooled = self.narrow(self.weights(values, found) @ values)  # (B, P, PART_WIDTH)
        _, unseen, in_sight = found
        flagged = unseen & ~unseen.all(-1, keepdim=True)
        signal = flagged.to(values.dtype) @ self.flags * (1 if self.training else EMPHASIS)
        if self.sighted:
            signal = signal + (1 - in_sight[:, self.sighted]).to(values.dtype) @ self.doubts
        summary: Tensor = self.summarise(drop(pooled.flatten(1))) + signal
        return summary

    def claim_logits(self, summary: Tensor) -> Tensor:
        """(…, parts, colours): the log-odds that people give each part each colour."""
        logits: Tensor = self.claims(summary).float().unflatten(-1, (len(self.lists["parts"]), -1))
        return logits

    def corrected(self, found: Found, extras: Extras) -> Found:
        """The caption is told the truth about what is unseen, so that it learns to obey."""
        if "unseen" not in extras:
            return found
        logits, _, in_sight = found
        return logits, as_stored(extras["unseen"], self.lists, "located"), in_sight

    def losses(self, found: Found, summary: Tensor, extras: Extras) -> dict[str, Tensor]:
        """The cross-entropy of the part points, and of the claims about the parts that are seen."""
        if "points" not in extras:
            return {}
        logits, unseen, _ = self.corrected(found, extras)
        places = as_stored(extras["points"], self.lists, "located")
        points = -(places * logits.log_softmax(-1)).sum(-1).mean()
        support = as_stored(extras["support"], self.lists, "parts", "colours")
        each = F.binary_cross_entropy_with_logits(
            self.claim_logits(summary), support, reduction="none"
        ).sum(-1)
        seen = torch.ones_like(each, dtype=torch.bool)
        seen[:, [self.lists["parts"].index(part) for part in self.lists["located"]]] = ~unseen
        return {"points": LOSS_WEIGHT * points, "claims": LOSS_WEIGHT * (each * seen).mean()}


class BirdReader(CodeReader):
    """The code reader of a network with `model.parts`: its summary also tells of each part."""

    regions = tuple(REGIONS)

    def __init__(
        self, config: ReaderConfig, code_vectors: Tensor, grid: int, width: int, words: int
    ) -> None:
        super().__init__(config, code_vectors, grid, width, words)
        self.lists, self.grid, self.needs_paint = config.lists, grid, config.parts_need_paint
        self.parts = PartReader(config.lists, code_vectors.shape[1], grid, width)

    def embed_codes(self, codes: Tensor, paint: Tensor | None = None) -> EmbeddedCodes:
        embedded = super().embed_codes(codes, paint)
        return embedded._replace(found=self.parts.locate(self.vectors[codes], embedded.paint))

    def forward(
        self, embedded: EmbeddedCodes, masked: Tensor | None = None, drop: Dropout = no_dropout
    ) -> Condition:
        embedded = self.with_mask(embedded, masked)
        condition = super().forward(embedded, drop=drop)
        if not embedded.found:
            return condition
        parts_count = embedded.paint.any(-1, keepdim=True) | (not self.needs_paint)
        of_parts = self.parts(self._values(embedded), embedded.found, drop)
        return condition._replace(summary=condition.summary + parts_count * of_parts)

    def summary(self, codes: Tensor, paint: Tensor) -> Tensor:
        if not self.needs_paint or paint.any():
            return super().summary(codes, paint)
        # The parts would not count, so the time to find them is saved.
        condition: Condition = self(super().embed_codes(codes, paint))
        return condition.summary

    def read_batch(self, batch: Batch, drop: Dropout) -> tuple[Condition, dict[str, Tensor]]:
        """It reads the whole map, whatever `Batch.seen` is, since parts may lie anywhere."""
        embedded = self.embed_codes(batch.codes, batch.paint)
        told = embedded._replace(found=self.parts.corrected(embedded.found, batch.extras))
        condition = self(told, batch.hidden, drop)
        return condition, self.parts.losses(embedded.found, condition.summary, batch.extras)

    def pools(self, embedded: EmbeddedCodes) -> Tensor:
        usual = super().pools(embedded)
        return torch.cat([usual, self.parts.weights(self._values(embedded), embedded.found)], 1)

    def pick(
        self, captions: Sequence[str], summary: Tensor, vocabulary: Vocabulary, style: str
    ) -> int:
        if style != "detailed":
            return super().pick(captions, summary, vocabulary, style)
        claims = product(self.lists["parts"], self.lists["colours"])
        chances = self.parts.claim_logits(summary).sigmoid().flatten().tolist()
        return choose_truest(captions, dict(zip(claims, chances, strict=True)))

    def region(self, embedded: EmbeddedCodes, name: str) -> list[int]:
        logits, _, _ = embedded.found
        places = zip(self.lists["located"], logits[0].argmax(-1).tolist(), strict=True)
        cells = [
            divmod(place, self.grid)
            for part, place in places
            if part in REGIONS[name] and place < self.grid**2
        ]
        points = (np.reshape(cells, (-1, 2))[:, ::-1] + 0.5) / self.grid
        return np.flatnonzero(box_around(points, self.grid, self.grid / 8)).tolist()

    def unseen(self, embedded: EmbeddedCodes) -> list[str]:
        _, unseen, _ = embedded.found
        return list(compress(self.lists["located"], unseen[0].tolist()))

    def _values(self, embedded: EmbeddedCodes) -> Tensor:
        """(B, N, D): the codes' values, without their places."""
        return embedded.vectors.split(self.sizes, -1)[1]


def choose_truest(captions: Sequence[str], believed: Mapping[Claim, float]) -> int:
    """The caption whose claims the network believes most.

    A claim earns its probability less `WORTH_CLAIMING`. A caption that names a part twice is last.
    """

    def merit(index: int) -> tuple[bool, float]:
        named = [mention.part for mention in mentions_of(captions[index])]
        chances = [believed.get(claim, 0.0) for claim in sorted(claims_of(captions[index]))]
        earned = sum(chance - WORTH_CLAIMING for chance in chances)
        return len(set(named)) == len(named), earned

    return max(range(len(captions)), key=merit)


@torch.no_grad()
def beliefs_of(
    captioner: Captioner, codes: Tensor, paint: Tensor | None = None, masked: Tensor | None = None
) -> Beliefs:
    """Ask a captioner that has a part reader about (B, N) codes."""
    reader, device = captioner.network.code_reader, captioner.device
    assert isinstance(reader, BirdReader)
    # Under autocast, a training step would go on to use the gradient-free copies of the weights.
    with torch.autocast(device.type, enabled=False):
        embedded = reader.embed_codes(codes.to(device), None if paint is None else paint.to(device))
        summary = reader(embedded, None if masked is None else masked.to(device)).summary
        chances = reader.parts.claim_logits(summary).sigmoid()
    _, _, in_sight = embedded.found
    claims = as_today(chances, reader.lists, "parts", "colours").flatten(1)
    seen = as_today(in_sight, reader.lists, "located") > SURELY_SEEN
    return Beliefs(claims.cpu().numpy(), seen.cpu().numpy())


def require_lists(stored: Lists) -> None:
    if missing := LISTS.keys() - stored.keys():
        raise UserError(f"The model's config lacks the list model.lists.{min(missing)}.")


def as_stored(targets: Tensor, stored: Lists, *axes: str) -> Tensor:
    """Put training targets in a checkpoint's order. `axes` names the lists after the batch's."""
    for axis, name in enumerate(axes, 1):
        if tuple(stored[name]) == LISTS[name]:
            continue
        if lost := set(stored[name]) - set(LISTS[name]):
            raise UserError(
                f"This model learnt about “{min(lost)}”, for which this release has no targets. "
                "Train from new weights."
            )
        order = torch.tensor(
            [LISTS[name].index(entry) for entry in stored[name]], device=targets.device
        )
        targets = targets.index_select(axis, order)
    return targets


def as_today(values: Tensor, stored: Lists, *axes: str) -> Tensor:
    """The inverse of `as_stored`. A name that the checkpoint lacks gets 0."""
    for axis, name in enumerate(axes, 1):
        places = {entry: place for place, entry in enumerate(stored[name])}
        order = torch.tensor([places.get(entry, len(places)) for entry in LISTS[name]])
        padded = torch.cat([values, torch.zeros_like(values.narrow(axis, 0, 1))], axis)
        values = padded.index_select(axis, order.to(values.device))
    return values
