"""Why a trace came out as it did: candidate words, the regions behind a word, and the noise."""

from typing import NamedTuple

import torch
from torch import Tensor

from captionlab.data.text import PAD
from captionlab.errors import UserError
from captionlab.models.captioner import Captioner, Trace
from captionlab.models.diffusion.constraints import constraints
from captionlab.models.diffusion.method import Schedule, random_tokens
from captionlab.models.diffusion.network import DiffusionNetwork
from captionlab.models.diffusion.recorder import DiffusionFrames
from captionlab.models.drawing import RepeatPenalty, doubts
from captionlab.models.noise import Noise

WINDOWS = 6  # occlusion slides a square over this many places on each axis


class Candidates(NamedTuple):
    """The likeliest words for one position, with their probabilities before truncation."""

    words: list[str]
    full: list[float]
    masked: list[float]
    guided: list[float]


class ForwardProcess(NamedTuple):
    """One caption on its way to noise. Row 0 is the clean caption."""

    tokens: Tensor  # (steps + 1, L)
    keep: Tensor  # (steps + 1,): the schedule's masses
    replace: Tensor
    mask: Tensor


@torch.inference_mode()
def candidates(trace: Trace, frame: int, position: int, count: int = 6) -> Candidates:
    """The chances at `position` in the step to `frame`, as the sampler had them.

    For a word that the step left as it was, they are what it would write were that masked.
    """
    network, frames = _network(trace.captioner), trace.frames
    if not (0 <= frame < len(frames.tokens) and 0 <= position < network.length):
        raise UserError(f"This run has no frame {frame} with a position {position}.")
    frame, mask_id = max(frame, 1), network.vocabulary.mask_id
    before, after = frames.tokens[frame - 1 : frame + 1, position].tolist()
    assert isinstance(frames, DiffusionFrames)
    tokens, t = frames.seen[frame], float(frames.time[frame])
    current = frames.tokens[frame - 1]  # A rule reads these, even where a prediction is older.
    if before == after != mask_id:
        tokens = current = current.index_fill(0, torch.tensor(position), mask_id)
    hidden = torch.stack([_painted(trace), frames.image_mask[frame]])
    logits = network.denoiser.text.logits(_states(trace, tokens[None], t, hidden)).cpu()
    bias = constraints(trace.settings, network.vocabulary, network.length).bias
    full, masked = logits + bias  # (1, L, K) each
    penalty = RepeatPenalty.of(trace.settings.hold_repeats, network.vocabulary, logits.device)
    held = _doubts(trace) + (penalty.anywhere(current[None]) if penalty else 0)
    guided = trace.settings.guider.guide(full - held, masked - held, t, current[None]) + bias
    table = torch.cat([full, masked, guided])[:, position].softmax(-1)
    written = torch.arange(mask_id) == after  # It is listed, however unlikely it was.
    best = (table.amax(0) + written).topk(min(count, mask_id)).indices
    best = best[table[2, best].argsort(descending=True)]
    return Candidates(
        [network.vocabulary.token(i) for i in best.tolist()], *table[:, best].tolist()
    )


@torch.inference_mode()
def attention(trace: Trace) -> Tensor:
    """(L, N): where the model looks as it fills each word back in, over all heads and blocks."""
    tokens, places = _each_word_masked(trace)
    maps: list[Tensor] = []
    _states(trace, tokens, _one_word(trace), _painted(trace)[None], maps)
    mean = torch.stack(maps).mean((0, 1, 2)).unflatten(0, tokens.shape).cpu()
    mean = _network(trace.captioner).code_reader.by_code(mean)  # (words, L, N)
    return _by_position(trace, places, mean[torch.arange(len(places)), places])


@torch.inference_mode()
def occlusion(trace: Trace) -> Tensor:
    """(L, N): each word's mean drop in probability when a square around a code is hidden."""
    grid = trace.encoded.grid
    side = max(round(grid * 3 / 8), 1)
    starts = torch.linspace(0, grid - side, WINDOWS).round()[:, None]
    bands = (torch.arange(grid) >= starts) & (torch.arange(grid) < starts + side)
    squares = (bands[:, None, :, None] & bands[None, :, None, :]).reshape(WINDOWS**2, -1)
    chances = word_probabilities(trace, torch.cat([torch.zeros_like(squares[:1]), squares]))
    return (chances[0] - chances[1:]).T @ squares.float() / squares.sum(0).clamp(min=1)


@torch.inference_mode()
def word_probabilities(trace: Trace, hidden: Tensor) -> Tensor:
    """(M, L): each word's probability given the others, under each of (M, N) image masks."""
    tokens, places = _each_word_masked(trace)
    head, each = _network(trace.captioner).denoiser.text.logits, torch.arange(len(places))
    found = []
    for masks in (hidden | _painted(trace)).split(4):
        states = _states(trace, tokens, _one_word(trace), masks)[:, each, places]
        found.append(head(states).softmax(-1)[:, each, trace.frames.tokens[-1, places]].cpu())
    return _by_position(trace, places, torch.cat(found).T).T


def forward_process(
    captioner: Captioner, caption: str, steps: int, seed: int, lenient: bool = False
) -> ForwardProcess:
    """Corrupt a caption one step at a time (Eq. 4.1). Words past the model's length are cut.

    With `lenient`, a word that the model lacks becomes [UNK], as it does in training.
    """
    network = _network(captioner)
    steps = captioner.defaults.replace(steps=steps).steps
    for word in () if lenient else captioner.vocabulary.words(caption):
        network.vocabulary.known(word)
    schedule, times = network.schedule_for(captioner.defaults), torch.linspace(0, 1, steps + 1)
    rows = [torch.tensor(network.vocabulary.encode(caption, network.length))]
    uniform = Noise([(seed,)]).uniform(steps, network.length, 2)[0]
    for keep, _, mask, u in zip(*schedule.between(times[:-1], times[1:]), uniform, strict=True):
        rows.append(step_forward(rows[-1], keep, mask, schedule, u))
    return ForwardProcess(torch.stack(rows), *schedule.masses(times))


def step_forward(x: Tensor, keep: Tensor, mask: Tensor, schedule: Schedule, u: Tensor) -> Tensor:
    """Eq. 4.1, given one step's masses and (*x.shape, 2) uniform numbers. A mask stays a mask."""
    fate, word = u.unbind(-1)
    noisy = torch.where(fate < keep + mask, schedule.tokens, random_tokens(word, schedule))
    return torch.where((fate < keep) | (x == schedule.tokens), x, noisy)


def _network(captioner: Captioner) -> DiffusionNetwork:
    if not isinstance(captioner.network, DiffusionNetwork):
        raise UserError(f"This needs a diffusion model, and {captioner.name} is not one.")
    return captioner.network


def _painted(trace: Trace) -> Tensor:
    return trace.settings.painted(trace.encoded.codes[None])[0]


def _doubts(trace: Trace) -> Tensor:
    network, device = _network(trace.captioner), trace.captioner.device
    reader, codes = network.code_reader, trace.encoded.codes[None].to(device)
    summary = reader.summary(codes, trace.settings.painted(codes))
    return doubts(trace.settings.grounding, reader, summary, network.vocabulary).cpu()


def _one_word(trace: Trace) -> float:
    """The time at which about one word is masked."""
    return 1 / trace.captioner.network.length


def _each_word_masked(trace: Trace) -> tuple[Tensor, Tensor]:
    """A copy of the finished caption for each of its words, with that word masked; their places."""
    final = trace.frames.tokens[-1]
    places = torch.arange(max(int((final != PAD).cumprod(0).sum()), 1))
    copies = final.repeat(len(places), 1)
    return copies.scatter(1, places[:, None], trace.captioner.vocabulary.mask_id), places


def _by_position(trace: Trace, places: Tensor, rows: Tensor) -> Tensor:
    """`rows` at their `places`, and zeros for the padding."""
    return rows.new_zeros(trace.frames.tokens.shape[1], rows.shape[1]).index_copy(0, places, rows)


def _states(
    trace: Trace, tokens: Tensor, t: float, hidden: Tensor, maps: list[Tensor] | None = None
) -> Tensor:
    """(M, C, L, D) for (C, L) captions under each of (M, N) masks of the trace's photo."""
    denoiser, device = _network(trace.captioner).denoiser, trace.captioner.device
    codes, paint = trace.encoded.codes[None].to(device), _painted(trace)[None].to(device)
    embedded = denoiser.read.embed_codes(codes, paint).rows([0] * len(hidden))
    condition = denoiser.read(embedded, hidden.to(device))
    xt = tokens.expand(len(hidden), -1, -1).to(device)
    style = xt.new_full(xt.shape[:2], denoiser.config.style_index(trace.settings.style))
    time = torch.full_like(style, t, dtype=torch.float)
    return denoiser.states(xt, time, style, condition, maps)
