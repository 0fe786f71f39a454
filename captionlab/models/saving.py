"""Saves a model into a folder that a person named, with a card that the Hugging Face Hub shows."""

import filecmp
import tempfile
from collections.abc import Callable, Mapping
from pathlib import Path

from captionlab.data.output import Occupied, Output, unless_forced
from captionlab.data.store import CONFIG, WEIGHTS, bundled, write_text
from captionlab.errors import UserError

CARD = "README.md"
_FRONT = "---\nlibrary_name: captionlab\npipeline_tag: image-to-text\n---\n"


def save_model(folder: Path, write: Callable[[Path], None]) -> None:
    """`write` fills an empty folder with a checkpoint. Each file is checked before any goes in."""
    if any((folder / name / CONFIG).exists() for name in ("best", "last")):
        raise UserError(
            f"{folder} is a training run, and would go on loading as that run's checkpoint. "
            "Save to another folder."
        )
    with unless_forced():
        home = folder.resolve().parent
        is_kept = home == bundled("checkpoints") or (home / "run.json").exists()
        if is_kept and (folder / CONFIG).exists():
            raise Occupied(f"{folder} is a shipped model, or a checkpoint of a training run.")
    with tempfile.TemporaryDirectory() as temporary:
        write(made := Path(temporary))
        had_others = (folder / WEIGHTS).exists() and not _has_weights_of(folder, made)
        files = [file for file in made.rglob("*") if file.is_file() and file.name != CARD]
        # The config goes last, since it is what makes the folder a checkpoint.
        files.sort(key=lambda file: file == made / CONFIG)
        outputs = {file: _output(file, folder / file.relative_to(made)) for file in files}
        for file, output in outputs.items():
            output.write(file.read_bytes())
        if had_others or not read_card(folder):  # Any other README.md may hold a person's notes.
            write_text(folder / CARD, read_card(made))


def _output(file: Path, target: Path) -> Output:
    """No command makes weights again, so an earlier output is only one with these very weights."""
    is_same = _has_weights_of(target.parent, file.parent)
    return Output(target, "part of this model", recognise=lambda path: is_same)


def _has_weights_of(folder: Path, checkpoint: Path) -> bool:
    theirs = folder / WEIGHTS
    return theirs.is_file() and filecmp.cmp(checkpoint / WEIGHTS, theirs, shallow=False)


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
