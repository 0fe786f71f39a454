"""The ablations' scores as Markdown, with 95% t-intervals over seeds."""

from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

import pandas as pd

from captionlab.evaluation.frames import score_columns
from captionlab.evaluation.metrics.intervals import Difference, Uncertainty, student
from captionlab.evaluation.table import render

COLUMNS = {
    "whole": "Whole sentences, %",
    "triples": "Known triples, %",
    "right": "Right claims, %",
    "wordings": "Wordings, of 6",
    "shapes": "Shapes",
    "flawed": "Flawed, %",
    "bleu4": "BLEU-4",
    "cider": "CIDEr",
}
COMPARED = ("whole", "triples", "right", "flawed", "cider")
BASELINES = {
    "constant": "The best constant caption",
    "random": "A random caption",
    "reference": "A true caption",
}
# What is said to help, the recipe that has it, and the one that lacks it.
FINDINGS = (
    ("Adversarial training, over likelihood", "slides", "likelihood"),
    ("The truncation trick", "slides", "no-truncation"),
    ("The feature ensemble", "slides", "no-ensemble"),
    ("Reconstruction, C_r", "slides", "no-reconstruction"),
    ("Both contrasts", "slides", "no-contrast"),
    ("C_g, given C_d", "slides", "only-cd"),
    ("C_d, given C_g", "slides", "only-cg"),
    ("Light PASM, over SM", "slides", "sm"),
    ("Light PASM, over PASM", "slides", "pasm"),
    ("Structure B, over A", "slides", "structure-a"),
    ("Our additions", "full", "slides"),
    ("The adversary, given our additions", "full", "no-adversary"),
)


def over_seeds(values: Sequence[float]) -> Difference:
    """The mean, with its interval."""
    return student(fmean(values), Uncertainty.of_mean(values))


def gain(first: Sequence[float], second: Sequence[float]) -> Difference:
    """The difference of two means, by Welch's test."""
    return student(
        fmean(first) - fmean(second), Uncertainty.of_mean(first), Uncertainty.of_mean(second)
    )


def markdown(scores: pd.DataFrame) -> str:
    """Two tables from the rows of `scores.csv`: the recipes, and the gain from each finding."""
    runs = {str(name): rows.to_dict("list") for name, rows in scores.groupby("name", sort=False)}
    keys = [key for key in COLUMNS if key in scores and scores[key].notna().all()]
    recipes = [_recipe_row(name, run, keys) for name, run in runs.items()]
    compared = [key for key in COMPARED if key in keys]
    gains = [
        _gain_row(what, runs[has], runs[lacks], compared)
        for what, has, lacks in FINDINGS
        if has in runs and lacks in runs
    ]
    tables = (
        render(pd.DataFrame(rows), "markdown", labels=COLUMNS, digits=dict.fromkeys(COLUMNS, 1))
        for rows in (recipes, gains)
        if rows
    )
    return "\n\n".join(tables) + "\n"


def _recipe_row(name: str, run: Mapping[Any, list[Any]], keys: Sequence[str]) -> dict[str, Any]:
    if name in BASELINES:
        return {"Recipe": BASELINES[name]} | {key: run[key][0] for key in keys}
    overrides = {text for text in run.get("overrides", ()) if isinstance(text, str) and text}
    label = ", ".join([name, *sorted(overrides)])
    return {"Recipe": label} | score_columns({key: over_seeds(run[key]) for key in keys})


def _gain_row(
    what: str, has: Mapping[Any, list[Any]], lacks: Mapping[Any, list[Any]], keys: Sequence[str]
) -> dict[str, Any]:
    gains = {key: gain(has[key], lacks[key]) for key in keys}
    clear = [
        f"{COLUMNS[key].removesuffix(', %')} {'up' if found.value > 0 else 'down'}"
        for key, found in gains.items()
        if found.low * found.high > 0
    ]
    return {"The gain from": what} | score_columns(gains) | {"Beyond noise": ", ".join(clear)}
