"""Training in several processes: starting them on this machine, and joining them up."""

import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Sequence
from datetime import timedelta

import torch
from accelerate import Accelerator, InitProcessGroupKwargs
from accelerate.utils import check_cuda_p2p_ib_support

from captionlab.errors import UserError
from captionlab.hardware import best_device
from captionlab.outcome import STOPPED

MOST_ON_A_CPU = 16


def join() -> Accelerator:
    """This process, alone or in the group that `run_workers` or torchrun started."""
    size = int(os.environ.get("WORLD_SIZE", 1)) if "LOCAL_RANK" in os.environ else 1
    _require_group_support(size)
    if best_device().type == "cuda" and not check_cuda_p2p_ib_support():
        # Two RTX 40 cards on an old driver. Accelerate will not start on them without these.
        os.environ.setdefault("NCCL_P2P_DISABLE", "1")
        os.environ.setdefault("NCCL_IB_DISABLE", "1")
    # The other processes wait while the first one fills the caches, which can take hours.
    group = InitProcessGroupKwargs(timeout=timedelta(hours=24))
    # Accelerate takes a named backend to mean that there is a group, so a lone process names none.
    if "LOCAL_RANK" in os.environ and not torch.distributed.is_nccl_available():
        group.backend = "gloo"  # Windows has CUDA without NCCL.
    accelerator = Accelerator(cpu=best_device().type == "cpu", kwargs_handlers=[group])
    _require_sums(accelerator, max(size, accelerator.num_processes))
    return accelerator


def _require_group_support(size: int) -> None:
    if size > 1 and best_device().type == "mps":
        raise UserError(
            "Several processes cannot add up their gradients on Apple's GPU. Train in one process, "
            "or set CAPTIONLAB_DEVICE=cpu."
        )


def _require_sums(accelerator: Accelerator, size: int) -> None:
    """Where Accelerate has no way to sum over a device, it hands each process its own value."""
    counted = int(accelerator.reduce(torch.ones((), device=accelerator.device), "sum"))
    if counted != size:
        raise UserError(
            f"The {size} processes cannot add up their gradients on {accelerator.device.type}: a "
            f"sum over them reached {counted} of them. Train in one process."
        )


def run_workers(arguments: Sequence[str], count: int) -> int:
    """Run `captionlab ARGUMENTS` in `count` processes, and return their exit status.

    torchrun would do, but its own store needs libuv, which torch for Windows lacks.
    """
    _require_group_support(count)
    most = torch.cuda.device_count() if best_device().type == "cuda" else MOST_ON_A_CPU
    if not 1 <= count <= most:
        raise UserError(f"--processes should be from 1 to {most} here, not {count}.")
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": str(port), "USE_LIBUV": "0"}
    group |= {"WORLD_SIZE": str(count), "LOCAL_WORLD_SIZE": str(count)}
    workers = [
        subprocess.Popen(
            [sys.executable, "-m", "captionlab", *arguments],
            env=os.environ | group | {"RANK": str(rank), "LOCAL_RANK": str(rank)},
        )
        for rank in range(count)
    ]

    def pass_on(*_: object) -> None:
        # On Windows this would kill them. Ctrl-C and Admin's stop file reach them directly there.
        for worker in workers if sys.platform != "win32" else ():
            worker.terminate()

    previous = {n: signal.signal(n, pass_on) for n in (signal.SIGTERM, signal.SIGINT)}
    try:
        while True:
            statuses = [worker.poll() for worker in workers]
            if any(status not in (None, 0, STOPPED) for status in statuses):
                return 1  # The others would wait for it for ever.
            if None not in statuses:
                return STOPPED if STOPPED in statuses else 0
            time.sleep(0.1)
    finally:
        for worker in workers:
            worker.kill()
            worker.wait()
        for number, handler in previous.items():
            signal.signal(number, handler)
