"""Benchmarks. Each returns figures whose keys end in their unit."""

from pathlib import Path

from captionlab.subject import subject_named


def gallery(subject: str = "birds") -> list[Path]:
    """The example photos that ship with a subject."""
    folder = subject_named(subject).gallery
    assert folder
    return sorted(folder.glob("*.jpg"))
