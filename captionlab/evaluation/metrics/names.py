"""Every metric's key in files, and how it is shown."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from captionlab.subject import subjects


class Metric(NamedTuple):
    label: str
    digits: int = 1
    higher_is_better: bool = True
    minor: bool = False  # A table with a row a system shows it only on request.

    def show(self, value: float) -> str:
        return f"{value:z.{self.digits}f}"


METRICS = {
    **{f"bleu{n}": Metric(f"BLEU-{n}", minor=n < 4) for n in range(1, 5)},
    "meteor": Metric("METEOR"),
    "rouge_l": Metric("ROUGE-L"),
    "cider": Metric("CIDEr"),
    "spice": Metric("SPICE"),
    "clipscore": Metric("CLIPScore"),
    "refclipscore": Metric("RefCLIPScore"),
    "clip_r1": Metric("R@1 (CLIP)", 3, minor=True),
    "clip_r5": Metric("R@5 (CLIP)", 3, minor=True),
    "siglip_score": Metric("SigLIP score", 2),
    "siglip_r1": Metric("R@1 (SigLIP)", 3, minor=True),
    "siglip_r5": Metric("R@5 (SigLIP)", 3, minor=True),
    "match_score": Metric("Match score"),
    "ref_match_score": Metric("RefMatch score", minor=True),
    "match_r1": Metric("R@1 (matcher)", 3, minor=True),
    "match_r5": Metric("R@5 (matcher)", 3, minor=True),
    "distinct": Metric("Distinct share", 3),
    "opening": Metric("Commonest opening", 3, higher_is_better=False, minor=True),
    "flawed": Metric("Flawed share", 3, higher_is_better=False),
    "repeats": Metric("Repeats", 3, higher_is_better=False),
    "length": Metric("Length (words)", minor=True),
    "passes": Metric("Passes", higher_is_better=False),
}
OF_THE_SET = ("distinct", "opening", "shapes")  # They describe a set of captions, not one.
# A judge's score, its score with references if it has one, R@1 and R@5. No judges share a key.
JUDGE_METRICS = {
    "clip": ("clipscore", "refclipscore", "clip_r1", "clip_r5"),
    "siglip": ("siglip_score", "", "siglip_r1", "siglip_r5"),
    "matcher": ("match_score", "ref_match_score", "match_r1", "match_r5"),
}
JUDGE_LABELS = {"clip": "CLIP ViT-B/32", "siglip": "SigLIP", "matcher": "the matcher"}
BASELINE_LABELS = {
    "constant": "Best constant caption",
    "random": "Random training caption",
    "neighbours": "Neighbours' consensus",
    "person": "One person",
}


def baseline_label(row: Mapping[str, Any]) -> str:
    """Older sweeps stored only a baseline's name."""
    return str(row.get("label") or BASELINE_LABELS.get(row["name"], row["name"]))


def without_references() -> set[str]:
    """The metrics that stay true when a photo's references change."""
    judged = {key for score, _, *recalls in JUDGE_METRICS.values() for key in (score, *recalls)}
    return judged | {*OF_THE_SET, "flawed", "repeats", "length", "passes"}


def subjects_merits() -> list[str]:
    """The subjects' own main measures of how much a caption gets right."""
    own = (pair for subject in subjects() for pair in subject.metrics.items())
    return list(dict.fromkeys(key for key, m in own if m.higher_is_better and not m.minor))


def add_subjects_metrics() -> None:
    """Take in the metrics of every subject that has been registered by now."""
    for subject in subjects():
        METRICS.update(subject.metrics)


add_subjects_metrics()
