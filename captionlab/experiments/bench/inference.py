"""The speed of this machine, of the sampler, and of one pass against a beam search."""

import sys
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from captionlab.data.photos import load_photo
from captionlab.experiments.bench import gallery
from captionlab.experiments.latency import in_turns, milliseconds, racing_ms
from captionlab.hardware import best_device
from captionlab.models.captioner import load_captioner
from captionlab.models.diffusion.method import moves, step_back
from captionlab.models.diffusion.network import DiffusionNetwork
from captionlab.models.drawing import draw
from captionlab.vision.backbone import SIDE, load_backbone

ROUNDS = 7
REFERENCE_PASS_MS = 50


@torch.inference_mode()
def backbone_pass_ms() -> float:
    """One DINOv2-small pass for each photo of a batch of eight."""
    model = load_backbone()
    pixels = torch.randn(8, 3, SIDE, SIDE).to(next(model.parameters()))
    return milliseconds(lambda: model(pixels), 3) / len(pixels)


def matmul_gflops() -> float:
    """The rate of one large float32 matrix product."""
    matrix = torch.randn(1536, 1536, device=best_device())
    return 2 * len(matrix) ** 3 / milliseconds(lambda: matrix @ matrix, 5) / 1e6


def machine() -> dict[str, float]:
    """What other figures are read against. `slowdown` is 1 if the backbone's pass takes 50 ms."""
    pass_ms = backbone_pass_ms()
    return {
        "threads": torch.get_num_threads(),
        "backbone_pass_ms": pass_ms,
        "slowdown": pass_ms / REFERENCE_PASS_MS,
        "matmul_gflops": matmul_gflops(),
    }


@torch.inference_mode()
def sampler() -> dict[str, float]:
    """What reusing predictions gains, the denoiser's rate, and the posterior against diffusers'.

    It is for one photo, guided, over 100 steps, with the shipped weights.
    """
    captioner = load_captioner("mc-diffusion")
    network = captioner.network
    assert isinstance(network, DiffusionNetwork)
    photo = captioner.encoder.encode(gallery()[0])
    codes = photo.codes[None].to(captioner.device)
    exact = {"sampler": "thesis", "order": "random", "tolerance": 0.0, "temperature": 1.0}
    settings = captioner.defaults.replace(steps=100, samples=1, **exact)
    tolerant = settings.replace(tolerance=0.1)
    # The thesis runs the network and forms the whole posterior at every step.
    as_printed = settings.replace(mix="posterior", redraw="every-step")
    calls: dict[str, Callable[[], object]] = {
        "sampler_ms": partial(captioner.generate, [photo], settings),
        "tolerant_ms": partial(captioner.generate, [photo], tolerant),
        "default_settings_ms": partial(captioner.generate, [photo]),
        "reference_ms": partial(captioner.generate, [photo], as_printed),
    }
    found = dict(zip(calls, in_turns(list(calls.values()), ROUNDS, pick=median), strict=True))
    for name in ("sampler", "tolerant"):
        found[f"{name}_speedup"] = found["reference_ms"] / found[f"{name}_ms"]
    peak = matmul_gflops()
    for photos in (1, 32):
        rate = _denoiser_gflops(network, codes.expand(2 * photos, -1))
        found[f"denoiser_batch{photos}_gflops"] = rate
        found[f"denoiser_batch{photos}_share_of_matmul"] = rate / peak
        found |= _posterior(network, photos)
    return found


def _denoiser_gflops(network: DiffusionNetwork, codes: torch.Tensor) -> float:
    tokens = codes.new_zeros(len(codes), 1, network.length)
    style = tokens[..., 0]
    read = network.denoiser.read
    call = partial(network.denoiser, tokens, style.float(), style, read(read.embed_codes(codes)))
    # The counter does not see inside the CPU's fused attention.
    with FlopCounterMode(display=False) as counter, sdpa_kernel(SDPBackend.MATH):
        call()
    return counter.get_total_flops() / milliseconds(call, 15) / 1e6


def _posterior(network: DiffusionNetwork, rows: int) -> dict[str, float]:
    """Both go from log p(x_0) and x_t to a drawn x_{t−1}, on the CPU."""
    try:
        from diffusers import VQDiffusionScheduler
    except ImportError:
        print("No diffusers, so no posterior figures: pip install diffusers", file=sys.stderr)
        return {}
    schedule = network.schedule
    log_p = torch.randn(rows, network.length, schedule.tokens).log_softmax(-1)
    xt = torch.randint(schedule.tokens, log_p.shape[:2])
    xt[:, ::2] = schedule.tokens
    chances = moves(torch.tensor(0.49), torch.tensor(0.5), schedule)

    def ours() -> torch.Tensor:
        u = torch.rand(*xt.shape, 4)
        x0 = draw(log_p.exp(), u[..., 3])
        return step_back(xt, x0, chances, schedule, u[..., :3])

    scheduler: Any = VQDiffusionScheduler(schedule.tokens + 1)
    own_ms = milliseconds(ours, 30)
    their_ms = milliseconds(partial(scheduler.step, log_p.mT.contiguous(), 50, xt), 30)
    return {
        f"posterior_batch{rows}_ms": own_ms,
        f"diffusers_batch{rows}_ms": their_ms,
        f"posterior_batch{rows}_speedup": their_ms / own_ms,
    }


def speedup() -> dict[str, float]:
    """CaptionANT against beam search, timed as a race is, with and without the shared encoding.

    The slides' baseline has no guidance, so `speedup` is over beam 3 without it. With the
    shipped baseline's guidance it is slower, which gives `speedup_over_guided`.
    """
    everyday = _speedup("everyday-captionant", "everyday-autoregressive")
    birds = _speedup("captionant", "autoregressive")
    return birds | {f"everyday_{key}": value for key, value in everyday.items()}


def _speedup(one_pass: str, autoregressive: str) -> dict[str, float]:
    gan, baseline = load_captioner(one_pass), load_captioner(autoregressive)
    beam = baseline.defaults.replace(search="beam", beams=3, samples=1)
    runs = (gan, gan.defaults), (baseline, beam.replace(guidance="none")), (baseline, beam)
    photos = [load_photo(path) for path in gallery()]
    encoded = [gan.encoder.encode(photo) for photo in photos]
    shared = median(in_turns([partial(gan.encoder.encode, photo) for photo in photos], 1))
    fast, slow, guided = racing_ms([(model, settings, encoded) for model, settings in runs])
    return {
        "encoding_ms": shared,
        "captionant_ms": fast,
        "beam3_ms": slow,
        "guided_beam3_ms": guided,
        "speedup": slow / fast,
        "speedup_with_encoding": (slow + shared) / (fast + shared),
        "speedup_over_guided": guided / fast,
    }
