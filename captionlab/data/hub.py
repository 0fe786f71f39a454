"""Weights from the Hugging Face hub, without touching the network once they are here."""

from huggingface_hub import hf_hub_download, try_to_load_from_cache


def cached_file(repository: str, name: str) -> str | None:
    """The path of a file that was downloaded earlier."""
    found = try_to_load_from_cache(repository, name)
    return found if isinstance(found, str) else None


def hub_file(repository: str, name: str) -> str:
    """The path of a file, downloaded if need be. Raises `OSError` when it cannot be had."""
    try:
        return cached_file(repository, name) or str(hf_hub_download(repository, name))
    except Exception as error:  # The hub client raises many unrelated types.
        raise OSError(f"{repository} could not be downloaded") from error
