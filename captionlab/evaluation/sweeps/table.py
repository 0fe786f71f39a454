"""A sweep's scores as curves, as CSV, and as Markdown beside the thesis's."""

import csv
import io
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from captionlab.data.textfile import csv_cell
from captionlab.evaluation.metrics.names import BASELINE_LABELS, JUDGE_METRICS, METRICS
from captionlab.evaluation.sweeps import published
from captionlab.evaluation.sweeps.file import Row, Sweep
from captionlab.models.guidance import RULES

_ENDS = ("", "_low", "_high")
_SHOWN = ("bleu4", "meteor", "rouge_l", "cider", "spice")

Curve = tuple[str, float, *tuple[str, ...]]


def curves(sweep: Sweep) -> dict[Curve, list[Row]]:
    """Each curve's points by γ, with scores averaged over seeds."""
    groups: dict[Curve, dict[float, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for point in sweep.points:
        groups[curve_of(point)][point["gamma"]].append(point)
    columns = [key + end for key in sweep.metrics for end in _ENDS]
    return {
        curve: [
            seeds[0] | {column: fmean(seed[column] for seed in seeds) for column in columns}
            for _, seeds in sorted(by_gamma.items())
        ]
        for curve, by_gamma in groups.items()
    }


def curve_of(point: Row) -> Curve:
    """Its rule and mask rate, then its model and any other varied settings, in words."""
    words = [f"{key} {value}" for key, value in point.get("changes", {}).items()]
    model: list[str] = [point["other_model"]] if point.get("other_model") else []
    others: tuple[str, ...] = (*model, *words)
    return str(point["guidance"]), float(point["mask_rate"]), *others


def curve_label(guidance: str, mask_rate: float, *others: str) -> str:
    rate = [f"rate {mask_rate:g}"] if RULES[guidance].mask_rate is None else []
    return ", ".join([guidance, *rate, *others])


def pareto_front(points: Sequence[Row], x: str, y: str) -> list[Row]:
    """The points that no other equals on one metric and beats on the other, in order of `x`."""

    def merit(point: Row) -> tuple[float, ...]:
        return tuple(point[key] * (1 if METRICS[key].higher_is_better else -1) for key in (x, y))

    front: list[Row] = []
    for point in sorted(points, key=merit, reverse=True):
        if not front or merit(point)[1] > merit(front[-1])[1]:
            front.append(point)
    return sorted(front, key=lambda point: point[x])


def to_csv(sweep: Sweep) -> str:
    """A row for each point and baseline."""
    first = ["kind", "guidance", "gamma", "mask_rate", "seed", "name", "note", "judge"]
    about = {key: sweep.header[key] for key in ("model", "split")}
    about |= {"photos": len(sweep.header["photos"]), "steps": sweep.header["settings"]["steps"]}
    varied = dict.fromkeys(key for point in sweep.points for key in point.get("changes", {}))
    first += [key for key in varied if key not in about]
    columns = [*about, *first, *(key + end for key in sweep.metrics for end in _ENDS)]
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(columns)
    for row in (*sweep.points, *sweep.baselines):
        model = {"model": row.get("other_model", about["model"])}
        cells = row | about | model | row.get("changes", {})
        writer.writerow(csv_cell(cells.get(column)) for column in columns)
    return out.getvalue()


def to_markdown(sweep: Sweep) -> str:
    """Each score ± half its 95% interval, with the thesis's figure in brackets where it has one."""
    judged = [key for keys in JUDGE_METRICS.values() for key in (keys[0], keys[3])]
    wanted = (*_SHOWN, *judged, "refclipscore", "facts", "right", "colour_f1")
    wanted += ("distinct", "opening", "flawed")
    keys = [key for key in wanted if key in sweep.metrics]
    # Match score is another judge's, so the published CLIPScore gets a column of its own.
    apart = [] if "clipscore" in keys else ["clipscore"]
    rows = [["Guidance", "γ", *(METRICS[key].label for key in keys)]]
    rows[0] += ["Published CLIPScore"] * len(apart)
    rows.append(["---"] * len(rows[0]))
    for curve, points in curves(sweep).items():
        for point in points:
            mask = (sweep.header["settings"] | point.get("changes", {})).get("mask", published.MASK)
            cells = [f"{_cell(point, key)} {_published(point, key, mask)}" for key in keys]
            cells += [_published(point, key, mask) for key in apart]
            rows.append([curve_label(*curve), f"{point['gamma']:g}", *map(str.strip, cells)])
    for row in sweep.baselines:
        cells = [_cell(row, key) for key in (*keys, *apart)]
        rows.append([BASELINE_LABELS.get(row["name"], str(row["name"])), "", *cells])
    lines = [f"{sweep.describe()}. Each score is ± half its 95% interval."]
    lines += ["In brackets: the thesis's Tables 5.3 and 5.4, as published.", ""]
    lines += [f"| {' | '.join(row)} |" for row in rows]
    notes = [f"- {BASELINE_LABELS.get(b['name'], b['name'])}: {b['note']}" for b in sweep.baselines]
    return "\n".join([*lines, "", *notes]).rstrip()


def _cell(row: Row, key: str) -> str:
    if key not in row:
        return ""
    show = METRICS[key].show
    return f"{show(row[key])} ± {show((row[f'{key}_high'] - row[f'{key}_low']) / 2)}"


def _published(point: Row, key: str, mask: str) -> str:
    values = published.CURVES.get(point["guidance"], {}).get(key, ())
    as_in_thesis = (point["mask_rate"], mask) == (published.MASK_RATE, published.MASK)
    same_mask = RULES[point["guidance"]].mask_rate is not None or as_in_thesis
    value = dict(zip(published.GAMMAS, values, strict=False)).get(point["gamma"])
    return f"({value})" if same_mask and value is not None else ""
