"""All that only the files of earlier releases need: checkpoints, runs, sweeps and races."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from captionlab.data.dataset import Dataset

# A captioner's config of format 1 left out the lists that its weights depend on. These are the
# lists of that time, and they must never change.
STYLES = ("human", "consensus", "detailed")
LOCATOR = "3e3c432a2c4d"
_LOCATED = "crown face eye nape throat breast belly back wing tail leg beak"
LISTS = {
    "located": _LOCATED.split(),
    "parts": [*_LOCATED.split(), "body"],
    "colours": "black white brown yellow red blue green orange grey pink purple tan".split(),
}


def upgraded(stored: Mapping[str, Any]) -> dict[str, Any]:
    """The same checkpoint's config in format 2."""
    if not (isinstance(stored.get("model"), dict) and "birds" in stored):
        return dict(stored)  # The loader says what it lacks.
    model = dict(stored["model"])
    if stored["kind"] in ("diffusion", "autoregressive"):
        model.setdefault("styles", 2)
    if any(model.get(key) for key in ("parts", "claim_loss", "lambda_c", "lambda_o")):
        model |= {"reader_subject": "birds", "lists": LISTS}
    if stored["birds"]:
        return {**stored, "model": model, "subject": "birds", "framing": LOCATOR}
    subject = "drawn-birds" if stored.get("trained_on") == "drawn-birds" else "everyday"
    return {**stored, "model": model, "subject": subject, "framing": ""}


def with_contents(stored: Mapping[str, Any], digest: str) -> dict[str, Any]:
    """Release 0.2.0 knew photos by name alone. Its files take on the first photos that fit."""
    return {**stored, "photo_contents": stored.get("photo_contents") or digest}


def split_as_begun(dataset: Dataset, stored: Mapping[str, Any]) -> Dataset:
    """The splits of a run or a sweep. Release 0.2.0 drew them by name, and so parted copies."""
    if stored.get("copies_together") or dataset.splits_by_name is None:
        return dataset
    train, val, test = dataset.splits_by_name
    return replace(dataset, train=train, val=val, test=test)


def kept_steps(records: Sequence[Mapping[str, Any]]) -> dict[str, int]:
    """The steps in `best` and `last` of a run of 0.1.0, which kept the first of equal scores."""
    scores = {record["step"]: record["val"]["score"] for record in records if "val" in record}
    best = max(scores, key=scores.__getitem__, default=0)
    return {"best": best, "last": records[-1]["step"] if records else 0}
