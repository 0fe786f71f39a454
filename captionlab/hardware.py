"""Which device and precision this machine should use."""

import os
from functools import cache

import torch


@cache
def best_device() -> torch.device:
    """CUDA, then MPS, then the CPU; `CAPTIONLAB_DEVICE` overrides the choice."""
    if chosen := os.environ.get("CAPTIONLAB_DEVICE"):
        return torch.device(chosen)
    if torch.cuda.is_available():
        return torch.device("cuda")
    return torch.device("mps" if torch.backends.mps.is_available() else "cpu")


def has_fast_bf16(device: torch.device) -> bool:
    """Emulated bfloat16 is several times slower than float32, so only native support counts."""
    if device.type == "cuda":
        return torch.cuda.is_bf16_supported(including_emulation=False)
    return device.type == "cpu" and torch.cpu._is_avx512_bf16_supported()
