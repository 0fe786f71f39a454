"""Reads a map of codes, for every kind of captioner."""

from collections.abc import Callable, Sequence
from typing import Annotated, NamedTuple, Self

import torch
import torch.nn.functional as F
from pydantic import Field, model_validator
from torch import Tensor, nn

from captionlab.data.text import Vocabulary
from captionlab.errors import UserError
from captionlab.models.choice import choose, expected_colours
from captionlab.models.convolutions import Convolutions
from captionlab.models.network import WIDEST, Batch, NetworkConfig
from captionlab.models.noise import Noise
from captionlab.subject import subject_named

POOLS = 8

Dropout = Callable[[Tensor], Tensor]


class ReaderConfig(NetworkConfig):
    """The settings of a network that has a `CodeReader`."""

    parts: bool = False  # Ask the subject for a reader that finds parts.
    parts_need_paint: bool = False  # It looks for them only if there is paint, to save time.
    paint_code: bool = False  # painted positions get a code of their own, in place of [MASK]
    dropout: float = Field(0.0, ge=0, lt=1)  # of the pooled codes, against learning photos by heart
    # The channels of `Convolutions`. Without any, each code is read by itself.
    convolutions: tuple[Annotated[int, Field(ge=1, le=WIDEST)], ...] = Field((), max_length=9)
    # `word_loss` also asks for so many of the commonest pairs of words, such as "red roof".
    word_pairs: int = Field(0, ge=0, le=WIDEST)

    @model_validator(mode="after")
    def _one_way_to_find_parts(self) -> Self:
        if self.parts and self.convolutions:
            raise ValueError("model.parts reads single codes, so it needs model.convolutions = [].")
        return self


class EmbeddedCodes(NamedTuple):
    """B code maps under their paint. Both guidance branches start from this."""

    vectors: Tensor  # (B, N, ·): each code's key, value and pooling scores
    paint: Tensor  # (B, N) bool
    found: tuple[Tensor, ...] = ()  # whatever a subject's own reader adds, with a row a photo
    positions: Tensor | None = None  # (B, N): where the codes are, if they are not a whole map

    def rows(self, index: Tensor | Sequence[int] | slice) -> "EmbeddedCodes":
        found = tuple(part[index] for part in self.found)
        positions = None if self.positions is None else self.positions[index]
        return EmbeddedCodes(self.vectors[index], self.paint[index], found, positions)


class Condition(NamedTuple):
    """The thesis's y: what a caption attends to, and a summary that every word is given."""

    keys: Tensor  # (B, N, D)
    values: Tensor  # (B, N, D)
    summary: Tensor  # (B, D)


def no_dropout(x: Tensor) -> Tensor:
    return x


def dropper(noise: Noise, rate: float) -> Dropout:
    """Dropout of (B, D) values that draws from each row's own stream."""
    if not rate:
        return no_dropout
    return lambda x: x * (noise.uniform(x.shape[1]) >= rate) / (1 - rate)


class Summariser(nn.Sequential):
    """Layers in sequence, with dropout after the first."""

    def forward(self, x: Tensor, drop: Dropout = no_dropout) -> Tensor:
        first, *others = self
        x = drop(first(x))
        for layer in others:
            x = layer(x)
        return x


class CodeReader(nn.Module):
    """Embeds codes one by one, and pools them into a summary with a few learned queries.

    Codes are masked before any layer mixes them, so a hidden code is really gone, and a new image
    mask needs no new embedding. Call `embed_codes` once for a photo, and then the reader itself
    for each image mask. A subject may extend it: see `build_reader`.
    """

    vectors: Tensor
    regions: Sequence[str] = ()  # the names that `region` knows

    def __init__(
        self, config: ReaderConfig, code_vectors: Tensor, grid: int, width: int, words: int
    ) -> None:
        """`words` is the size of the vocabulary, or 0 to leave out the head of `word_loss`."""
        super().__init__()
        centred, code_width = code_vectors - code_vectors.mean(0), code_vectors.shape[1]
        # Codes are embedded from their codebook vectors, so similar codes learn together.
        self.register_buffer("vectors", centred / centred.std(), persistent=False)
        self.sizes = [width, width, POOLS]
        size = sum(self.sizes)
        self.mix = Convolutions(config.convolutions, grid, size) if config.convolutions else None
        own = config.convolutions[0] if self.mix else size  # the size of one code's embedding
        side, rest = divmod(grid, self.mix.stride if self.mix else 1)
        if rest:
            raise UserError(
                f"model.convolutions has too many levels for {grid}×{grid} codes. "
                "Each level halves the side, so drop the last."
            )
        self.embed = nn.Sequential(nn.Linear(code_width, width), nn.GELU(), nn.Linear(width, own))
        self.mask = nn.Parameter(torch.zeros(1, own))
        self.paint = nn.Parameter(0.3 * torch.randn(1, own)) if config.paint_code else None
        self.rows = nn.Parameter(0.02 * torch.randn(side, 1, size))
        self.columns = nn.Parameter(0.02 * torch.randn(1, side, size))
        self.summarise = Summariser(
            nn.LayerNorm(POOLS * width),
            nn.Linear(POOLS * width, width),
            nn.GELU(),
            nn.Linear(width, width),
        )
        self.has_words = words > 0
        if self.has_words:
            self.words = nn.Linear(width, words + config.word_pairs)
            nn.init.constant_(self.words.bias, -5.0)

    def embed_codes(self, codes: Tensor, paint: Tensor | None = None) -> EmbeddedCodes:
        """Embed (B, N) codes. Those under the (B, N) `paint` are not read."""
        paint = torch.zeros_like(codes, dtype=torch.bool) if paint is None else paint
        painted = self.mask if self.paint is None else self.paint
        distinct, rows = codes.unique(return_inverse=True)  # Most codes occur many times.
        table = torch.cat([self.embed(self.vectors[distinct]), painted])
        vectors = F.embedding(rows.masked_fill(paint, len(distinct)), table)
        return EmbeddedCodes(vectors, paint)

    def forward(
        self, embedded: EmbeddedCodes, masked: Tensor | None = None, drop: Dropout = no_dropout
    ) -> Condition:
        """The condition that is left when the (B, N) `masked` codes are hidden."""
        keys, values, weights = self._placed(self.with_mask(embedded, masked))
        return Condition(keys, values, self.summarise((weights @ values).flatten(1), drop))

    def with_mask(self, embedded: EmbeddedCodes, masked: Tensor | None) -> EmbeddedCodes:
        """The (B, N) `masked` codes become the [MASK] code (Eq. 4.12). Paint stays paint."""
        if masked is None:
            return embedded
        hidden = (masked & ~embedded.paint)[..., None]
        return embedded._replace(vectors=torch.where(hidden, self.mask, embedded.vectors))

    def summary(self, codes: Tensor, paint: Tensor) -> Tensor:
        """(B, D): the summary of (B, N) codes under their paint, with none masked."""
        condition: Condition = self(self.embed_codes(codes, paint))
        return condition.summary

    def read_batch(self, batch: Batch, drop: Dropout) -> tuple[Condition, dict[str, Tensor]]:
        """Read a training batch. The second result is for a subclass's own weighted losses."""
        if batch.seen is None or self.mix:  # Convolutions need the whole map.
            return self(self.embed_codes(batch.codes, batch.paint), batch.hidden, drop), {}
        codes, hidden = batch.codes.gather(1, batch.seen), batch.hidden.gather(1, batch.seen)
        paint = None if batch.paint is None else batch.paint.gather(1, batch.seen)
        embedded = self.embed_codes(codes, paint)._replace(positions=batch.seen)
        return self(embedded, hidden, drop), {}

    def pools(self, embedded: EmbeddedCodes) -> Tensor:
        """(B, pools, places): how much each pool of the summary draws on each place."""
        return self._placed(embedded)[2]

    def salience(self, embedded: EmbeddedCodes) -> Tensor:
        """(B, N): each code's weight in the summary, over all the pools."""
        return self.by_code(self.pools(embedded).float().sum(1))

    def by_code(self, weights: Tensor) -> Tensor:
        """Turn (..., places) weights over a `Condition`'s keys into (..., N) over the codes."""
        return self.mix.spread(weights) if self.mix else weights

    def word_loss(self, summary: Tensor, word_shares: Tensor) -> Tensor:
        """Ask the summary which words the references use. It grounds the captions early."""
        logits = self.words(summary).float()
        total = F.binary_cross_entropy_with_logits(logits, word_shares, reduction="sum")
        return total / (10 * len(logits))  # about one nat, as a token's cross-entropy is

    def pick(
        self, captions: Sequence[str], summary: Tensor, vocabulary: Vocabulary, style: str
    ) -> int:
        """The best of several draws for the one photo that has this (D,) summary."""
        if not self.has_words:
            return choose(captions, {})
        shares = self.words(summary).sigmoid().tolist()
        return choose(captions, expected_colours(shares, vocabulary))

    def region(self, embedded: EmbeddedCodes, name: str) -> list[int]:
        """The code positions of one of `regions` in one photo."""
        return []

    def unseen(self, embedded: EmbeddedCodes) -> list[str]:
        """The names of what paint hides in one photo, if this reader can tell."""
        return []

    def _placed(self, embedded: EmbeddedCodes) -> tuple[Tensor, Tensor, Tensor]:
        """(B, N, D) keys and values, and the pools' (B, POOLS, N) weights."""
        vectors, positions = embedded.vectors, embedded.positions
        vectors = self.mix(vectors) if self.mix else vectors
        places = (self.rows + self.columns).flatten(0, 1)
        places = places if positions is None else F.embedding(positions, places)
        keys, values, scores = (vectors + places).split(self.sizes, -1)
        return keys, values, (4 * scores).transpose(1, 2).softmax(-1)


def build_reader(
    config: ReaderConfig, code_vectors: Tensor, grid: int, width: int, words: int
) -> CodeReader:
    """A `CodeReader`, or the variant of it that the network's subject has."""
    build = subject_named(config.reader_subject).variant(CodeReader, config)
    return build(config, code_vectors, grid, width, words)
