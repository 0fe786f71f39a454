"""Scores any system's captions, in the shell and in Python. Text alone needs no torch."""

import os
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeAlias

import pandas as pd

from captionlab.data.columns import Hints, quoted
from captionlab.data.dataset import Dataset, Sample
from captionlab.data.layouts import load_dataset
from captionlab.data.names import some
from captionlab.data.records import way_out
from captionlab.data.text import BY_CHARACTER, is_unspaced, spaced
from captionlab.errors import UserError
from captionlab.evaluation.baselines import baselines as all_baselines
from captionlab.evaluation.baselines import person
from captionlab.evaluation.caption_files.pairing import (
    pair,
    references_of,
    same_photos,
    with_photos,
)
from captionlab.evaluation.caption_files.reading import CaptionFile, read_captions, read_references
from captionlab.evaluation.frames import Scored, frame
from captionlab.evaluation.metrics.java import JavaMetrics
from captionlab.evaluation.metrics.references import References
from captionlab.evaluation.report import ScoreReport
from captionlab.evaluation.scorer import Scorer
from captionlab.tables import LAYOUTS

Captions: TypeAlias = str | Path | pd.DataFrame | Mapping[Any, Any] | list[Any]


def score(
    captions: Captions,
    references: Captions | Dataset,
    *,
    images: str | Path | None = None,
    judge: str = "auto",
    baselines: bool = False,
    per_photo: bool = False,
    java: bool = False,
    encoding: str = "",
    photo_column: str = "",
    caption_column: str = "",
    reference_column: str = "",
    reference_photo_column: str = "",
) -> pd.DataFrame:
    """Score one caption a photo: a row for the captions, and then one for each baseline.

    Each side is a file, a DataFrame, or a dict by photo. The references may also be a dataset.
    What was read is printed, and kept in the result's `attrs["notes"]`.
    """
    ours = Hints(encoding, photo_column, caption_column)
    theirs = Hints(encoding, reference_photo_column, reference_column)
    report = report_on(captions, references, ours, theirs, images, judge, baselines, java)
    print(*report.notes, sep="\n", file=sys.stderr)
    scores = frame(report.scores.to_dict("records"), per_photo)
    scores.attrs["notes"] = report.notes
    return scores


def report_on(
    captions: Captions,
    references: Captions | Dataset,
    hints: Hints,
    reference_hints: Hints,
    images: str | Path | None,
    judge: str,
    baselines: bool,
    java: bool,
    rival: Path | None = None,
) -> ScoreReport:
    """Read and pair the captions. They are measured when the report is shown."""
    captions, references = _expanded(captions), _expanded(references)
    is_one_table = captions is references or _is_one_file(captions, references)
    if is_one_table and not reference_hints.photo_column:
        reference_hints = Hints(hints.encoding, hints.photo_column, reference_hints.caption_column)
    with way_out():
        systems = [read_captions(given, hints) for given in (captions, rival) if given is not None]
        dataset, people = _read_references(references, reference_hints)
    if not (hints.caption_column and reference_hints.caption_column):
        for system in systems:
            _require_apart(system, people, is_one_table and system is systems[0])
    said = pair(systems[0], people)
    written = [same_photos(said, pair(system, people), system.path) for system in systems]
    notes = [note for read in (*systems, people) for note in read.notes]
    notes += _notes(systems[0], said, people)
    samples = _samples(said, people, dataset, images if judge != "none" else None)
    if not samples and judge not in ("auto", "none"):
        raise UserError(f"--judge {judge} needs the photos: add --images DIR.")

    texts = people.texts
    if any(map(is_unspaced, written)):  # Then references that were cut into words must match.
        texts = {key: list(map(spaced, group)) for key, group in texts.items()}
        written, notes = [list(map(spaced, each)) for each in written], [*notes, BY_CHARACTER]
    groups = [texts[key] for key in said]
    # One photo borrows the rarity of words from the rest of the file.
    corpus = References([group for group in texts.values() if group]) if len(said) == 1 else None
    scorer = Scorer(References(groups, corpus, None, samples, dataset), JavaMetrics(java))
    if samples:
        scorer.call_judge(judge, samples)
    elif judge != "none":
        scorer.no_clip = "They need the photos: add --images DIR."
    beside = person(groups) if baselines else []
    if baselines and dataset:
        from captionlab.evaluation.testbed import Testbed

        beside = list(all_baselines(Testbed(dataset, "test", samples, scorer.progress)))
    ours, *theirs = (
        (system.path.name, Scored(list(said), each, scorer))
        for system, each in zip(systems, written, strict=True)
    )
    return ScoreReport(ours, theirs[0] if theirs else None, beside, list(dict.fromkeys(notes)))


def _expanded(given: Any) -> Any:
    return Path(given).expanduser() if isinstance(given, str | os.PathLike) else given


def _is_one_file(first: object, second: object) -> bool:
    are_files = all(isinstance(path, Path) and path.is_file() for path in (first, second))
    return are_files and Path(str(first)).samefile(str(second))


def _read_references(given: Any, hints: Hints) -> tuple[Dataset | None, CaptionFile]:
    if isinstance(given, Dataset) and (hints.caption_column or hints.photo_column):
        raise UserError(
            "The references are a dataset that has been read already, so it has no columns to "
            "name. Give its folder or its table."
        )
    try:
        if isinstance(given, Path) and (given.is_dir() or str(given) in LAYOUTS):
            given = load_dataset(given, hints)
        if isinstance(given, Dataset):
            return given, references_of(given)
        return None, read_references(given, hints)
    except UserError as error:  # The references' columns have flags of their own.
        told = str(error).replace("--caption-column", "--reference-column")
        error.args = (told.replace("--photo-column", "--reference-photo-column"),)
        raise


def _require_apart(system: CaptionFile, people: CaptionFile, is_one_table: bool) -> None:
    """A column that is scored against itself gets BLEU 100."""
    for path, columns in people.tables.items():
        shared = [column for column in system.tables[system.path] if column in columns]
        if shared and (is_one_table or _is_one_file(path, system.path)):
            raise UserError(
                f"{quoted(shared)} of {system.path} would be scored against itself. Name the "
                "model's column with --caption-column and people's with --reference-column, or "
                "keep the captions in a file apart from the references and their folder."
            )


def _samples(
    said: Mapping[str, str], people: CaptionFile, dataset: Dataset | None, images: str | Path | None
) -> list[Sample]:
    """The photos that are scored, if they can be found."""
    if images:
        return with_photos(said, people, Path(images).expanduser())
    if dataset:
        known = dataset.by_id()
        return [known[key] for key in said]
    is_in_memory = not people.path.exists()  # The paths in a file count from some other folder.
    if is_in_memory and all(os.path.isfile(key) for key in said):  # noqa: PTH113
        return [Sample(key, Path(key), tuple(people.texts[key])) for key in said]
    return []


def _notes(given: CaptionFile, said: Mapping[str, str], people: CaptionFile) -> list[str]:
    groups = {
        "Not scored, as they have an error for a caption": given.failed,
        "Not scored, as they have no caption": [key for key in people.texts if key not in said],
        "Scored with an empty caption": [key for key, text in said.items() if not text],
    }
    notes = [f"{what}: {some(names)}." for what, names in groups.items() if names]
    if all(text in people.texts[key] for key, text in said.items()):
        notes.append("Every caption is one of its photo's references, word for word.")
    return notes
