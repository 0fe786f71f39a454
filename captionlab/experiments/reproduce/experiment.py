"""Which points the thesis's tables need. They are kept as one sweep, so the work resumes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from captionlab.errors import UserError
from captionlab.evaluation.frames import Row
from captionlab.evaluation.scorer import Scorer
from captionlab.evaluation.sweeps import published
from captionlab.evaluation.sweeps.file import Sweep
from captionlab.evaluation.sweeps.grid import Grid, Point
from captionlab.evaluation.sweeps.run import NamedModels, named_models, run_sweep
from captionlab.evaluation.testbed import Testbed
from captionlab.experiments.reproduce.claim import FREE, SIGNS
from captionlab.models.captioner import Captioner
from captionlab.models.settings import THESIS


@dataclass(frozen=True)
class Findings:
    twins: Sweep  # the points of Tables 5.3 and 5.4, and the baselines
    models: dict[str, Row]  # Table 5.1, by the model's name


@dataclass(frozen=True)
class Reproduction:
    """`masked` and `free` hold a twin each for every training seed. Pair n samples with seed n.

    The classifier-free curve is read between its points, so it may have `free_gammas` of its own.
    """

    masked: Sequence[Captioner]
    free: Sequence[Captioner]
    others: Sequence[Captioner] = ()  # for Table 5.1
    gammas: Sequence[float] = published.GAMMAS
    free_gammas: Sequence[float] = ()
    mask_rates: Sequence[float] = (published.MASK_RATE,)
    changes: Mapping[str, Any] = field(default_factory=dict)  # to the thesis's sampler

    def __post_init__(self) -> None:
        if len(self.masked) != len(self.free):
            raise UserError("Give a classifier-free twin for each model, in the same order.")
        if wrong := [m.name for m in (*self.masked, *self.free) if m.kind != "diffusion"]:
            raise UserError(f"The thesis's experiment needs diffusion models, unlike {wrong[0]}.")

    def models(self) -> NamedModels:
        """The masked twins, the classifier-free ones, and then the others."""
        sampler = {**THESIS, **self.changes}
        named = dict(named_models([*self.masked, *self.free, *self.others], {}))
        for name, (model, settings) in named.items():
            if isinstance(model, Captioner) and model.kind == "diffusion":
                named[name] = model, settings.replace(**sampler)
        return named

    def curve_points(self) -> list[Point]:
        names, points = list(self.models()), []
        for seed in range(len(self.masked)):
            masked, free = names[seed], names[len(self.masked) + seed]
            free_gammas = [1.0, *(self.free_gammas or self.gammas)]
            points += Grid([FREE], free_gammas, seeds=[seed], models=[free]).points()
            rules = ["none", *SIGNS]
            points += Grid(rules, self.gammas, self.mask_rates, [seed], models=[masked]).points()
        return points

    def own_points(self) -> dict[str, Point]:
        """Each model's point in Table 5.1. The twins have γ 1, as in the thesis."""
        points, pairs = {}, len(self.masked)
        for index, (name, (_, settings)) in enumerate(self.models().items()):
            rule = FREE if pairs <= index < 2 * pairs else settings.guidance
            seed = index % pairs if index < 2 * pairs else 0
            grid = Grid([rule], [settings.gamma], [settings.mask_rate], [seed], models=[name])
            points[name or self.masked[0].name] = grid.points()[0]
        return points

    def measure(self, path: Path, testbed: Testbed, scorer: Scorer) -> Findings:
        if scorer.judge is None:
            raise UserError("The thesis's claim is about a judge's score, so it needs a --judge.")
        own, on_curves = self.own_points(), self.curve_points()
        sweep = run_sweep(path, self.models(), [*own.values(), *on_curves], testbed, scorer)
        rows = sweep.at(list(own.values())).points
        return Findings(sweep.at(on_curves), dict(zip(own, rows, strict=True)))
