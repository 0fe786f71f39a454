"""Trains each ablation with several seeds, and scores it on the test photos."""

import re
import sys
from collections.abc import Mapping, Sequence, Set
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from captionlab.data.check import check_dataset
from captionlab.data.digests import contents_digest
from captionlab.data.layouts import load_dataset
from captionlab.data.migrations import ablation_points
from captionlab.data.output import Output, unless_forced
from captionlab.data.store import bundled
from captionlab.data.text import words
from captionlab.errors import UserError
from captionlab.evaluation import baselines
from captionlab.evaluation.frames import Row
from captionlab.evaluation.sweeps.file import sweep_output
from captionlab.evaluation.sweeps.grid import Point
from captionlab.evaluation.sweeps.run import SweepWriter, writing_sweep
from captionlab.evaluation.table import render
from captionlab.evaluation.testbed import Testbed
from captionlab.experiments.ablate.table import markdown
from captionlab.models.captioner import load_captioner
from captionlab.subjects.birds import drawn
from captionlab.subjects.birds.drawn.captions import shape_of
from captionlab.train.loop import train
from captionlab.train.recipe import Recipe, load_recipe

ABLATIONS = (
    *("full", "no-adversary", "slides", "likelihood"),
    *("no-truncation", "no-ensemble", "no-reconstruction", "no-contrast", "only-cd", "only-cg"),
    *("sm", "pasm", "structure-a"),
)
SAME_WEIGHTS = {"no-truncation": "slides"}  # It differs in sampling alone.

Triple = tuple[str, str, str]


class Planned(NamedTuple):
    """One row of the scores: the run that is trained for it, and how that is sampled."""

    name: str
    seed: int
    run: str
    recipe: Recipe
    sampling: Mapping[str, Any]


def load_recipes(
    family: str, names: Sequence[str] | None, seeds: int, overrides: Sequence[str] = ()
) -> list[Planned]:
    """`family` is a folder of recipes. Without `names`, all of `ABLATIONS` that it holds."""
    if seeds < 2:
        raise UserError(f"An interval over seeds needs at least 2 of them, not {seeds}.")
    folder = Path(family) if any(Path(family).glob("*.toml")) else bundled("training") / family
    if not (names := names or [name for name in ABLATIONS if (folder / f"{name}.toml").is_file()]):
        raise UserError(f"{family} holds none of the recipes {', '.join(ABLATIONS)}.")

    def load(name: str, seed: int) -> Recipe:
        path = folder / f"{name}.toml"
        source = path if path.is_file() else f"{family}/{name}"
        return load_recipe(source, [*overrides, f"train.seed={seed}"]).pinned()

    planned = []
    for seed, name in product(range(seeds), dict.fromkeys(names)):
        trained, sampling = SAME_WEIGHTS.get(name, name), load(name, seed).sampling
        planned.append(Planned(name, seed, f"{trained}-{seed}", load(trained, seed), sampling))
    return planned


class Results:
    """An ablation's folder. Make it before the work, which refuses files that are a person's own.

    The runs are the points of its sweep, from which the scores and the table are written.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.sweep = sweep_output(folder / "sweep.jsonl")
        self.scores = Output(folder / "scores.csv", "an ablation's scores", _is_scores)
        self.table = Output(folder / "table.md", "an ablation's table", _is_table)

    def measure(self, planned: Sequence[Planned], data: str, overrides: Sequence[str] = ()) -> str:
        """Train and score each of `planned`. Returns the table, with any earlier recipes' rows."""
        testbed = Testbed.choose(load_dataset(data))
        scorer, usable = (
            testbed.scorer("none", java=False),
            check_dataset(testbed.dataset, 0).usable,
        )
        name = Path(data).absolute().name
        contents = contents_digest(list(usable.by_id().values()), usable.cropped)
        earlier: list[Row] = []
        with unless_forced():
            if self.scores.has_content() and not self.sweep.has_content():
                earlier = ablation_points(self.scores.path, name, contents)
        score = partial(scores, _known_triples(testbed), testbed.dataset.layout == drawn.NAME)
        with writing_sweep(self.sweep.path, testbed, scorer, dataset_contents=contents) as writer:
            writer.add_lines(earlier)
            for number, run in enumerate(planned, 1):
                print(f"Run {number} of {len(planned)}: {run.name}", file=sys.stderr)
                point = self._train_and_measure(run, data, writer)
                row = writer.sweep.whole(*writer.sweep.at([point]).points)
                about = {"name": run.name, "seed": run.seed, "overrides": " ".join(overrides)}
                writer.annotate({point: {"ablation": about | score(row["captions"], row)}})
            rows = [row["ablation"] for row in writer.sweep.points if "ablation" in row]
            order = list(dict.fromkeys(row["name"] for row in rows))
            rows.sort(key=lambda row: (order.index(row["name"]), row["seed"]))
            for baseline in (*baselines.blind(testbed), *baselines.person(scorer.references.texts)):
                result = baseline.scored(testbed.ids, scorer)
                values = {key: statistic.value for key, statistic in result.statistics.items()}
                label = "reference" if baseline.name == "person" else baseline.name
                rows.append({"name": label} | score(result.captions, values))
            found = pd.DataFrame(rows).assign(dataset=name, photo_contents=contents)
            self.scores.write(render(found, "csv"))
            self.table.write(table := markdown(found))
        return table

    def _train_and_measure(self, run: Planned, data: str, writer: SweepWriter) -> Point:
        if not train(run.recipe, data, self.folder / run.run):
            raise KeyboardInterrupt  # The loop caught the signal, in order to save first.
        model = load_captioner(self.folder / run.run / "last")  # No checkpoint is chosen.
        name, settings = f"{run.name}-{run.seed}", model.defaults.replace(**run.sampling)
        point = Point.at(settings, model.defaults, name)._replace(seed=run.seed)
        writer.measure({name: (model, model.defaults)}, [point])
        return point


def _is_scores(path: Path) -> bool:
    columns = path.read_bytes().partition(b"\n")[0].strip().split(b",")
    return {b"name", b"seed", b"triples", b"example"} <= set(columns)


def _is_table(path: Path) -> bool:
    """Our table, with no note of a person's around it."""
    first, *rest = path.read_bytes().splitlines()
    only_tables = all(line.startswith(b"|") for line in rest if line)
    return bool(re.match(rb"\| Recipe +\|.* Known triples, % \|", first)) and only_tables


def _known_triples(testbed: Testbed) -> set[Triple]:
    captions = baselines.training_captions(testbed.dataset)
    return {triple for caption in captions for triple in triples(caption)}


def triples(caption: str) -> list[Triple]:
    """Each three words in a row. The start and the end count as words."""
    tokens = ["", *words(caption), ""]
    return list(zip(tokens, tokens[1:], tokens[2:], strict=False))


def scores(known: Set[Triple], is_drawn: bool, captions: Sequence[str], measured: Row) -> Row:
    """Shares are in percent. Only the drawings have a grammar that says what is a whole sentence.

    The share of `known` triples tells a near miss from a jumble, where neither is whole.
    """
    written = [triple for caption in captions for triple in triples(caption)]
    found: Row = {
        "triples": 100 * sum(triple in known for triple in written) / max(len(written), 1),
        **{key: 100 * measured[key] for key in ("right", "flawed") if key in measured},
        **{key: measured[key] for key in ("bleu4", "cider")},
    }
    if is_drawn:
        shapes = [shape for caption in captions if (shape := shape_of(caption))]
        found["whole"] = 100 * len(shapes) / len(captions)
        found |= {"wordings": len({shape.wording for shape in shapes}), "shapes": len(set(shapes))}
    return found | {"example": captions[0]}
