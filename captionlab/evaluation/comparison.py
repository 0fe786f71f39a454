"""What can be done with rows of results: a paired test, and a table that pools their seeds."""

from collections import defaultdict
from collections.abc import Hashable, Sequence
from pathlib import Path
from typing import TypeAlias

import pandas as pd

from captionlab.errors import UserError
from captionlab.evaluation.frames import Row, Scored, frame, headline, score_columns
from captionlab.evaluation.metrics.intervals import differences, estimates
from captionlab.evaluation.metrics.names import METRICS, OF_THE_SET
from captionlab.evaluation.metrics.statistic import Statistics
from captionlab.evaluation.sweeps.file import Sweep
from captionlab.evaluation.sweeps.table import summary
from captionlab.evaluation.table import render

Rows: TypeAlias = pd.DataFrame | pd.Series
_OF_A_TEST = {"metric", "difference", "low", "high", "p"}
_LABELS = {"metric": "", "seed": "Seed", "seeds": "Seeds", "parameters": "Parameters"}


def paired_test(first: Rows, second: Rows) -> pd.DataFrame:
    """A row a metric: both scores, their difference, its 95% interval, and p.

    Each side may hold several seeds of one system. If either has a row a photo and was filtered,
    both are cut down to the photos that it has left.
    """
    (ours, our_photos), (theirs, their_photos) = _side(first), _side(second)
    if len({tuple(result.photos) for result in (*ours, *theirs)}) > 1:
        raise UserError("A paired test needs the same photos: use one dataset, split and limit.")
    if not (our_photos <= their_photos or their_photos <= our_photos):
        raise UserError("The two sides were filtered down to different photos. Filter them alike.")
    photos = our_photos & their_photos
    sides = [[_on(photos, result) for result in side] for side in (ours, theirs)]
    first_scores, second_scores = map(estimates, sides)
    gaps = differences(*sides)
    rows = {
        key: (first_scores[key].value, second_scores[key].value, *gaps[key], len(photos))
        for key in METRICS
        if key in gaps
    }
    columns = ["first", "second", "difference", "low", "high", "p", "photos"]
    return pd.DataFrame.from_dict(rows, orient="index", columns=columns).rename_axis("metric")


def results_table(
    scores: pd.DataFrame | str | Path, format: str, columns: Sequence[str] | None, pool_seeds: bool
) -> str:
    """Without `columns`: the name and the headline metrics, or for CSV everything."""
    if isinstance(scores, str | Path):
        scores = summary(Sweep.read(Path(scores)))
    if isinstance(scores, pd.Series):
        scores = scores.to_frame().T
    if not isinstance(scores, pd.DataFrame):
        raise UserError("A table is made from a DataFrame of results, or from a sweep's file.")
    scores = scores.reset_index(drop=not any(scores.index.names))
    if set(scores) >= _OF_A_TEST:
        return _test_table(scores, format, columns)
    of_systems = {"name", "result"} <= set(scores) and "photo" not in scores
    if of_systems and pool_seeds:
        scores = pooled(scores)
    seeds = [key for key in ("seed", "seeds") if key in scores and scores[key].max() > 0]
    if columns is None and of_systems and format != "csv":
        columns = [*seeds, *(key for key in headline(scores) if scores[key].notna().any())]
    if columns is not None and "name" in scores and "name" not in columns:
        columns = ["name", *columns]
    return render(scores, format, columns, labels=_LABELS)


def _test_table(test: pd.DataFrame, format: str, metrics: Sequence[str] | None) -> str:
    """What `compare` gave. It has a row a metric, and so `metrics` picks rows."""
    if lacking := [key for key in metrics or () if key not in set(test["metric"])]:
        raise UserError(f"This test has no {lacking[0]}; it has {', '.join(test['metric'])}.")
    test = test.set_index("metric").loc[list(metrics)].reset_index() if metrics else test
    if format != "csv":
        test = test.rename(columns={"low": "difference_low", "high": "difference_high"})
        test["metric"] = [METRICS[key].label if key in METRICS else key for key in test["metric"]]
    return render(test, format, labels=_LABELS, digits={"p": 3})


def pooled(scores: pd.DataFrame) -> pd.DataFrame:
    """One row for all the seeds of a system, with their mean and an interval that covers them."""
    groups: dict[Hashable, list[Row]] = defaultdict(list)
    for number, (_, series) in enumerate(scores.iterrows()):
        result = series.get("result")
        has_seeds = isinstance(result, Scored) and result.system is not None
        key = (series["name"], result.system, _testbed_of(result)) if has_seeds else number
        groups[key].append(series.dropna().to_dict())
    if len(groups) == len(scores):
        return scores
    return frame([_pooled_row(rows) for rows in groups.values()])


def _testbed_of(result: Scored) -> Hashable:
    return tuple(result.photos), result.scorer.is_persons


def _pooled_row(rows: Sequence[Row]) -> Row:
    row = {key: value for key, value in rows[0].items() if key not in ("seed", "result")}
    if "seed" not in rows[0]:
        return row
    seeds = {row["result"].seed: row["result"].statistics for row in rows}
    scores = score_columns(estimates(list(seeds.values())))
    return row | {"seeds": len(seeds)} | {key: scores[key] for key in scores if key in row}


def _side(rows: Rows) -> tuple[list[Scored], set[str]]:
    """The results among `rows` by seed, and their photos. Baselines beside a model are ignored."""
    if not isinstance(rows, pd.DataFrame | pd.Series) or "result" not in rows:
        raise UserError("Compare rows that `evaluate` or `sweep` gave, with their result column.")
    table = rows.to_frame().T if isinstance(rows, pd.Series) else rows
    if "kind" in table and (table["kind"] != "baseline").any():
        table = table[table["kind"] != "baseline"]
    photos: dict[Scored, set[str]] = defaultdict(set)
    for result, photo in zip(table["result"], table.get("photo", [None] * len(table)), strict=True):
        if isinstance(result, Scored):
            photos[result].update([photo] if isinstance(photo, str) else result.photos)
    results = sorted(photos, key=lambda result: result.seed or 0)
    if len({r.system for r in results}) != 1 or len({r.seed for r in results}) < len(results):
        raise UserError(
            "Pick the rows of one result or sweep point, with any of its seeds; "
            f"these hold {len(results)}."
        )
    if any(kept != photos[results[0]] for kept in photos.values()):
        raise UserError("The seeds were filtered down to different photos. Filter them alike.")
    return results, photos[results[0]]


def _on(photos: set[str], result: Scored) -> Statistics:
    """Each photo keeps the score that it has among them all."""
    kept = [index for index, photo in enumerate(result.photos) if photo in photos]
    if len(kept) == len(result.photos):
        return result.statistics
    return {key: s.on(kept) for key, s in result.statistics.items() if key not in OF_THE_SET}
