"""Reads the published VQGAN checkpoint and its code table, without running anything in them."""

import zipfile
from collections import OrderedDict
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import torch
from torch import Tensor
from torch.serialization import get_unsafe_globals_in_checkpoint, safe_globals

from captionlab.errors import UserError

WEIGHTS_SOURCE = (
    "Download ckpts/last.ckpt from https://heibox.uni-heidelberg.de/d/2e5662443a6b4307b470/ "
    "(or taming_f8_8192_openimages_last.pth from the releases of github.com/tzco/storage), "
    "and pass --set data.vqgan_weights=PATH."
)
TABLE_SOURCE = (
    "It is help_folder/statistics/taming_vqvae_2887.pt in VQ-Diffusion's source. "
    "Leave data.vqgan_table empty to count the codes in use on your own photos."
)
_PARTS = ("encoder.", "decoder.", "quant_conv.", "post_quant_conv.", "quantize.")


class _Inert(list):
    """Stands in for a class that a Lightning checkpoint names, and drops what it is given."""

    __hash__ = object.__hash__  # type: ignore[assignment]

    def __init__(self, *args: object) -> None:
        pass

    def __setstate__(self, state: object) -> None:
        pass


class _InertDict:
    """The same for kinds of dict: torch's safe loader fills only the plain ones."""

    def __new__(cls, *args: object) -> Any:
        return OrderedDict()


def read_weights(name: str) -> dict[str, Tensor]:
    """The autoencoder's weights, without the loss's, the optimiser's or the callbacks."""
    path = Path(name).expanduser()
    if not path.is_file():
        where = f"are not at {name}" if name else "do not ship with captionlab"
        raise UserError(f"The VQGAN's weights {where}. {WEIGHTS_SOURCE}")
    loaded = _load(path)
    state = loaded.get("state_dict", loaded) if isinstance(loaded, Mapping) else None
    if not isinstance(state, Mapping) or "quantize.proj.weight" not in state:
        raise UserError(f"{path} is not a Gumbel VQGAN's checkpoint. {WEIGHTS_SOURCE}")
    return {
        key: value
        for key, value in state.items()
        if str(key).startswith(_PARTS) and isinstance(value, Tensor)
    }


def read_table(name: str, codes: int) -> Tensor:
    """The codes in use, in the order of a table that numbers them from 1 and gives the rest 0."""
    path = Path(name).expanduser()
    if not path.is_file():
        raise UserError(f"The VQGAN's code table is not at {name}. {TABLE_SOURCE}")
    table = _load(path)
    if isinstance(table, Tensor) and table.shape == (codes,):
        used = table.nonzero()[:, 0]
        numbers, order = table[used].sort()
        if len(used) and numbers.tolist() == list(range(1, len(used) + 1)):
            return used[order]
    raise UserError(f"{path} is not a table that renumbers {codes} codes. {TABLE_SOURCE}")


def _load(path: Path) -> Any:
    try:
        names = get_unsafe_globals_in_checkpoint(path) if zipfile.is_zipfile(path) else []
        stand_ins = [(_InertDict if n.lower().endswith("dict") else _Inert, n) for n in names]
        with safe_globals([*stand_ins]):
            return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # A damaged pickle can raise nearly anything.
        raise UserError(
            f"{path} is cut off, damaged, or cannot be read without running code in it."
        ) from error
