"""A sweep's scores as a DataFrame, and as a summary beside the thesis's."""

import pandas as pd

from captionlab.evaluation.frames import Row, Scored, frame, headline, score_columns, system_of
from captionlab.evaluation.metrics.intervals import stored_estimate
from captionlab.evaluation.metrics.names import METRICS
from captionlab.evaluation.scorer import Scorer
from captionlab.evaluation.sweeps import published
from captionlab.evaluation.sweeps.file import Sweep
from captionlab.evaluation.sweeps.grid import Point
from captionlab.evaluation.table import ENDS, render
from captionlab.models.guidance import RULES
from captionlab.models.settings import Settings

_INTERNAL = ("changes", "other_model", "weights", "settings", "code", "source", "ablation")
_PUBLISHED = {key: f"Thesis {METRICS[key].label}" for key in ("bleu4", "cider", "clipscore")}


def sweep_frame(sweep: Sweep) -> pd.DataFrame:
    """A row for each point and baseline. `offset` is where `Sweep.whole` finds its captions."""
    return frame(sweep_rows(sweep))


def sweep_rows(sweep: Sweep) -> list[Row]:
    """A varied setting gets a column, as `gamma` has. The seeds of a point share its name."""
    points = [
        {"kind": "point", "name": "", "model": row.get("other_model", sweep.header["model"])}
        | row.get("changes", {})
        | {key: value for key, value in row.items() if key not in _INTERNAL}
        for row in sweep.points
    ]
    for point, name in zip(points, _names(sweep), strict=True):
        point["name"] = f"{point['model']}, {point['label']}" if "label" in point else name
    return points + sweep.baselines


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
    """`sweep_frame`, with what the first line says in every row, and nothing but plain values."""
    header, scores = sweep.header, sweep_frame(sweep)
    about = {"model": header["model"], "split": header["split"], "photos": len(header["photos"])}
    if header["model"]:
        about["steps"] = header["settings"]["steps"]
    for key, value in reversed(about.items()):
        scores.insert(0, key, scores.pop(key).fillna(value) if key in scores else value)
    scores["photos"] = about["photos"]
    return scores.drop(columns=["offset", "resamples"], errors="ignore")


def summary(sweep: Sweep) -> pd.DataFrame:
    """A row for each setting, over all its seeds, and each baseline. The thesis's stand beside."""
    rows = sweep_rows(sweep)
    for row, point in zip(rows, sweep.points, strict=False):
        settings = (sweep.header | point)["settings"] | point.get("changes", {})
        row |= _published(point, settings["mask"])
    keys, found = headline(frame(rows)), []
    for name in dict.fromkeys(row["name"] for row in rows):
        seeds = [row for row in rows if row["name"] == name]
        scores = {key: stored_estimate(seeds, key) for key in keys if all(key in r for r in seeds)}
        as_published = {key: seeds[0][key] for key in _PUBLISHED.values() if key in seeds[0]}
        found.append({"name": name} | score_columns(scores) | as_published)
    table = pd.DataFrame(found)
    columns = ["name", *(key + end for key in keys for end in ("", *ENDS)), *_PUBLISHED.values()]
    return table[[column for column in columns if column in table]]


def to_markdown(sweep: Sweep) -> str:
    """`summary`, with a heading and a line on each baseline."""
    lines = [f"{sweep.describe()}. In brackets: 95% intervals."]
    if sweep.points or sweep.baselines:
        lines += ["", render(summary(sweep), "markdown", labels={"name": ""}), ""]
    return "\n".join([*lines, *(f"- {b['name']}: {b['note']}" for b in sweep.baselines)]).rstrip()


def _names(sweep: Sweep) -> list[str]:
    """Each point's model, with those of its settings that differ among that model's points."""
    settings = [
        {"guidance": row["guidance"], "γ": row["gamma"], "rate": row["mask_rate"]}
        | row.get("changes", {})
        for row in sweep.points
    ]
    models = [row.get("other_model", sweep.header["model"]) for row in sweep.points]
    names = []
    for model, own in zip(models, settings, strict=True):
        siblings = [other for name, other in zip(models, settings, strict=True) if name == model]
        rule = RULES[own["guidance"]]
        unused = {"γ": not rule.uses_gamma, "rate": rule.mask_rate is not None}
        varied = [k for k in own if not unused.get(k) and any(s.get(k) != own[k] for s in siblings)]
        varied.sort(key=lambda key: key != "sampler")
        words = [_in_words(key, own[key]) for key in varied]
        label = str(model)
        names.append(", ".join([label, *words] if len(set(models)) > 1 else words) or label)
    return names


def _in_words(key: str, value: object) -> str:
    if key in ("guidance", "sampler"):
        return "unguided" if value == "none" else str(value)
    return f"{key} {value:g}" if isinstance(value, float) else f"{key} {value}"


def _published(point: Row, mask: str) -> Row:
    """The thesis's figures for a point's rule and γ, if it masks as the thesis does."""
    curve = published.CURVES.get(point["guidance"])
    as_in_thesis = (point["mask_rate"], mask) == (published.MASK_RATE, published.MASK)
    if not curve or point["gamma"] not in published.GAMMAS:
        return {}
    if RULES[point["guidance"]].mask_rate is None and not as_in_thesis:
        return {}
    index = published.GAMMAS.index(point["gamma"])
    return {label: curve[key][index] for key, label in _PUBLISHED.items()}
