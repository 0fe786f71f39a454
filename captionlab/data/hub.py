"""Weights and checkpoints from the Hugging Face Hub."""

import re
from contextlib import suppress
from pathlib import Path
from typing import Any

import huggingface_hub

HUB_ID = re.compile(r"(?P<repository>\w[\w.-]*/\w[\w.-]*)(@(?P<revision>[\w./-]+))?", re.ASCII)
# A repository may hold anything. Only a checkpoint's own files are fetched, and none is code.
CHECKPOINT_FILES = [
    f"{folder}{name}"
    for folder in ("", "tokenizer/")
    for name in ("config.json", "model.safetensors", "README.md")
]


def cached_file(repository: str, name: str) -> str | None:
    """The path of a file that was downloaded earlier."""
    found = huggingface_hub.try_to_load_from_cache(repository, name)
    return found if isinstance(found, str) else None


def hub_file(repository: str, name: str) -> str:
    """The path of a file, downloaded only the first time. Raises `OSError` if it cannot be had."""
    try:
        return cached_file(repository, name) or str(
            huggingface_hub.hf_hub_download(repository, name)
        )
    except Exception as error:  # The hub client raises many unrelated types.
        raise OSError(f"{repository} could not be downloaded") from error


def is_hub_id(name: str | Path) -> bool:
    """`owner/model` is one, unless `owner` is a folder here: then it is a mistyped path."""
    return bool(HUB_ID.fullmatch(Path(name).as_posix())) and not Path(name).parents[-2].exists()


def downloaded(name: str | Path) -> Path | None:
    """The checkpoint of `owner/model` or `owner/model@revision`. Offline, the cached one serves."""
    match = HUB_ID.fullmatch(Path(name).as_posix())
    assert match
    wanted: dict[str, Any] = {"revision": match["revision"], "allow_patterns": CHECKPOINT_FILES}
    for offline in (False, True):  # Behind a dead proxy, the client does not try its cache.
        with suppress(Exception):  # It raises many unrelated types.
            return Path(
                huggingface_hub.snapshot_download(
                    match["repository"], **wanted, local_files_only=offline
                )
            )
    return None
