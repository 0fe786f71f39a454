"""A pandas DataFrame of photos and captions, which is the way in for a file of any other shape."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from captionlab.errors import UserError


def frame_rows(frame: Any) -> list[dict[str, Any]]:
    """Its cells by heading. A missing value is an empty cell, as it is in CSV."""
    import pandas as pd

    if not isinstance(frame, pd.DataFrame):
        raise UserError(f"Give a path or a pandas DataFrame, not a {type(frame).__name__}.")
    if frame.columns.has_duplicates:
        twice = frame.columns[frame.columns.duplicated()][0]
        raise UserError(f"Two columns are named “{twice}”. Rename or drop one.")
    # An index may name the photos, unless it only counts the rows.
    counts = frame.index.name is None and pd.api.types.is_integer_dtype(frame.index)
    frame = frame.reset_index(drop=counts or frame.index.name in frame).rename(columns=str)
    return list(frame.astype(object).where(frame.notna(), "").to_dict("records"))


@contextmanager
def way_out(folder: Path | None = None) -> Iterator[None]:
    """Add three lines of Python to any refusal of the dataset in `folder`, or else of a score."""
    try:
        yield
    except UserError as error:
        if hasattr(error, "__notes__") or "does not exist" in str(error):
            raise
        call = "scores = captionlab.score(table, references)"
        saved = "For a command, save the table with to_csv, and give that file"
        if folder:
            call = f"dataset = captionlab.load_dataset(table, images={str(folder)!r})"
            saved += ", in the photos' folder, as the dataset"
        error.add_note(
            "Captions in any other shape can go through pandas, with a row for each:\n"
            "    import captionlab, pandas\n"
            '    table = pandas.DataFrame({"image": photo_names, "caption": captions})\n'
            f"    {call}\n{saved}."
        )
        raise
