"""Every metric's key in files, and how it is shown."""

from typing import NamedTuple

from captionlab.subject import subjects


class Metric(NamedTuple):
    label: str
    digits: int = 1
    higher_is_better: bool = True
    minor: bool = False  # A table with a row a system shows it only on request.
    means: str = ""  # what the app says of it, after its label and a colon

    def show(self, value: float) -> str:
        return f"{value:z.{self.digits}f}"


METRICS = {
    **{
        f"bleu{n}": Metric(
            f"BLEU-{n}", minor=n < 4, means=f"runs of up to {n} words shared with people's captions"
        )
        for n in range(1, 5)
    },
    "meteor": Metric("METEOR", means="words and synonyms shared with people's captions"),
    "rouge_l": Metric(
        "ROUGE-L", means="the longest sequence of words shared with a person's caption"
    ),
    "cider": Metric(
        "CIDEr", means="phrases shared with people's captions, with rare ones counting most"
    ),
    "spice": Metric("SPICE", means="objects and attributes shared with people's captions"),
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
    "distinct": Metric(
        "Distinct share", 3, means="the share of captions that differ from all others"
    ),
    "opening": Metric(
        "Commonest opening",
        3,
        higher_is_better=False,
        minor=True,
        means="the share of captions that open in the commonest way",
    ),
    "flawed": Metric(
        "Flawed share",
        3,
        higher_is_better=False,
        means="the share of captions that repeat a word, break off or contradict themselves",
    ),
    "repeats": Metric(
        "Repeats",
        3,
        higher_is_better=False,
        means="the share of captions with a word or a phrase twice in a row",
    ),
    "length": Metric("Length (words)", minor=True, means="words in a caption"),
    "passes": Metric(
        "Passes", higher_is_better=False, means="how often the network runs for one caption"
    ),
}
OF_THE_SET = ("distinct", "opening", "shapes")  # They describe a set of captions, not one.
# A judge's score, its score with references if it has one, R@1 and R@5. No judges share a key.
JUDGE_METRICS = {
    "clip": ("clipscore", "refclipscore", "clip_r1", "clip_r5"),
    "siglip": ("siglip_score", "", "siglip_r1", "siglip_r5"),
    "matcher": ("match_score", "ref_match_score", "match_r1", "match_r5"),
}
_JUDGE_MEANINGS = (
    "how well a caption fits its photo, in the eyes of another model, the judge",
    "the judge's score, combined with likeness to people's captions",
    "the share of captions from which the judge picks out the right photo",
    "the share of captions for which the judge has the right photo in its top five",
)
JUDGE_LABELS = {"clip": "CLIP ViT-B/32", "siglip": "SigLIP", "matcher": "the matcher"}


def meaning(key: str) -> str:
    """Such as "BLEU-4: runs of up to 4 words shared with people's captions.", or nothing."""
    if key not in METRICS:
        return ""
    judged = (_JUDGE_MEANINGS[keys.index(key)] for keys in JUDGE_METRICS.values() if key in keys)
    told = METRICS[key].means or next(judged, "")
    return told and f"{METRICS[key].label}: {told}."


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
