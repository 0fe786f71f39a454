"""What each departure from the thesis buys: from its method as printed to ours, a change to a row.

The rows are the points of a sweep, so the work resumes. Their settings are read from the models.
"""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

import pandas as pd

from captionlab.errors import UserError
from captionlab.evaluation.frames import Row, score_columns
from captionlab.evaluation.metrics.intervals import estimate, stored_draws
from captionlab.evaluation.metrics.names import JUDGE_METRICS, subjects_merits
from captionlab.evaluation.scorer import Scorer
from captionlab.evaluation.sweeps.grid import Point
from captionlab.evaluation.sweeps.run import named_models, run_sweep
from captionlab.evaluation.table import render
from captionlab.evaluation.testbed import Testbed
from captionlab.models.captioner import Captioner
from captionlab.models.settings import THESIS, Settings

OF_GUIDANCE = {"guidance", "gamma", "mask", "mask_rate", "redraw"}


class Departure(NamedTuple):
    label: str
    model: Captioner
    settings: Settings


def departures(faithful: Captioner, ours: Captioner) -> list[Departure]:
    """No model differs from the faithful one in its codes alone, so one row joins two changes."""
    if wrong := [model.name for model in (faithful, ours) if model.kind != "diffusion"]:
        raise UserError(f"The departures are between diffusion models, unlike {wrong[0]}.")
    truncated = faithful.defaults
    guided = ours.defaults.replace(style=truncated.style)
    unguided = guided.replace(**truncated.model_dump(include=OF_GUIDANCE))
    return [
        Departure("The thesis, as printed", faithful, truncated.replace(**THESIS)),
        Departure("+ truncation", faithful, truncated),
        Departure("+ our codes and training", ours, guided.replace(**truncated.model_dump())),
        Departure("+ our sampler", ours, unguided),
        Departure("+ our guidance", ours, guided),
        Departure("+ composed targets", ours, ours.defaults),
    ]


def measure_departures(
    rows: Sequence[Departure], path: Path, testbed: Testbed, scorer: Scorer
) -> str:
    """As Markdown: the scores, each row's gain over the one above, and what each row changes."""
    named = named_models([rows[0].model, rows[-1].model], {})
    names = {id(model): name for name, (model, _) in named.items()}
    points = [Point.at(row.settings, row.model.defaults, names[id(row.model)]) for row in rows]
    # The neighbours would have to encode thousands of training photos.
    sweep = run_sweep(path, named, points, testbed, scorer, skip_baselines=["neighbours"])
    stored = sweep.at(points).points  # Two rows may be one point.
    scores = [point | {"name": row.label} for row, point in zip(rows, stored, strict=True)]
    beside = [row | {"name": row["label"]} for row in sweep.baselines]
    judged = JUDGE_METRICS[scorer.judge.name][:1] if scorer.judge else ()
    columns = (*judged, "bleu4", *subjects_merits(), "repeats", "passes")
    keys = [key for key in columns if key in sweep.metrics]
    gains = [_gain(before, after, keys) for before, after in pairwise(scores)]
    first, second = (
        render(pd.DataFrame(table), "markdown", ["name", *keys])
        for table in (scores + beside, gains)
    )
    changes = "\n".join(map(_change, [None, *rows], rows))
    about = f"On {len(testbed.samples):,} {testbed.split} photos, with 95% intervals:"
    return f"{about}\n\n{first}\n\nThe gain over the row above, paired:\n\n{second}\n\n{changes}\n"


def _gain(before: Row, after: Row, keys: Sequence[str]) -> Row:
    gaps = {key: stored_draws([after], key) - stored_draws([before], key) for key in keys}
    gains = {key: estimate(draws, after["photos"]) for key, draws in gaps.items()}
    return {"name": after["name"]} | score_columns(gains)


def _change(before: Departure | None, after: Departure) -> str:
    """The model and the settings that act, where they differ from the row above."""

    def values(row: Departure) -> Row:
        acting = row.settings.acting(row.model.kind)
        return {"model": row.model.name} | {k: v for k, v in row.settings if k in acting}

    earlier = values(before) if before else {}
    changed = [f"{key} {v}" for key, v in values(after).items() if earlier.get(key) != v]
    return f"- **{after.label}**: {', '.join(changed) or 'no change'}."
