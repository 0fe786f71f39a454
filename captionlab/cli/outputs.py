"""No command's output may overwrite one of its inputs, or another of its outputs."""

import argparse
from collections.abc import Iterator
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING

from captionlab.errors import UserError

if TYPE_CHECKING:
    from captionlab.data.dataset import Dataset

OUTPUTS = ("out", "csv", "plot", "save")
INPUTS = ("show", "rescore", "compare", "plugin", "data", "model")
_OF_A_MODEL = ("config.json", "model.safetensors")
_OF_A_DATASET = (".txt", ".caption", ".pickle", ".toml")


def require_apart(args: argparse.Namespace, dataset: "Dataset | None" = None) -> None:
    """Call it before any work, and again once the dataset has been read."""
    outputs = {flag: path for flag in OUTPUTS if (path := getattr(args, flag, None))}
    for (first, one), (second, other) in combinations(outputs.items(), 2):
        if _same(one, other):
            raise UserError(f"--{first} and --{second} are both {other}. Give each its own file.")
    for flag, path in outputs.items():
        for source, given in _inputs(args):
            in_place = (flag, source) == ("out", "rescore")  # It keeps every caption.
            if _same(path, given) and not in_place:
                raise UserError(f"--{flag} would overwrite {path}, which --{source} reads.")
        if path.exists() and path.name in _OF_A_MODEL and path.with_name(_OF_A_MODEL[1]).exists():
            raise UserError(f"--{flag} would overwrite {path}, which is part of a model.")
        if dataset and path.exists() and _is_read(path, dataset):
            raise UserError(f"--{flag} would overwrite {path}, which is part of the dataset.")


def _inputs(args: argparse.Namespace) -> Iterator[tuple[str, Path]]:
    from captionlab.evaluation.sweeps.file import SHIPPED

    for flag in INPUTS:
        value = getattr(args, flag, None) or []
        for name in value if isinstance(value, list) else [value]:
            yield flag, SHIPPED if flag in ("show", "rescore") and name == "shipped" else Path(name)
    for _, *values in getattr(args, "vary", ()):
        yield from (("vary", Path(value)) for value in values)


def _is_read(path: Path, dataset: "Dataset") -> bool:
    real = path.parent.resolve() / path.name
    if real.is_relative_to(dataset.root) and real.suffix.lower() in _OF_A_DATASET:
        return True
    photos = (s.path for s in dataset.by_id().values() if s.path.name == path.name and s.captions)
    return any(_same(path, source) for source in (*dataset.tables, *photos))


def _same(one: Path, other: Path) -> bool:
    if one.exists() and other.exists():
        return one.samefile(other)
    return one.resolve() == other.resolve()
