"""The README.md of a saved captioner, in the form that the Hugging Face Hub shows."""

from collections.abc import Mapping
from pathlib import Path

from captionlab.data.store import write_text

CARD = "README.md"
_FRONT = "---\nlibrary_name: captionlab\npipeline_tag: image-to-text\n---\n"


def card_text(kind: str, parameters: int, sections: Mapping[str, str]) -> str:
    """`sections` are Markdown under their headings."""
    use = (
        "```python\nimport captionlab\n\n"
        'model = captionlab.load("THIS_FOLDER")  # or its zip, or its id on the Hub\n'
        'print(model.caption("photo.jpg"))\n```'
    )
    body = "".join(f"\n## {title}\n\n{text}\n" for title, text in {**sections, "Use": use}.items())
    return (
        f"{_FRONT}\n# A captionlab captioner\n\nKind: {kind}. Parameters: {parameters:,}.\n{body}"
    )


def read_card(folder: Path) -> str:
    path = folder / CARD
    return path.read_text("utf-8", "replace") if path.is_file() else ""


def write_card(folder: Path, text: str) -> None:
    """A README.md that a person wrote is left as it is."""
    if (read_card(folder) or _FRONT).startswith(_FRONT):
        write_text(folder / CARD, text)
