"""What a sampler is given: B captions of L positions to write, and a guided model to ask."""

from __future__ import annotations

from collections.abc import Callable
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import torch
from torch import Tensor

from captionlab.data.text import PAD
from captionlab.errors import UserError
from captionlab.faults import are_ids
from captionlab.models.code_reader import Condition
from captionlab.models.diffusion.constraints import constraints
from captionlab.models.diffusion.samplers import SAMPLERS
from captionlab.models.drawing import RepeatPenalty, among_kept, chance_of, doubts, draw, truncate
from captionlab.models.noise import Noise
from captionlab.models.settings import Settings
from captionlab.progress import between_steps

if TYPE_CHECKING:
    from captionlab.models.diffusion.network import DiffusionNetwork

MOST_STEPS = 1000
Rows = Tensor | slice  # some rows of the batch; all of them are a slice, which copies nothing
ALL = slice(None)


class Run:
    """Guidance, paint, pins and the seed are all inside, so a sampler need not know of them.

    It keeps each caption's newest prediction, and runs the network again only for the captions
    that have changed.
    """

    pad = PAD  # the token that ends a caption and fills the rest

    def __init__(
        self, network: DiffusionNetwork, codes: Tensor, settings: Settings, noise: Noise
    ) -> None:
        self.settings, self.guider = settings, settings.guider
        self.schedule = network.schedule_for(settings)
        self._network, self._codes, self._noise = network, codes, noise
        self.mask, self.length = network.vocabulary.mask_id, network.length
        batch, self.code_count = codes.shape

        # What a person asked for.
        fixed = constraints(settings, network.vocabulary, self.length)
        self._pinned, self._bias = fixed.pinned.to(codes.device), fixed.bias.to(codes.device)
        self.free = self._pinned == self.mask  # (L,): where the sampler may write
        self._penalty = RepeatPenalty.of(settings.hold_repeats, network.vocabulary, codes.device)
        # A branch from a trace's last frame still gets one step, to fill what was masked since.
        self.first_step = min(settings.start_step, settings.steps - 1) if settings.start else 0
        self.begin(codes.new_full((batch, self.length), self.mask))

        # The condition y of the full branch and of the masked one, stacked on a first axis.
        self.paint = settings.painted(codes)  # (B, N): the codes that both branches lack
        self.image_mask = self.paint.clone()  # (B, N): those that the masked branch lacks
        self._embedded = network.denoiser.read.embed_codes(codes, self.paint)
        full = network.denoiser.read(self._embedded)
        self._conditions = Condition(*(torch.stack([part, part]) for part in full))
        self._doubts = doubts(
            settings.grounding, network.code_reader, full.summary, network.vocabulary
        )
        self._branches = slice(1 - self.guider.uses_full, 1 + self.guider.uses_masked)

        # The newest prediction. A branch that guidance gives no weight is left out of `logits`.
        shape = (batch, self.length, self.mask)
        self.logits = self._bias.new_zeros(self.guider.uses_full + self.guider.uses_masked, *shape)
        self.guided = self._bias.new_zeros(shape)  # probabilities
        self.truncated = self._bias.new_zeros(shape)  # `guided`, after `temperature` and `top_p`
        self.seen = self.start  # (B, L): the captions that the network saw
        self.passes = codes.new_zeros(batch)
        self.time = self._bias.new_ones(batch)  # of the newest question
        self._tokens = self.start  # likewise; under a tolerance they may be newer than `seen`
        self._surprise = self._bias.new_zeros(batch)  # see `_outdated`

    # What a sampler uses

    @property
    def start(self) -> Tensor:
        """(B, L): all masks, but for the tokens that a person gave."""
        return self._start.clone()

    def begin(self, tokens: Tensor) -> Tensor:
        """Start from these (B, L) tokens instead of masks, unless the run is a branch."""
        if self.settings.start:
            tokens = tokens.new_tensor(self.settings.start).expand_as(tokens)
        self._start = self.pin(tokens)
        return self.start

    def pin(self, tokens: Tensor) -> Tensor:
        """`tokens`, with the template's and the pinned ones in their places."""
        return torch.where(self.free, tokens, self._pinned)

    def denoise(self, tokens: Tensor, t: float | None = None, guided: bool = True) -> Tensor:
        """(B, L, V): the log-probabilities of the clean captions, given (B, L) `tokens`.

        If not `guided`, they are the network's own for the full photo, with no word held back.
        """
        self.predict(tokens, t)
        if guided:
            return self.guided.log()
        if self.guider.uses_full:
            return self.logits[0].log_softmax(-1)
        return self._run_network(slice(0, 1), ALL, self.seen, self.time)[0].log_softmax(-1)

    def propose(self, tokens: Tensor, t: float | None = None) -> tuple[Tensor, Tensor]:
        """(B, L) words drawn from `denoise` under `temperature` and `top_p`, and their chances."""
        self.predict(tokens, t)
        words = draw(self.truncated, self.uniform(self.length))
        return words, chance_of(words, self.guided)

    def candidates(self, tokens: Tensor, count: int) -> tuple[Tensor, Tensor]:
        """(B, L, 1 + `count`) words and chances: what `propose` draws, and then the likeliest."""
        word, chance = self.propose(tokens)
        chances, words = self.guided.topk(min(count, self.mask))
        return torch.cat([word[..., None], words], -1), torch.cat([chance[..., None], chances], -1)

    def draft(self, sampler: str, **changes: Any) -> Tensor:
        """(B, L): the captions that another sampler writes, with `changes` to the settings."""
        settings = self.settings.replace(sampler=sampler, **changes)
        # The draft uses up more numbers in a batch than alone, so we go on with new streams.
        noise, self._noise = self._noise, self._noise.spawned()
        written = write(Run(self._network, self._codes, settings, noise))
        self.predict(written.tokens)
        self.passes += written.passes
        return written.tokens

    def uniform(self, *shape: int) -> Tensor:
        """(B, *shape) in [0, 1). A row's numbers follow from its photo and the seed alone."""
        return self._noise.uniform(*shape)

    # The prediction

    def predict(
        self, tokens: Tensor, t: float | None = None, uniform: Tensor | None = None
    ) -> None:
        """Bring `logits`, `guided` and `truncated` up to date for (B, L) `tokens`.

        The time `t` is by default each caption's share of masks. `uniform` is (B, N), for the image
        masks, and is by default drawn here.
        """
        tokens = self.pin(tokens)
        uniform = self.uniform(self.code_count) if uniform is None else uniform
        share = (tokens == self.mask).float().mean(-1)
        time = share if t is None else torch.full_like(share, t)
        changed = tokens != self._tokens
        outdated = self._outdated(tokens, changed, time).nonzero()[:, 0]
        self._tokens, self.time = tokens, time
        rows = outdated if len(outdated) < len(tokens) else ALL
        if len(outdated):
            if self.guider.mask_varies or not self.passes.any():
                self._draw_image_masks(rows, uniform[rows])
            self.logits[:, rows] = self._run_network(self._branches, rows, tokens[rows], time[rows])
            self.seen[rows], self._surprise[rows] = tokens[rows], 0
            self.passes[rows] += 1

        # Guidance may change while the logits do not: with the time, or with tolerated changes.
        if self.guider.rule.timed and t is None:  # A rule takes one time for all its rows.
            for value in time.unique():
                self._guide((time == value).nonzero()[:, 0], float(value))
        elif self.guider.rule.timed or (self.settings.tolerance and changed.any()):
            self._guide(ALL, 1.0 if t is None else float(t))
        elif len(outdated):
            self._guide(rows, 1.0 if t is None else float(t))

    def each_branch(self) -> Tensor:
        """(2 or 1, B, L, V): each branch's probabilities, among the words that truncation kept."""
        return among_kept(self._held_back(ALL) / (self.settings.temperature or 1), self.truncated)

    def _outdated(self, tokens: Tensor, changed: Tensor, time: Tensor) -> Tensor:
        """(B,) bool: the captions for which the network must run.

        Learning of an event whose chance was 1 − ε moves any other's chance by at most ε. So under
        a tolerance, a prediction holds until the ε of the tokens written since add up to that.
        """
        always = self.settings.redraw == "every-step" and 0 < self.guider.mask_rate < 1
        if always or not self.passes.any():
            return torch.ones_like(time, dtype=torch.bool)
        outdated = changed.any(-1)
        if self.settings.tolerance:
            self._surprise += ((1 - chance_of(tokens, self.guided)) * changed).sum(-1)
            outdated = self._surprise > self.settings.tolerance
        return outdated | (time != self.time) if self._network.denoiser.timed else outdated

    def _draw_image_masks(self, rows: Rows, uniform: Tensor) -> None:
        """Eq. 4.12. The masked branch reads the codes again if any mask differs from the last."""
        drawn = self.guider.image_mask(self._codes[rows], uniform, lambda: self._salience[rows])
        hidden = self.paint[rows] | drawn
        if self.guider.uses_masked and not torch.equal(hidden, self.image_mask[rows]):
            masked = self._network.denoiser.read(self._embedded.rows(rows), drawn)
            for both, part in zip(self._conditions, masked, strict=True):
                both[1, rows] = part
        self.image_mask[rows] = hidden

    @cached_property
    def _salience(self) -> Tensor:
        return self._network.denoiser.read.salience(self._embedded)

    def _run_network(self, branches: slice, rows: Rows, xt: Tensor, t: Tensor) -> Tensor:
        """(branches, rows, L, V) logits of x_0. The branches run as one batch."""
        denoiser, count = self._network.denoiser, branches.stop - branches.start
        xt, t = xt.repeat(count, 1)[:, None], t.repeat(count)[:, None]
        style = xt.new_full(t.shape, denoiser.config.style_index(self.settings.style))
        y = Condition(*(part[branches, rows].flatten(0, 1) for part in self._conditions))
        logits: Tensor = denoiser(xt, t, style, y)
        return logits[:, 0].unflatten(0, (count, -1)) + self._bias

    def _held_back(self, rows: Rows) -> Tensor:
        """These rows' `logits`, lowered for doubtful words and for those that would be repeats."""
        logits = self.logits[:, rows] - self._doubts[rows, None]
        return logits - self._penalty.anywhere(self._tokens[rows]) if self._penalty else logits

    def _guide(self, rows: Rows, t: float) -> None:
        logits = self._held_back(rows)
        scores = self.guider.guide(logits[0], logits[-1], t, self._tokens[rows])
        # The bias is added again, so that no rule can bring a banned word back.
        self.guided[rows] = guided = (scores + self._bias).softmax(-1)
        self.truncated[rows] = truncate(guided, self.settings.top_p, self.settings.temperature)


class Written(NamedTuple):
    """A batch of finished captions, with what each of them took."""

    tokens: Tensor  # (B, L)
    passes: Tensor  # (B,)
    steps: Tensor  # (B,)


def write(run: Run, watch: Callable[[Tensor], None] = lambda tokens: None) -> Written:
    """Run the sampler that the settings name. `watch` is shown the tokens after each step.

    A batch goes on until its slowest caption is done. So that no caption depends on its batch, its
    passes and steps end with its own last change.
    """
    name, sampler = run.settings.sampler, SAMPLERS[run.settings.sampler]
    steps_left = run.settings.steps - run.first_step
    offered = dict(run.settings) | {"schedule": run.schedule, "steps": steps_left}
    asked = {key: offered[key] for key in sampler.reads if key in offered}
    tokens, shape = run.start, tuple(run.start.shape)

    def check(yielded: Any) -> str | None:
        wanted = f"token ids of the shape {shape}, from 0 to {run.mask}"
        return None if are_ids(yielded, shape, run.mask + 1) else wanted

    passes, steps = torch.zeros_like(run.passes), torch.zeros_like(run.passes)
    for step, yielded in enumerate(SAMPLERS.iterate(name, check, run, **asked), 1):
        if step > MOST_STEPS:
            raise UserError(f"The sampler {name} had not ended after {MOST_STEPS} steps.")
        before = run.start if step == 1 else tokens  # It may have called `begin` meanwhile.
        tokens = run.pin(yielded)
        counts = (tokens != before).any(-1) | sampler.revises | (step == 1)
        passes, steps = torch.where(counts, run.passes, passes), steps.masked_fill(counts, step)
        watch(tokens)
        between_steps()
    tokens = tokens if steps.any() else run.start
    if (tokens == run.mask).any():
        raise UserError(f"The sampler {name} returned a caption that still holds [MASK].")
    return Written(tokens, passes, steps)
