"""The two files in which an ablation's folder keeps its results."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Self

import pandas as pd

from captionlab.data.check import check_dataset
from captionlab.data.digests import contents_digest
from captionlab.data.layouts import load_dataset
from captionlab.data.output import Occupied, Output, unless_forced
from captionlab.evaluation.table import render
from captionlab.experiments.ablate.table import BASELINES, markdown
from captionlab.subjects.birds import drawn


class Results:
    """Make it before the work, which refuses files that are a person's own."""

    def __init__(self, folder: Path, data: str) -> None:
        self._data, self.dataset = data, Path(data).absolute().name
        self.scores = Output(folder / "scores.csv", "an ablation's scores", _is_scores)
        self.table = Output(folder / "table.md", "an ablation's table", _is_table)

    @contextmanager
    def locked(self) -> Iterator[Self]:
        with self.scores.locked():
            self._earlier()  # Scores of another dataset are refused before the work.
            yield self

    def add(self, fresh: pd.DataFrame) -> str:
        """Store `fresh` with the earlier rows of other recipes and seeds, and return the table."""
        fresh = fresh.assign(dataset=self.dataset)
        scores = pd.concat([*self._earlier(), fresh], ignore_index=True)
        scores = scores.assign(photo_contents=self._contents)
        order = sorted(dict.fromkeys(scores["name"]), key=lambda name: name in BASELINES)
        scores = scores.drop_duplicates(["name", "seed"], keep="last")
        scores = scores.sort_values("name", key=lambda names: names.map(order.index), kind="stable")
        self.scores.write(render(scores, "csv"))
        self.table.write(table := markdown(scores))
        return table

    @cached_property
    def _contents(self) -> str:
        usable = check_dataset(load_dataset(self._data), 0).usable
        return contents_digest(list(usable.by_id().values()), usable.cropped)

    def _earlier(self) -> list[pd.DataFrame]:
        """The stored scores, if there are any. Those that name no dataset are of the drawings."""
        with unless_forced():
            if self.scores.has_content():
                rows = pd.read_csv(self.scores.path, dtype={"dataset": str, "photo_contents": str})
                rows = rows if "dataset" in rows else rows.assign(dataset=drawn.NAME)
                if others := set(rows["dataset"]) - {self.dataset}:
                    raise Occupied(f"{self.scores.path} is of {min(others)}.")
                if set(rows.get("photo_contents", ())) - {self._contents}:
                    raise Occupied(f"{self.scores.path} is of other photos in {self.dataset}.")
                return [rows]
        return []


def _is_scores(path: Path) -> bool:
    columns = path.read_bytes().partition(b"\n")[0].strip().split(b",")
    return {b"name", b"seed", b"triples", b"example"} <= set(columns)


def _is_table(path: Path) -> bool:
    """Our table, with no note of a person's around it."""
    first, *rest = path.read_bytes().splitlines()
    only_tables = all(line.startswith(b"|") for line in rest if line)
    return first.startswith(b"| Recipe |") and b"| Known triples, % |" in first and only_tables
