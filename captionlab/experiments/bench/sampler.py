"""What reusing predictions gains, the posterior against diffusers', and the denoiser's rate."""

import sys
from collections.abc import Callable
from functools import partial
from statistics import median
from typing import Any

import torch
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.utils.flop_counter import FlopCounterMode

from captionlab.experiments.bench import gallery
from captionlab.experiments.bench.machine import matmul_gflops
from captionlab.experiments.latency import milliseconds
from captionlab.models.captioner import load_captioner
from captionlab.models.diffusion.method import moves, step_back
from captionlab.models.diffusion.network import DiffusionNetwork
from captionlab.models.drawing import draw

ROUNDS = 7


@torch.inference_mode()
def measure() -> dict[str, float]:
    """One photo, guided, over 100 steps, with the shipped weights."""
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
    # Taking turns lets a change in the machine's load fall on all alike.
    rounds = [[milliseconds(call, 1) for call in calls.values()] for _ in range(ROUNDS)]
    found = dict(zip(calls, map(median, zip(*rounds, strict=True)), strict=True))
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
