"""Stored things: atomic writes, versioned checkpoint folders, and the files that ship."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

from captionlab.data import hub
from captionlab.errors import UserError, reason

if TYPE_CHECKING:
    from torch import Tensor, nn

FORMAT = 2  # Since 2, a captioner names its subject and stores its lists.
CONFIG, WEIGHTS = "config.json", "model.safetensors"


def bundled(name: str) -> Path:
    """The `checkpoints` or `training` folder: inside an installed wheel, beside a checkout."""
    package = Path(__file__).resolve().parents[1]
    return package / name if (package / name).is_dir() else package.parent / name


@contextmanager
def atomic(path: Path, shared: bool = False) -> Iterator[Path]:
    """Yield a path to write to; it replaces `path` only once it is whole and on disk.

    A `shared` file may have two writers at once, so each gets a temporary name of its own. Any
    other reuses one name, and so clears what a killed writer left.
    """
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid4().hex if shared else path.name}.partial")
    try:
        yield partial
        with partial.open("r+b") as file:
            os.fsync(file.fileno())
        if path.is_file():
            shutil.copymode(path, partial)
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def try_writing(folder: Path) -> None:
    """Raise `OSError` unless a file can be made in `folder`.

    Call it before `tempfile` is given a folder: on Windows, that tries again without end where it
    is denied (python/cpython#66305).
    """
    probe = folder / f".{uuid4().hex}.partial"
    probe.touch(exist_ok=False)
    probe.unlink()


def write_text(path: Path, text: str) -> None:
    """Write one of our own files atomically. A file that a person named needs an `Output`."""
    with atomic(path) as partial:
        partial.write_text(text, encoding="utf-8", newline="")


def require_format(found: object, supported: int, what: object) -> None:
    """Refuse a stored format that this release does not know."""
    if not isinstance(found, int):
        raise UserError(f"{what} has no format number, so captionlab did not write it.")
    if found > supported:
        raise UserError(
            f"{what} has format {found}, and this captionlab reads up to {supported}. "
            "Upgrade captionlab."
        )


def read_stored(path: Path, supported: int) -> dict[str, Any]:
    """A JSON object that captionlab wrote, and that an editor may have saved again since."""
    try:
        stored = json.loads(path.read_bytes())
    except OSError as error:
        raise UserError(f"{path} cannot be read: {reason(error)}.") from error
    except (ValueError, RecursionError) as error:
        raise UserError(f"{path} is cut off or damaged ({error}).") from error
    require_format(stored.get("format") if isinstance(stored, dict) else None, supported, path)
    return dict(stored)


def shipped_names(kinds: Collection[str] | None = None) -> list[str]:
    """The checkpoints that ship, or those of these kinds."""
    folders = sorted(path.parent for path in bundled("checkpoints").glob(f"*/{CONFIG}"))
    return [f.name for f in folders if kinds is None or read_config(f).get("kind") in kinds]


def own_first(name: str) -> str:
    """A model's name as a person typed it. Their own folder outranks a shipped model's name."""
    return f".{os.sep}{name}" if name in shipped_names() and _checkpoint_at(Path(name)) else name


def _checkpoint_at(folder: Path) -> Path | None:
    """A run's checkpoints are newer than a model that was saved in the folder before the run."""
    places = (folder / "best", folder / "last", folder)
    return next((place for place in places if (place / CONFIG).is_file()), None)


def find_checkpoint(name: str | Path, kinds: Collection[str] | None = None) -> Path:
    """The folder of a shipped name, a checkpoint, a run's best one, a zip or a Hub id.

    A shipped model's bare name means that model, so pass what a person typed through `own_first`.
    `kinds` are those worth suggesting when there is none.
    """
    path = Path(name).expanduser()
    is_bare = isinstance(name, str) and name == path.name
    if is_bare and (bundled("checkpoints") / name / CONFIG).is_file():
        return bundled("checkpoints") / name
    if folder := _checkpoint_at(path):
        return folder
    if path.is_dir():
        raise UserError(f"{path} holds no checkpoint: there is no {CONFIG} in it, best/ or last/.")
    if path.is_file() and path.suffix.lower() == ".zip":
        from captionlab.data.archive import unpacked_model  # It would make --help wait for NumPy.

        return unpacked_model(path)
    fault = f"{name} is neither a folder nor a shipped model ({', '.join(shipped_names(kinds))})."
    if hub.is_hub_id(name):
        if (fetched := hub.downloaded(name)) and (fetched / CONFIG).is_file():
            return fetched
        fault += " The Hugging Face Hub cannot be reached, or shows no model of that name."
    raise UserError(fault)


def write_checkpoint(
    folder: Path, config: Mapping[str, Any], tensors: Mapping[str, "Tensor"]
) -> None:
    """Store half-precision weights, then the config that makes the folder a checkpoint."""
    from safetensors.torch import save

    stored = {
        key: (value.half() if value.is_floating_point() else value).detach().cpu().contiguous()
        for key, value in tensors.items()
    }
    with atomic(folder / WEIGHTS) as partial:
        partial.write_bytes(save(stored))
    write_text(folder / CONFIG, json.dumps({"format": FORMAT, **config}, indent=1) + "\n")


def fingerprint(tensors: Mapping[str, "Tensor"]) -> str:
    """A short name for weights, the same before and after `write_checkpoint` rounds them."""
    digest = hashlib.sha256()
    for key in sorted(tensors):
        digest.update(tensors[key].detach().half().cpu().numpy().tobytes())
    return digest.hexdigest()[:12]


def read_config(folder: Path) -> dict[str, Any]:
    """A checkpoint's config.json."""
    return read_stored(folder / CONFIG, FORMAT)


def load_weights(
    folder: Path, module: "nn.Module", optional: Callable[[str], bool] = lambda key: False
) -> None:
    """Fill `module` from a checkpoint's weights. Entries that are `optional` may be absent."""
    from safetensors import SafetensorError
    from safetensors.torch import load_file

    path = folder / WEIGHTS
    try:
        kept = {key: value for key, value in module.state_dict().items() if optional(key)}
        module.load_state_dict(kept | load_file(path))
    except (OSError, SafetensorError) as error:
        raise UserError(f"{path} is missing, cut off or damaged ({error}).") from error
    except RuntimeError as error:
        raise UserError(f"{path} does not fit the model that its {CONFIG} describes.") from error
