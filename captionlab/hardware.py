"""Which device and precision this machine should use, and whether a model fits in its memory."""

import ctypes
import math
import os
import platform
from collections.abc import Callable
from contextlib import AbstractContextManager, nullcontext
from functools import cache
from pathlib import Path
from typing import TypeVar

import psutil
import torch
from torch import Tensor, nn

from captionlab.data.store import CONFIG, WEIGHTS, bundled
from captionlab.errors import UserError

M = TypeVar("M", bound=nn.Module)

UNSTORED = 20_000_000  # numbers that a model may have beyond its checkpoint's, for training only
TRAINING_BYTES = 20  # for each weight: itself, its average, its gradient and two moments
_turn: Callable[[], AbstractContextManager[None]] = nullcontext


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


def keep_freed_memory() -> None:
    """Let each training step reuse the memory of the last one.

    By default glibc hands large blocks back to the system, and the next step then spends a third
    of its time in page faults. Other C libraries have no such switch.
    """
    if platform.libc_ver()[0] == "glibc":
        trim_threshold, mmap_max = -1, -4  # the numbers of these options in malloc.h
        ctypes.CDLL(None).mallopt(trim_threshold, 2**30)
        ctypes.CDLL(None).mallopt(mmap_max, 0)


def take_turns(turn: Callable[[], AbstractContextManager[None]]) -> None:
    """For a program with threads: MPS crashes when two of them use it at once."""
    global _turn
    _turn = turn


def device_turn() -> AbstractContextManager[None]:
    """Hold this to touch the device from code that any thread may run, such as a loader."""
    return _turn()


def to_device(model: M, dtype: torch.dtype | None = None) -> M:
    """`model` on the best device, frozen."""
    with device_turn():
        return model.to(best_device(), dtype).eval().requires_grad_(False)


def off_mps(tensor: Tensor) -> Tensor:
    """For an operation that MPS lacks in some versions of torch: on the CPU, unless on CUDA."""
    return tensor if tensor.is_cuda else tensor.cpu()


def build_to_load(folder: Path, build: Callable[[], M]) -> M:
    """The model of a checkpoint, unless its config asks for far more than the weights hold."""
    if folder.resolve().is_relative_to(bundled("checkpoints").resolve()):
        return build()  # Ours are known to fit, and counting costs a second in some torch releases.
    path = folder / WEIGHTS
    stored = path.stat().st_size if path.is_file() else 0
    fault = f"{path} does not fit the model that its {CONFIG} describes."
    return _build_within(stored + UNSTORED, build, fault)


def build_to_train(build: Callable[[], M]) -> M:
    """The model of a recipe, unless it is too large to train here."""
    memory = psutil.virtual_memory().total
    fault = (
        f"The recipe's model is too large to train in {memory / 1e9:.0f} GB of memory. "
        "Lower the sizes in its [model] table."
    )
    return _build_within(memory // TRAINING_BYTES, build, fault)


def _build_within(numbers: int, build: Callable[[], M], fault: str) -> M:
    if _size_on_meta(build) > numbers:
        raise UserError(fault)
    try:
        return build()
    except RuntimeError as error:  # The process may have a lower limit than the machine.
        if "allocate" not in str(error):
            raise
        raise UserError(fault) from error


def _size_on_meta(build: Callable[[], nn.Module]) -> float:
    """How many numbers a model holds. On the meta device they have shapes, and take no memory.

    Some arithmetic there imports torch's compiler, which would delay a first caption by a
    second. So our layers work out their fixed tables on the CPU.
    """
    try:
        with torch.device("meta"):
            model = build()
    except Exception as error:
        # A plugin's layers may need real values. Any other fault comes again in the real build.
        return math.inf if "overflow" in str(error).lower() else 0
    return sum(tensor.numel() for tensor in (*model.parameters(), *model.buffers()))
