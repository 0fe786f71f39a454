"""The table of judges. An entry is a function that loads a `Judge`."""

import inspect
from collections.abc import Callable
from copy import copy
from dataclasses import dataclass
from typing import Any

from captionlab.errors import UserError
from captionlab.evaluation.judges.judge import Judge, NoJudge
from captionlab.evaluation.metrics.names import JUDGE_LABELS, JUDGE_METRICS, METRICS, Metric
from captionlab.tables import Entry, Table

__all__ = ["JUDGES", "Judge", "choose_judge"]
AUTO, NONE = "auto", "none"
PREFERRED = "clip"  # what `AUTO` tries first


@dataclass(frozen=True)
class JudgeEntry(Entry):
    """`help` is a caveat that reports print. A loader may have the parameters of `_load_clip`."""

    label: str = ""


class _Judges(Table[JudgeEntry]):
    def add(self, name: str, function: Callable[..., Any], **traits: Any) -> None:
        """A new judge gets metrics of its own, so that its scores never pass for another's."""
        score, r1, r5 = (f"{name}_{end}" for end in ("score", "r1", "r5"))
        if name in (AUTO, NONE) or (name not in JUDGE_METRICS and score in METRICS):
            raise UserError(f"{name} is taken. Give your judge another name.")
        super().add(name, function, **{"help": ""} | traits)
        label = JUDGE_LABELS[name] = self[name].label or JUDGE_LABELS.get(name, name)
        if name not in JUDGE_METRICS:
            JUDGE_METRICS[name] = (score, "", r1, r5)
            METRICS[score] = Metric(f"{label} score", 2)
            METRICS[r1] = Metric(f"R@1 ({label})", 3, minor=True)
            METRICS[r5] = Metric(f"R@5 ({label})", 3, minor=True)


def _load_clip(download: bool, insist: bool) -> Judge:
    """`download` allows the network, and `insist` says that a person named this judge."""
    from captionlab.evaluation.judges.clip import ClipJudge, find_weights

    return ClipJudge.load(find_weights(download, insist))


def _load_siglip(download: bool) -> Judge:
    from captionlab.evaluation.judges.siglip import load_siglip

    return load_siglip(download)


def _load_matcher() -> Judge:
    from captionlab.evaluation.judges.matcher import load_matcher

    return load_matcher()


def _check_judge(judge: object) -> str | None:
    return None if isinstance(judge, Judge) else "a Judge"


JUDGES = _Judges("judge", JudgeEntry, _check_judge)
JUDGES.add("clip", _load_clip)
JUDGES.add("siglip", _load_siglip, help="SigLIP score is not CLIPScore.")
JUDGES.add(
    "matcher",
    _load_matcher,
    help="Match score is not CLIPScore: it comes from a small stand-in of one subject.",
)
JUDGES.seal()


def choose_judge(
    choice: str = AUTO, download: bool = True, offline: str = ""
) -> tuple[Judge | None, str]:
    """An entry of `JUDGES`, and why it is not CLIP.

    `auto` is CLIP wherever it loads, and otherwise the subject's `offline` judge, if it has one.
    """
    if choice != AUTO:
        judge, label = _load(choice, download, insist=True), JUDGE_LABELS[choice]
        why = f"{label[0].upper()}{label[1:]} was chosen as the judge."
        return judge, "" if choice == PREFERRED else why
    try:
        return _load(PREFERRED, download, insist=False), ""
    except NoJudge as reason:
        return _load(offline, download, insist=False) if offline else None, str(reason)


def _load(name: str, download: bool, insist: bool) -> Judge:
    offered = {"download": download, "insist": insist}
    asked = inspect.signature(JUDGES[name].function).parameters
    judge: Judge = JUDGES.call(name, **{key: offered[key] for key in offered if key in asked})
    if getattr(judge, "name", None) != name:
        judge = copy(judge)
        judge.name = name
    return judge
