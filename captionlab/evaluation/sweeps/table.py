"""A sweep's scores as a DataFrame, and as a summary beside the thesis's."""

import pandas as pd

from captionlab.evaluation.frames import Row, Scored, frame, headline, system_of
from captionlab.evaluation.metrics.names import METRICS
from captionlab.evaluation.scorer import Scorer
from captionlab.evaluation.sweeps import published
from captionlab.evaluation.sweeps.curves import CurvePoint, point_rows, sweep_rows
from captionlab.evaluation.sweeps.file import Sweep
from captionlab.evaluation.sweeps.grid import Point
from captionlab.evaluation.table import ENDS, render
from captionlab.models.settings import Settings

_PUBLISHED = {key: f"Thesis {METRICS[key].label}" for key in ("bleu4", "cider", "clipscore")}


def scored_rows(sweep: Sweep, scorer: Scorer) -> list[Row]:
    """`sweep_rows`, in which each point has the `result` that a paired test needs."""
    rows = sweep_rows(sweep)
    for row, stored in zip(rows, map(sweep.whole, sweep.points), strict=False):
        about = sweep.header | stored
        settings = Point.of(stored).over(Settings.parse(about["settings"]))
        system = system_of(about["weights"], stored["code"], settings)
        passes, photos = stored.get("photo_passes", ()), sweep.header["photos"]
        row["result"] = Scored(photos, stored["captions"], scorer, passes, system, row["seed"])
    return [{key: value for key, value in row.items() if key != "offset"} for row in rows]


def csv_frame(sweep: Sweep) -> pd.DataFrame:
    """A row for each point and baseline, of plain values, with what the first line says."""
    header, scores = sweep.header, frame(sweep_rows(sweep))
    about = {"model": header["model"], "split": header["split"], "photos": len(header["photos"])}
    if header["model"]:
        about["steps"] = header["settings"]["steps"]
    for key, value in reversed(about.items()):
        scores.insert(0, key, scores.pop(key).fillna(value) if key in scores else value)
    scores["photos"] = about["photos"]
    return scores.drop(columns=["offset", "resamples"], errors="ignore")


def summary(sweep: Sweep) -> pd.DataFrame:
    """A row for each setting, over all its seeds, and each baseline. The thesis's stand beside."""
    rows = point_rows(sweep) + sweep.baselines
    keys, found = headline(frame(rows)), []
    for name in dict.fromkeys(row["name"] for row in rows):
        point = CurvePoint([row for row in rows if row["name"] == name])
        found.append({"name": name} | point.scores(keys) | _published(point.seeds[0]))
    table = pd.DataFrame(found)
    columns = ["name", *(key + end for key in keys for end in ("", *ENDS)), *_PUBLISHED.values()]
    return table[[column for column in columns if column in table]]


def to_markdown(sweep: Sweep) -> str:
    """`summary`, with a heading and a line on each baseline."""
    lines = [f"{sweep.describe()}. In brackets: 95% intervals."]
    if sweep.points or sweep.baselines:
        lines += ["", render(summary(sweep), "markdown"), ""]
    return "\n".join([*lines, *(f"- {b['name']}: {b['note']}" for b in sweep.baselines)]).rstrip()


def _published(row: Row) -> Row:
    """The thesis's figures for a point's rule and γ, if it masks as the thesis does."""
    if row.get("guidance") != "classifier-free" and not published.masks_as_thesis(row):
        return {}
    scores = published.CURVES[row["guidance"]].get(row["gamma"])
    return {label: scores[key] for key, label in _PUBLISHED.items()} if scores else {}
