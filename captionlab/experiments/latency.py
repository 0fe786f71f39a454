"""The one timer, and how long a caption takes through the path that every caption takes."""

import math
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from statistics import fmean, median
from time import perf_counter

import torch

from captionlab.data.dataset import Sample, spread
from captionlab.evaluation.models import Model
from captionlab.evaluation.outside import OutsideModel
from captionlab.hardware import best_device
from captionlab.models.captioner import Captioner
from captionlab.models.settings import Settings
from captionlab.vision.encoder import Encoded

REPEATS = 5
RACE_ROUNDS = 7
ENOUGH_MS = 100  # Longer calls vary little, and a person may be waiting for them.


@contextmanager
def timed(times_ms: list[float]) -> Iterator[None]:
    """Append the time of the block, with all that it started on the accelerator."""
    start = perf_counter()
    yield
    if best_device().type != "cpu":
        torch.accelerator.synchronize()
    times_ms.append(1000 * (perf_counter() - start))


def in_turns(
    calls: Sequence[Callable[[], object]],
    rounds: int,
    enough_ms: float = math.inf,
    pick: Callable[[list[float]], float] = min,
) -> list[float]:
    """Each call's time. They take turns, so that a busy spell slows them all alike.

    Other work can only add to a time, which is why the shortest usually counts. No new round starts
    after `enough_ms`.
    """
    times: list[list[float]] = [[] for _ in calls]
    for _ in range(rounds):
        for call, own in zip(calls, times, strict=True):
            with timed(own):
                call()
        if sum(map(sum, times)) > enough_ms:
            break
    return list(map(pick, times))


def milliseconds(call: Callable[[], object], repeats: int, enough_ms: float = math.inf) -> float:
    """The median time of one call. From three `repeats` on, a slow first call does not count."""
    return in_turns([call], repeats, enough_ms, median)[0]


def racing_ms(runs: Sequence[tuple[Captioner, Settings, Sequence[Encoded]]]) -> list[float]:
    """For each of `runs`, from codes to text at batch 1: the mean over its photos.

    All have the same photos, each as its own model encodes them.
    """
    by_run = [
        [partial(captioner.generate, [photo], settings) for photo in photos]
        for captioner, settings, photos in runs
    ]
    # A round goes through every photo, so the tries of one call lie seconds apart.
    calls = [call for of_photo in zip(*by_run, strict=True) for call in of_photo]
    times = in_turns(calls, RACE_ROUNDS)
    return [fmean(times[index :: len(runs)]) for index in range(len(runs))]


def captioning_ms(
    model: Model, samples: Sequence[Sample], settings: Settings, seed: int = 0
) -> float:
    """From a decoded photo to text at batch 1, with no cache: the median over a few `samples`."""
    keywords = {} if isinstance(model, OutsideModel) else {"seed": seed, **settings.model_dump()}
    photos = (sample.load() for sample in spread(samples, REPEATS))
    calls = (partial(model.caption, photo, **keywords) for photo in photos)
    return median(milliseconds(call, REPEATS, ENOUGH_MS) for call in calls)
