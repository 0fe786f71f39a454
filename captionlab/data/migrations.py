"""All that only the files of earlier releases need: checkpoints, runs, sweeps and races."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from captionlab.data.dataset import Dataset

Records = Sequence[Mapping[str, Any]]  # lines of a run's metrics.jsonl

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


def upgraded_run(stored: Mapping[str, Any]) -> dict[str, Any]:
    """A run.json with the keys that release 0.1.0 did not write, apart from `kept_steps`.

    That release had one digest of all the photos, so its scores compare only with those of a run
    that also trained on the same ones.
    """
    val_digest = stored.get("val_digest") or f"with {stored.get('data_digest')}"
    return {"reading": {}, **stored, "score": stored.get("score") or "", "val_digest": val_digest}


def kept_steps(
    stored: Mapping[str, Any], read_records: Callable[[], Records], checkpoints: Sequence[str]
) -> dict[str, int]:
    """The steps in `best` and `last`. Release 0.1.0 stored none, and kept the first of equals."""
    if "kept" in stored:
        return dict(stored["kept"])
    records = read_records()
    scores = {record["step"]: record["val"]["score"] for record in records if "val" in record}
    best = max(scores, key=scores.__getitem__, default=0)
    steps = {"best": best, "last": records[-1]["step"] if records else 0}
    return {name: steps[name] for name in checkpoints}


def with_todays_score(stored: Mapping[str, Any], step: int) -> dict[str, Any]:
    """The run.json of a run that resumes after `step` under another score than it was begun with.

    Its earlier scores stay in its files, and `comparable_scores` leaves them out.
    """
    return {**stored, "scored_after": step, "before_by_photo": None, "verdict": None}


def comparable_scores(stored: Mapping[str, Any], validations: Records) -> list[dict[str, Any]]:
    """Those of a run's validations that share its present score.

    Release 0.2.0 stored a score of 0 where CIDEr could not be measured. That score is dropped.
    """
    is_cider = stored["score"].startswith("The score is CIDEr")
    kept = [dict(r) for r in validations if r["step"] > stored.get("scored_after", -1)]
    for record in kept:
        if is_cider and "cider" not in record["val"] and record["val"].get("score") == 0:
            record["val"] = {key: value for key, value in record["val"].items() if key != "score"}
    return kept
