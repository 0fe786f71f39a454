"""Caption one photo with several models, and time them together."""

from collections.abc import Sequence
from dataclasses import dataclass

from captionlab.data.text import PAD
from captionlab.experiments.latency import in_turns
from captionlab.models.captioner import Trace
from captionlab.models.settings import Settings
from captionlab.ui.inquiry import Inquiry

ROUNDS, ENOUGH_MS = 5, 300  # Slow lanes vary little, and a person is waiting for them.

Words = tuple[str | None, ...]  # None is a place that is still masked


@dataclass(frozen=True)
class Lane:
    """`drafts` are the caption's different states, from the blank one to the last."""

    manner: str
    caption: str
    drafts: tuple[Words, ...]
    passes: int
    latency_ms: float
    parameters: int
    random: bool = False  # whether new noise can change it


def run_lanes(inquiries: Sequence[Inquiry]) -> dict[str, Lane]:
    """By model. The lanes take turns to be timed, so that a busy machine slows them all alike."""
    # The traced runs are not timed, since recording takes time too.
    results = [inquiry.result() for inquiry in inquiries]
    times = in_turns([inquiry.caption for inquiry in inquiries], ROUNDS, ENOUGH_MS)
    lanes = {}
    for inquiry, result, time in zip(inquiries, results, times, strict=True):
        kind, settings = inquiry.captioner.kind, inquiry.settings
        random = "seed" in settings.acting(kind)
        lanes[inquiry.model] = Lane(
            manner=_manner(kind, settings) + (f", noise {inquiry.ask.seed}" if random else ""),
            caption=result.caption,
            drafts=drafts(inquiry.trace()),
            passes=result.passes,
            latency_ms=time,
            parameters=inquiry.captioner.parameter_count,
            random=random,
        )
    return lanes


def drafts(trace: Trace) -> tuple[Words, ...]:
    """The frames in which something changed, cut to the finished caption's length."""
    vocabulary = trace.captioner.vocabulary
    frames = trace.frames.tokens.tolist()
    length = [*frames[-1], PAD].index(PAD)
    changed = [row for row, before in zip(frames, [None, *frames], strict=False) if row != before]
    blank = (PAD, vocabulary.mask_id)
    return tuple(
        tuple(None if i in blank else vocabulary.token(i) for i in row[:length]) for row in changed
    )


def _manner(kind: str, settings: Settings) -> str:
    draws = f"best of {settings.samples}" if settings.samples > 1 else "one draw"
    if kind == "diffusion":
        # A sampler may finish in fewer passes than it has steps, or have no steps at all.
        steps = f"up to {settings.steps} steps" if settings.steps > 1 else "1 step"
        has_steps = "steps" in settings.acting(kind)
        return f"by unmasking, {steps if has_steps else settings.sampler}, {draws}"
    if kind == "autoregressive":
        search = {"beam": f"beam {settings.beams}", "nucleus": f"nucleus, {draws}"}
        return f"left to right, {search.get(settings.search, settings.search)}"
    return f"{'all at once' if kind == 'captionant' else kind}, {draws}"
