"""A sweep's scores as curves, as CSV, and as Markdown beside the thesis's."""

import csv
import io
from collections import defaultdict
from collections.abc import Sequence
from statistics import fmean

from captionlab.data.textfile import csv_cell
from captionlab.evaluation import published
from captionlab.evaluation.names import BASELINE_LABELS, JUDGE_METRICS, METRICS
from captionlab.evaluation.sweep_file import Row, Sweep

_ENDS = ("", "_low", "_high")
_SHOWN = ("bleu4", "meteor", "rouge_l", "cider", "spice")


def curves(sweep: Sweep) -> dict[tuple[str, float], list[Row]]:
    """For each guidance mode and mask rate, its points by γ, with scores averaged over seeds."""
    groups: dict[tuple[str, float], dict[float, list[Row]]] = defaultdict(lambda: defaultdict(list))
    for point in sweep.points:
        groups[point["guidance"], point["mask_rate"]][point["gamma"]].append(point)
    columns = [key + end for key in sweep.metrics for end in _ENDS]
    return {
        curve: [
            seeds[0] | {column: fmean(seed[column] for seed in seeds) for column in columns}
            for _, seeds in sorted(by_gamma.items())
        ]
        for curve, by_gamma in groups.items()
    }


def curve_label(guidance: str, mask_rate: float) -> str:
    return f"{guidance}, rate {mask_rate:g}" if guidance.startswith("masked") else guidance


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
    columns = [*about, *first, *(key + end for key in sweep.metrics for end in _ENDS)]
    out = io.StringIO()
    writer = csv.writer(out)
    writer.writerow(columns)
    for row in (*sweep.points, *sweep.baselines):
        writer.writerow(csv_cell((row | about).get(column)) for column in columns)
    return out.getvalue()


def to_markdown(sweep: Sweep) -> str:
    """Each score ± half its 95% interval, with the thesis's figure in brackets where it has one."""
    judged = [key for keys in JUDGE_METRICS.values() for key in (keys[0], keys[3])]
    wanted = (*_SHOWN, *judged, "refclipscore", "colour_f1", "distinct", "flawed")
    keys = [key for key in wanted if key in sweep.metrics]
    # Match score is another judge's, so the published CLIPScore gets a column of its own.
    apart = [] if "clipscore" in keys else ["clipscore"]
    rows = [["Guidance", "γ", *(METRICS[key].label for key in keys)]]
    rows[0] += ["Published CLIPScore"] * len(apart)
    rows.append(["---"] * len(rows[0]))
    for curve, points in curves(sweep).items():
        for point in points:
            cells = [f"{_cell(point, key)} {_published(point, key)}" for key in keys]
            cells += [_published(point, key) for key in apart]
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


def _published(point: Row, key: str) -> str:
    values = published.CURVES.get(point["guidance"], {}).get(key, ())
    same_rate = point["guidance"] != "masked" or point["mask_rate"] == published.MASK_RATE
    value = dict(zip(published.GAMMAS, values, strict=False)).get(point["gamma"])
    return f"({value})" if same_rate and value is not None else ""
