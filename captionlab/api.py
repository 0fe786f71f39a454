"""The functions that `import captionlab` offers. docs/reference.md shows them in use."""

import tempfile
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from captionlab.data.dataset import Dataset
from captionlab.data.layouts import load_dataset
from captionlab.data.output import overwriting
from captionlab.data.store import own_first
from captionlab.errors import UserError
from captionlab.models.captioner import Captioner, load_captioner
from captionlab.models.settings import DEFAULT_SEED, Settings, checked_seed
from captionlab.subject import model_for
from captionlab.ui.notebook import PlayableTrace

if TYPE_CHECKING:  # Someone who only captions should not wait for these, or for the metrics.
    import pandas as pd
    import plotly.graph_objects as go

    from captionlab.evaluation.models import ModelSource
    from captionlab.evaluation.testbed import Testbed

__all__ = ["compare", "evaluate", "load", "load_dataset", "model_for", "plot", "sweep", "table"]

Data: TypeAlias = "Dataset | pd.DataFrame | str | Path"


def load(name: str | Path | None = None) -> Captioner:
    """Load a checkpoint or run folder, a shipped model, a zip or a Hub id; or `mc-diffusion`."""
    source = "mc-diffusion" if name is None else _as_typed(name)
    return replace(load_captioner(source), trace_class=PlayableTrace)


def evaluate(
    model: "ModelSource",
    data: Data,
    *,
    split: str = "val",
    limit: int | None = None,
    judge: str = "auto",
    seed: int | Iterable[int] = DEFAULT_SEED,
    baselines: bool = True,
    equal_references: bool = False,
    per_photo: bool = False,
    java: bool = False,
    prompt: str | None = None,
    **settings: Any,
) -> "pd.DataFrame":
    """Caption a split and score it: a row for each seed of the model, then one a baseline.

    Other keywords override the model's default settings. `java` adds METEOR and SPICE.
    `equal_references` scores every row against only those that the person is scored against.
    `prompt` is what a transformers model is given with each photo, in place of its usual one.
    """
    from captionlab.evaluation.baselines import baselines as find_baselines
    from captionlab.evaluation.baselines import person
    from captionlab.evaluation.frames import frame
    from captionlab.evaluation.models import as_model, encoder_of

    chosen, seeds = as_model(_as_typed(model), prompt), _seeds(seed)
    values = chosen.defaults.replace(**settings)
    testbed = _testbed(data, split, limit).measuring(chosen)
    scorer = testbed.scorer(judge, java)
    if equal_references and not person(scorer.references.texts):
        raise UserError("equal_references needs at least two photos with several references.")
    about: dict[str, Any] = {"kind": "model", "name": chosen.name}
    about["parameters"] = chosen.parameter_count
    found: list[tuple[Any, dict[str, Any]]] = [
        (testbed.result(chosen, values, n, scorer), about | {"seed": n}) for n in seeds
    ]
    for baseline in find_baselines(testbed, encoder_of(chosen)) if baselines else ():
        about = {"kind": "baseline", "name": baseline.name}
        found.append((baseline.scored(testbed.ids, scorer), about))
    rows = [(r.beside_person() if equal_references else r).row(**about) for r, about in found]
    return frame(rows, per_photo)


def sweep(
    model: "ModelSource | Sequence[ModelSource]",
    data: Data,
    *,
    split: str = "val",
    limit: int | None = None,
    judge: str = "auto",
    seed: int | Iterable[int] = DEFAULT_SEED,
    out: str | Path | None = None,
    overwrite: bool = False,
    baselines: bool = True,
    per_photo: bool = False,
    java: bool = False,
    prompt: str | None = None,
    **settings: Any,
) -> "pd.DataFrame":
    """Score every combination of the models, seeds and settings that are given as lists.

    A setting that is given as one value holds for all. The file `out` keeps the sweep, so that
    the same call resumes it, and `captionlab sweep --show` reads it. With `overwrite`, an `out`
    that cannot be resumed is replaced.
    """
    from captionlab.evaluation.frames import frame
    from captionlab.evaluation.models import as_models
    from captionlab.evaluation.sweeps.file import sweep_output
    from captionlab.evaluation.sweeps.grid import SWEPT, Grid
    from captionlab.evaluation.sweeps.run import dataset_to_resume, named_models, run_sweep
    from captionlab.evaluation.sweeps.table import scored_rows

    with overwriting(overwrite):
        output = sweep_output(Path(out)) if out else None
    models = list(model) if isinstance(model, Iterable) and not isinstance(model, str) else [model]
    settings = {k: list(v) if isinstance(v, Iterator) else v for k, v in settings.items()}
    axes = {key: list(value) for key, value in settings.items() if _is_axis(key, value)}
    seeds = _seeds(seed)
    if not (models and all(axes.values())):
        raise UserError("Each list of a sweep needs at least one value.")
    named = named_models(
        as_models(map(_as_typed, models), prompt),
        {k: v for k, v in settings.items() if k not in axes},
    )
    vary, points = {key: values for key, values in axes.items() if key not in SWEPT}, []
    for name, (_, base) in named.items():
        own = (axes.get(key, [getattr(base, key)]) for key in ("guidance", "gamma", "mask_rate"))
        modes, gammas, rates = own
        points += Grid(modes, gammas, rates, seeds, vary, [name]).points()
    with overwriting(overwrite), tempfile.TemporaryDirectory() as folder:
        path = output.path if output else Path(folder) / "sweep.jsonl"
        dataset = dataset_to_resume(path, _dataset(data))
        testbed = _testbed(dataset, split, limit).measuring(named[""][0])
        scorer = testbed.scorer(judge, java)
        found = run_sweep(path, named, points, testbed, scorer, baselines)
        return frame(scored_rows(found, scorer), per_photo)


def compare(
    first: "pd.DataFrame | pd.Series", second: "pd.DataFrame | pd.Series"
) -> "pd.DataFrame":
    """A paired test of `first` minus `second`, each the rows of one model or sweep point.

    Several seeds on a side are pooled. Rows of single photos may have been filtered.
    """
    from captionlab.evaluation.comparison import paired_test

    return paired_test(first, second)


def table(
    scores: "pd.DataFrame | str | Path",
    format: str = "text",
    columns: Sequence[str] | None = None,
    *,
    pool_seeds: bool = True,
) -> str:
    """Results, or a sweep's file, with their intervals: text, markdown, csv, html or latex."""
    from captionlab.evaluation.comparison import results_table

    return results_table(scores, format, columns, pool_seeds)


def plot(scores: "pd.DataFrame | str | Path", x: str = "", y: str = "") -> "go.Figure":
    """A sweep's curves, from its DataFrame or its file. By default: the judge's score by BLEU-4.

    An axis is a metric, `passes`, or a setting that was swept.
    """
    from captionlab.evaluation.sweeps.figure import sweep_figure
    from captionlab.evaluation.sweeps.file import Sweep

    return sweep_figure(
        Sweep.read(Path(scores)) if isinstance(scores, str | Path) else scores, x, y
    )


def _as_typed(model: Any) -> Any:
    return own_first(model) if isinstance(model, str) else model


def _seeds(seed: int | Iterable[int]) -> list[int]:
    seeds = seed if isinstance(seed, Iterable) and not isinstance(seed, str) else [seed]
    if not (checked := list(dict.fromkeys(map(checked_seed, seeds)))):
        raise UserError("The list of seeds is empty. Give at least one.")
    return checked


def _testbed(data: Data, split: str, limit: int | None) -> "Testbed":
    from captionlab.evaluation.testbed import Testbed

    if split not in ("val", "test"):
        raise UserError(f"The split is val or test, not {split!r:.40}.")
    return Testbed.choose(_dataset(data), split, limit)


def _dataset(data: Data) -> Dataset:
    return data if isinstance(data, Dataset) else load_dataset(data)


def _is_axis(key: str, value: Any) -> bool:
    """A list is an axis, unless it is one value of a setting that holds a list, like `hidden`."""
    if isinstance(value, str | Mapping) or not isinstance(value, Iterable):
        return False
    try:
        Settings.parse({key: list(value)})
    except UserError:
        return True
    return False
