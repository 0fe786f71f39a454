"""CaptionANT against the autoregressive baseline's beam search, at batch 1."""

from collections import defaultdict
from functools import partial
from statistics import median

from captionlab.data.photos import load_photo
from captionlab.experiments.bench import gallery
from captionlab.experiments.latency import decoding_ms, milliseconds
from captionlab.models.captioner import load_captioner


def measure(rounds: int = 5) -> dict[str, float]:
    """Milliseconds a photo, and speed-ups with and without the image encoding that both share.

    The slides' baseline has no guidance, so `speedup` is over beam 3 without it. With the
    shipped baseline's guidance it is slower, which gives `speedup_over_guided`.
    """
    everyday = _measure_pair("everyday-captionant", "everyday-autoregressive", rounds)
    birds = _measure_pair("captionant", "autoregressive", rounds)
    return birds | {f"everyday_{key}": value for key, value in everyday.items()}


def _measure_pair(one_pass: str, autoregressive: str, rounds: int) -> dict[str, float]:
    gan, baseline = load_captioner(one_pass), load_captioner(autoregressive)
    guided = baseline.defaults.replace(search="beam", beams=3, samples=1)
    entrants = {
        "captionant_ms": (gan, gan.defaults),
        "beam3_ms": (baseline, guided.replace(guidance="none")),
        "guided_beam3_ms": (baseline, guided),
    }
    photos = [load_photo(path) for path in gallery()]
    encoded = [gan.encoder.encode(photo) for photo in photos]
    times = defaultdict(list)
    # Taking turns lets a change in the machine's load fall on all alike.
    for turn in range(rounds):
        photo = photos[turn % len(photos)]
        times["encoding_ms"].append(milliseconds(partial(gan.encoder.encode, photo)))
        for key, (captioner, settings) in entrants.items():
            times[key].append(decoding_ms(captioner, encoded, settings))
    found = {key: median(values) for key, values in times.items()}
    fast, slow, shared = found["captionant_ms"], found["beam3_ms"], found["encoding_ms"]
    return found | {
        "speedup": slow / fast,
        "speedup_with_encoding": (slow + shared) / (fast + shared),
        "speedup_over_guided": found["guided_beam3_ms"] / fast,
    }
