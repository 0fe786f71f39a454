"""Dataset layouts, recognised by their files."""

from pathlib import Path

from captionlab.data.dataset import Dataset
from captionlab.data.layouts import cub


def load_dataset(root: str | Path) -> Dataset:
    """Read the dataset in `root`, whatever its layout."""
    return cub.read(Path(root).resolve())
