"""The sweeps that come with the models."""

from collections import Counter
from dataclasses import dataclass, replace
from functools import cache, cached_property
from pathlib import Path

from captionlab.data.store import bundled
from captionlab.evaluation.sweeps.file import Sweep
from captionlab.subject import subjects


@dataclass(frozen=True)
class Shipped:
    """A sweep that the Trade-off tab offers by its title."""

    title: str
    subject: str  # whose gallery stands in for photos that the server lacks
    path: Path
    of_twins: bool = False  # whether each rule has a model that was trained for it

    @cached_property
    def sweep(self) -> Sweep:
        sweep = Sweep.read(self.path)
        return _twins_alone(sweep) if self.of_twins else sweep


@cache
def shelf() -> dict[str, Shipped]:
    """By key: the thesis's twins, each subject's first model, and the experiments beside those."""
    thesis, of_subjects, experiments = {}, {}, {}
    root = bundled("checkpoints")
    for subject in (subject for subject in subjects() if subject.models and subject.gallery):
        name, title, folder = subject.name, subject.title or subject.name, root / subject.models[0]
        if subject.faithful_model:  # Its folder holds the sweep of `captionlab reproduce`.
            path = root / subject.faithful_model / "sweep.jsonl"
            thesis["thesis"] = Shipped("The thesis's twins", name, path, of_twins=True)
        path = folder / "sweep.jsonl"
        of_subjects[name] = Shipped(title, name, path)
        path = folder / "sweep-twins.jsonl"
        experiments[f"{name}-twins"] = Shipped(f"{title} twins", name, path, of_twins=True)
        path = folder / "sweep-samplers.jsonl"
        experiments[f"{name}-samplers"] = Shipped("Samplers", name, path)
    listed = thesis | of_subjects | experiments
    return {key: shipped for key, shipped in listed.items() if shipped.path.is_file()}


def _twins_alone(sweep: Sweep) -> Sweep:
    """`reproduce` also measures other models for Table 5.1, at one point each."""
    counts = Counter(point.get("other_model") for point in sweep.points)
    return replace(sweep, points=[p for p in sweep.points if counts[p.get("other_model")] > 1])
