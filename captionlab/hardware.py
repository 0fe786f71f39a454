"""Which device and precision this machine should use."""

import os
from functools import cache

import torch

from captionlab.errors import UserError


@cache
def best_device() -> torch.device:
    """CUDA, then MPS, then the CPU; `CAPTIONLAB_DEVICE` overrides the choice."""
    here = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    usable = [*filter(here.get, here), "cpu"]
    chosen = os.environ.get("CAPTIONLAB_DEVICE", "").strip().lower() or usable[0]
    if chosen not in usable:
        raise UserError(
            f"CAPTIONLAB_DEVICE is {chosen}, and here it can be {' or '.join(usable)}. "
            "CUDA_VISIBLE_DEVICES chooses among several GPUs."
        )
    return torch.device(chosen)


def has_fast_bf16(device: torch.device) -> bool:
    """Emulated bfloat16 is several times slower than float32, so only native support counts."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
