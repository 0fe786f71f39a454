"""The baseline: the denoiser's transformer, made causal, writing one word a pass."""

from collections.abc import Callable
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from captionlab.data.text import PAD, UNKNOWN, Vocabulary
from captionlab.models.code_reader import CodeReader, Condition, build_reader, dropper
from captionlab.models.drawing import RepeatPenalty, doubts, draw, truncate
from captionlab.models.guidance import Guider
from captionlab.models.layers import Past, TextTransformer, TransformerConfig
from captionlab.models.network import Batch, Decoded, Frames, Network
from captionlab.models.noise import Noise
from captionlab.models.settings import Settings
from captionlab.progress import between_steps

NEVER = -1e4  # a logit that stays finite under guidance


class Writer:
    """The guided distribution of the next word, for C partial captions of each of B photos."""

    def __init__(
        self,
        text: TextTransformer,
        condition: Condition,
        style: int,
        guider: Guider,
        penalty: RepeatPenalty | None,
        doubted: Tensor,  # (B, V): see `doubts`
    ) -> None:
        """Under guidance `condition` holds the B full code maps, then the B masked ones."""
        self.text, self.condition, self.style, self.guider = text, condition, style, guider
        self.penalty, self.branches = penalty, 2 if guider.uses_masked else 1
        self.doubted = doubted.repeat(self.branches, 1)[:, None, None]
        self.photos = len(condition.summary) // self.branches
        self.past = [Past() for _ in text.blocks]
        self.written = 0
        self.fed: Tensor | None = None  # (B, C, written): the start token, and the words so far

    def start(self, captions: int) -> Tensor:
        """(B, C, 1) start tokens."""
        shape, device = (self.photos, captions, 1), self.text.tokens.device
        return torch.full(shape, len(self.text.tokens), device=device)

    def feed(self, tokens: Tensor) -> Tensor:
        """Append (B, C, n) tokens; (B, C, n, V) log-probabilities of the word after each."""
        self.fed = tokens if self.fed is None else torch.cat([self.fed, tokens], -1)
        tokens = tokens.repeat(self.branches, 1, 1)
        style = torch.full_like(tokens[..., 0], self.style)
        logits = self.text.logits(self.text(tokens, style, self.condition, past=self.past))
        logits = logits - self.doubted
        if self.penalty:
            held = self.penalty.following(self.fed, tokens.shape[-1])
            logits = logits - held.repeat(self.branches, 1, 1, 1)
        if self.branches == 2 or self.guider.rule.weight is None:  # A cut-off needs no second.
            branches = self._allowed(logits).chunk(self.branches)
            logits = self._guided(branches[0], branches[-1])
        logits = self._allowed(logits.clamp(min=NEVER))
        self.written += tokens.shape[-1]
        return logits.log_softmax(-1)

    def _guided(self, full: Tensor, masked: Tensor) -> Tensor:
        """Guide (B, C, n, V) logits. A rule's time is the share of positions still to be written.

        A rule that reads the tokens is shown the words so far and one [MASK], with the next word's
        prediction at each of those positions.
        """
        assert self.fed is not None
        guided = []
        for index, position in enumerate(range(self.written, self.fed.shape[-1])):
            shown = position + 1 if self.guider.reads_tokens else 1
            tokens = self.fed[..., :shown].flatten(0, 1).roll(-1, -1)  # The start token is [MASK].
            pair = torch.stack([full[:, :, index], masked[:, :, index]]).flatten(1, 2)
            pair = pair[:, :, None].expand(-1, -1, shown, -1)
            t = 1 - position / len(self.text.positions)
            guided.append(self.guider.guide(pair[0], pair[1], t, tokens)[:, -1])
        return torch.stack(guided, 1).view_as(full)

    def _allowed(self, logits: Tensor) -> Tensor:
        logits[..., UNKNOWN] = NEVER
        if not self.written:
            logits[..., 0, PAD] = NEVER  # no empty captions
        return logits

    def follow(self, parents: Tensor) -> None:
        """Let each caption continue from its photo's caption number `parents` (B, C)."""
        assert self.fed is not None
        self.fed = self.fed.take_along_dim(parents[..., None], 1)
        parents = parents.repeat(self.branches, 1)
        firsts = torch.arange(0, parents.numel(), parents.shape[1], device=parents.device)
        rows = (parents + firsts[:, None]).flatten()
        for past in self.past:
            assert past.keys is not None and past.values is not None
            past.keys, past.values = (x.index_select(0, rows) for x in (past.keys, past.values))


def one_by_one(
    writer: Writer, length: int, pick: Callable[[Tensor, int], Tensor]
) -> tuple[Tensor, Tensor]:
    """(B, L) tokens and (B,) passes. `pick` chooses from a position's (B, V) log-probabilities."""
    word = writer.start(1)
    tokens = word.new_full((writer.photos, length), PAD)
    passes = word.new_zeros(writer.photos)
    writing = torch.ones_like(passes, dtype=torch.bool)
    for position in range(length):
        between_steps()
        chosen = pick(writer.feed(word)[:, 0, 0], position).where(writing, PAD)
        tokens[:, position], word = chosen, chosen[:, None, None]
        passes += writing
        writing = chosen != PAD
        if not writing.any():
            break
    return tokens, passes


def beam_search(writer: Writer, length: int, beams: int) -> tuple[Tensor, Tensor]:
    """(B, L) tokens of the likeliest caption found, and (B,) passes."""
    tokens = writer.start(beams)
    scores = torch.zeros(tokens.shape[:2], device=tokens.device)
    scores[:, 1:] = -torch.inf  # All beams start alike, so only one may branch.
    size = len(writer.text.tokens)
    stay = torch.full((size,), -torch.inf, device=tokens.device)
    stay[PAD] = 0
    passes = tokens.new_zeros(writer.photos)
    for _ in range(length):
        between_steps()
        ended = tokens[..., -1:] == PAD
        # Scores only fall, so no beam can overtake a finished leader.
        if ended[:, 0].all():
            break
        passes += ~ended[:, 0, 0]
        following = torch.where(ended, stay, writer.feed(tokens[..., -1:])[:, :, 0])
        scores, best = (scores[..., None] + following).flatten(1).topk(beams)
        parents = best // size
        writer.follow(parents)
        kept = tokens.take_along_dim(parents[..., None], 1)
        tokens = torch.cat([kept, best[..., None] % size], -1)
    return F.pad(tokens[:, 0, 1:], (0, length + 1 - tokens.shape[-1]), value=PAD), passes


class AutoregressiveNetwork(Network):
    """Greedy, nucleus and beam search over a KV cache, under any of the guidance modes."""

    Config = TransformerConfig
    guided = True

    def __init__(
        self, config: TransformerConfig, vocabulary: Vocabulary, code_vectors: Tensor, grid: int
    ) -> None:
        super().__init__(config, vocabulary, code_vectors, grid)
        self.config = config
        self.reader = build_reader(config, code_vectors, grid, config.width, len(vocabulary))
        self.reader.has_words = config.word_loss > 0  # At 0, the head is stored but not trained.
        self.text = TextTransformer(config, len(vocabulary), causal=True)

    def losses(self, batch: Batch, noise: Noise, phase: str) -> dict[str, Tensor]:
        condition, parts = self.reader.read_batch(batch, dropper(noise, self.config.dropout))
        before = self._shifted(batch.tokens)
        scored = before != PAD  # every word, and the first padding, which ends the caption
        states = self.text(before, batch.style, condition)
        each = F.cross_entropy(
            self.text.logits(states[scored]), batch.tokens[scored], reduction="none"
        )
        weights = scored / scored.sum((1, 2), keepdim=True)
        cross_entropy = (each * weights[scored]).sum() / len(scored)
        words = self.reader.word_loss(condition.summary, batch.word_shares)
        loss = cross_entropy + self.config.word_loss * words + sum(parts.values())
        return {"loss": loss, "cross_entropy": cross_entropy, "words": words, **parts}

    def sample(
        self, codes: Tensor, settings: Settings, noise: Noise, record: bool
    ) -> list[Decoded]:
        embedded = self.reader.embed_codes(codes, settings.painted(codes))
        # One mask for the whole caption: a new one would void the cache.
        uniform = noise.uniform(codes.shape[1])
        masked = settings.guider.image_mask(codes, uniform, lambda: self.reader.salience(embedded))
        condition = self.reader(embedded)
        doubted = doubts(settings.grounding, self.reader, condition.summary, self.vocabulary)
        if settings.guider.uses_masked:
            both = zip(condition, self.reader(embedded, masked), strict=True)
            condition = Condition(*map(torch.cat, both))
        style = self.config.style_index(settings.style)
        penalty = RepeatPenalty.of(settings.hold_repeats, self.vocabulary, codes.device)
        new_writer = partial(Writer, self.text, condition, style, settings.guider, penalty, doubted)
        tokens, passes = self._search(new_writer(), settings, noise)
        counts = passes.tolist()
        if not record:
            return [Decoded(*row) for row in zip(tokens, counts, strict=True)]
        # Reading the finished captions back gives the distributions that their words came from.
        reread = new_writer().feed(self._shifted(tokens)[:, None])
        rows = zip(tokens, counts, reread[:, 0].exp(), masked, strict=True)
        return [Decoded(row[0], row[1], self._frames(*row)) for row in rows]

    def log_likelihood(
        self, codes: Tensor, tokens: Tensor, settings: Settings, noise: Noise
    ) -> Tensor:
        """The exact value: the sum over the words and the padding that ends them."""
        condition = self.reader(self.reader.embed_codes(codes, settings.painted(codes)))
        before = self._shifted(tokens)
        style = torch.full_like(tokens[:, :1], self.config.style_index(settings.style))
        logits = self.text.logits(self.text(before[:, None], style, condition))[:, 0]
        each = logits.log_softmax(-1).gather(-1, tokens[..., None])[..., 0]
        return (each * (before != PAD)).sum(-1)

    @property
    def code_reader(self) -> CodeReader:
        return self.reader

    def _search(self, writer: Writer, settings: Settings, noise: Noise) -> tuple[Tensor, Tensor]:
        if settings.search == "beam":
            return beam_search(writer, self.length, settings.beams)
        if settings.search == "greedy":
            return one_by_one(writer, self.length, lambda log_p, _: log_p.argmax(-1))
        uniform = noise.uniform(self.length)

        def nucleus(log_p: Tensor, position: int) -> Tensor:
            kept = truncate(log_p.exp(), settings.top_p, settings.temperature)
            return draw(kept, uniform[:, position])

        return one_by_one(writer, self.length, nucleus)

    def _shifted(self, tokens: Tensor) -> Tensor:
        return F.pad(tokens[..., :-1], (1, 0), value=self.vocabulary.mask_id)

    def _frames(self, tokens: Tensor, passes: int, odds: Tensor, masked: Tensor) -> Frames:
        """Frame f shows the first f words of the winning caption. `odds` is (L, V)."""
        ended = self._shifted(tokens) == PAD
        odds = torch.where(ended[:, None], F.one_hot(tokens, odds.shape[1]), odds)
        return Frames.revealing(tokens, odds, (~ended).cumsum(0), passes, masked)
