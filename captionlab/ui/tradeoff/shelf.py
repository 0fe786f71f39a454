"""The sweeps that come with the models."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from captionlab.data.store import bundled
from captionlab.evaluation.metrics.names import METRICS
from captionlab.evaluation.sweeps.file import Sweep
from captionlab.subject import subjects

THESIS_MODEL = "thesis-small"  # Its folder holds the sweep of `captionlab reproduce`.


@dataclass(frozen=True)
class Shipped:
    """A sweep, and then any second opinion: some of its photos, scored by a slower judge too."""

    title: str
    subject: str  # whose gallery stands in for photos that the server lacks
    paths: Sequence[Path]
    of_twins: bool = False  # whether each rule has a model that was trained for it

    @cached_property
    def sweeps(self) -> list[Sweep]:
        sweeps = [Sweep.read(path) for path in self.paths if path.is_file()]
        return list(map(_twins_alone, sweeps)) if self.of_twins else sweeps

    @property
    def metrics(self) -> list[str]:
        return [key for key in METRICS if any(key in sweep.metrics for sweep in self.sweeps)]

    def having(self, *keys: str) -> Sweep:
        """The first sweep that has the most of these metrics."""
        return max(self.sweeps, key=lambda sweep: len({*keys} & {*sweep.metrics}))


@cache
def shelf() -> dict[str, Shipped]:
    """By key: the thesis's twins, each subject's first model, and the experiments beside those."""
    thesis, of_subjects, experiments = {}, {}, {}
    root = bundled("checkpoints")
    for subject in (subject for subject in subjects() if subject.models and subject.gallery):
        name, title, folder = subject.name, subject.title or subject.name, root / subject.models[0]
        if THESIS_MODEL in subject.models:
            paths = [root / THESIS_MODEL / "sweep.jsonl"]
            thesis["thesis"] = Shipped("The thesis's twins", name, paths, of_twins=True)
        paths = [folder / "sweep.jsonl", folder / "sweep-siglip.jsonl"]
        of_subjects[name] = Shipped(title, name, paths)
        paths = [folder / "sweep-twins.jsonl"]
        experiments[f"{name}-twins"] = Shipped(f"{title} twins", name, paths, of_twins=True)
        paths = [folder / "sweep-samplers.jsonl"]
        experiments[f"{name}-samplers"] = Shipped("Samplers", name, paths)
    listed = thesis | of_subjects | experiments
    return {key: shipped for key, shipped in listed.items() if shipped.paths[0].is_file()}


def _twins_alone(sweep: Sweep) -> Sweep:
    """`reproduce` also measures other models for Table 5.1, at one point each."""
    counts = Counter(point.get("other_model") for point in sweep.points)
    return replace(sweep, points=[p for p in sweep.points if counts[p.get("other_model")] > 1])
