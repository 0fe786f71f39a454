"""`captionlab doctor`: what is here, and what each missing piece costs. It downloads nothing."""

import argparse
import json
import os
import platform
import shutil
import textwrap
from collections.abc import Iterator
from importlib.util import find_spec
from pathlib import Path
from typing import NamedTuple

from captionlab.errors import UserError, reason
from captionlab.version import __version__

CUDA_INDEX = "https://download.pytorch.org/whl/cu130"


class Finding(NamedTuple):
    """`detail` is what was found, or else what its absence costs and how to get it."""

    name: str
    present: bool
    detail: str


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--data",
        metavar="DIR",
        default=os.environ.get("CAPTIONLAB_DATA") or None,
        help="a dataset to look at (default: $CAPTIONLAB_DATA)",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    findings = [
        *_models(),
        *_downloads(),
        *_java(),
        _dataset(args.data),
        _gpu(),
        _vqgan(),
        _cache(),
    ]
    if args.json:
        print(json.dumps({f.name: {"present": f.present, "detail": f.detail} for f in findings}))
        return 0
    print(f"captionlab {__version__}, Python {platform.python_version()}, {platform.platform()}")
    for name, present, detail in findings:
        head = f"{'ok' if present else 'missing':<9}{name:<12}"
        width = max(shutil.get_terminal_size().columns, 60) - len(head)
        lines = textwrap.wrap(detail, width, break_long_words=False, break_on_hyphens=False)
        print(head + f"\n{' ' * len(head)}".join(lines))
    return 0


def _either(name: str, found: object, cost: str) -> Finding:
    return Finding(name, bool(found), str(found or cost))


def _is_whole(weights: Path) -> bool:
    """A safetensors file states its length, so one that is cut off does not open."""
    from safetensors import SafetensorError, safe_open

    try:
        safe_open(weights, "numpy")
    except (OSError, SafetensorError):
        return False
    return True


def _models() -> Iterator[Finding]:
    from captionlab.data.store import WEIGHTS, bundled
    from captionlab.subject import subjects

    captioners = dict.fromkeys(name for subject in subjects() for name in subject.models)
    names = [
        *captioners,
        "everyday-tokenizer",
        "tokenizer",
        "pixel-tokenizer",
        "locator",
        "matcher",
    ]
    lost = [name for name in names if not _is_whole(bundled("checkpoints") / name / WEIGHTS)]
    cost = f"{', '.join(lost)}: absent or cut off, so unusable. Install captionlab again."
    yield _either("models", not lost and ", ".join(names), cost)


def _downloads() -> Iterator[Finding]:
    from captionlab.data.hub import cached_file
    from captionlab.data.store import WEIGHTS
    from captionlab.evaluation.judges import clip, siglip
    from captionlab.vision import backbone, resnet

    def located(variable: str, name: str) -> tuple[str, Path]:
        """The folder that the variable names, or else the hub's model; and its weights."""
        source = os.environ.get(variable) or name
        cached = cached_file(name, WEIGHTS) if source == name else None
        return source, Path(cached or Path(source, WEIGHTS))

    source, weights = located("CAPTIONLAB_BACKBONE", backbone.NAME)
    yield _either(
        "backbone",
        _is_whole(weights) and source,
        f"Nothing can be captioned or trained without it, and {source} is absent or cut off. "
        f"The first caption downloads {backbone.NAME} (88 MB). Offline, set CAPTIONLAB_BACKBONE to "
        f"a folder with its {WEIGHTS}.",
    )
    yield _either(
        "ResNet",
        cached_file(resnet.NAME, WEIGHTS) and resnet.NAME,
        "No telling birds from other photos, and no Match score. The first use downloads "
        f"{resnet.NAME} (47 MB).",
    )
    source, weights = located("CAPTIONLAB_SIGLIP", siglip.NAME)
    yield _either(
        "SigLIP",
        _is_whole(weights) and source,
        f"No SigLIP score, as {source} is absent or cut off. `--judge siglip` downloads "
        f"{siglip.NAME} (812 MB). Offline, set CAPTIONLAB_SIGLIP to a folder with its files.",
    )
    try:
        found = clip.find_weights()
        if found.suffix == ".safetensors" and not _is_whole(found):
            raise UserError(f"{found} is cut off or damaged.")
        yield Finding("CLIP", True, str(found))
    except UserError as error:
        cost = "No CLIPScore or RefCLIPScore; for birds, the Match score stands in."
        yield Finding("CLIP", False, f"{cost} Scoring photos tries to download it. {error}")


def _java() -> Iterator[Finding]:
    from captionlab.evaluation.metrics.java import JavaMetrics, java_version

    version = java_version()
    cost = "No METEOR or SPICE; the other metrics need no Java. Install any Java runtime."
    yield _either("Java", version and f"version {version}", cost)
    reason = JavaMetrics().unavailable.get("spice")
    yield _either("SPICE", not reason and "CoreNLP 3.6", f"No SPICE score. {reason}")


def _dataset(folder: str | None) -> Finding:
    from captionlab.data.layouts import load_dataset

    cost = "Training, evaluation and sweeps have only the built-in drawn-birds."
    if not folder:
        how = (
            "`captionlab prepare` gets CUB or COCO. Name a dataset with --data or CAPTIONLAB_DATA."
        )
        return Finding("dataset", False, f"{cost} {how}")
    try:
        found = load_dataset(folder)
    except UserError as error:
        return Finding("dataset", False, f"{cost} {error}")
    counts = (
        f"{len(found.train):,} training, {len(found.val):,} validation, {len(found.test):,} test"
    )
    return Finding("dataset", True, f"{found.root}: {found.layout} layout; {counts} photos")


def _gpu() -> Finding:
    import torch

    from captionlab.hardware import best_device, has_fast_bf16

    try:
        device = best_device()
    except UserError as error:
        return Finding("GPU", False, f"Nothing runs. {error}")
    if device.type == "cuda":
        name = f"{torch.cuda.device_count()} × {torch.cuda.get_device_name(device)}"
        return Finding("GPU", True, f"{name}, torch {torch.__version__}")
    if device.type == "cpu" and not torch.cuda.is_available() and shutil.which("nvidia-smi"):
        return Finding("GPU", False, _unused_gpu(torch.__version__, torch.version.cuda))
    cpu = (
        f"{torch.get_num_threads()} CPU thread(s) {'with' if has_fast_bf16(device) else 'without'}"
    )
    return _either(
        "GPU",
        device.type != "cpu" and device.type,
        f"torch {torch.__version__} runs on {cpu} bf16. That does for the app and the shipped "
        "recipes, but not for the thesis recipes.",
    )


def _unused_gpu(torch_version: str, cuda_version: str | None) -> str:
    """Why torch sees no GPU on a machine that has NVIDIA's driver."""
    if cuda_version:
        return (
            f"NVIDIA's driver is here, but torch {torch_version} finds no GPU, so all runs on the "
            f"CPU. It needs a driver for CUDA {cuda_version}: see what `nvidia-smi` reports, and "
            "whether CUDA_VISIBLE_DEVICES hides the GPU."
        )
    return (
        f"NVIDIA's driver is here, but torch {torch_version} was built without CUDA, so all runs "
        "on the CPU. Run `pip uninstall torch torchvision`, then `pip install torch torchvision "
        f"--index-url {CUDA_INDEX}`. For an older GPU or driver, "
        "https://pytorch.org/get-started/locally/ gives the index."
    )


def _vqgan() -> Finding:
    found = find_spec("taming") and "taming-transformers"
    return _either("VQGAN", found, "No thesis-small or thesis recipes. Install captionlab again.")


def _cache() -> Finding:
    from captionlab.data.cache import cache_home
    from captionlab.data.store import try_writing

    home = cache_home()
    try:
        home.mkdir(parents=True, exist_ok=True)
        try_writing(home)
        used = sum(path.stat().st_size for path in home.rglob("*") if path.is_file())
    except OSError as error:
        cost = "No training or evaluation. Set CAPTIONLAB_CACHE to a folder that can be written"
        return Finding("cache", False, f"{cost}; {home}: {reason(error)}.")
    free = shutil.disk_usage(home).free
    return Finding("cache", True, f"{home}: {used / 1e9:.1f} GB used, {free / 1e9:.0f} GB free")
