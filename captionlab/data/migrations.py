"""What only earlier releases' files need: checkpoints, runs, sweeps, races and ablations."""

import csv
import hashlib
import json
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from captionlab.data.dataset import Dataset, Sample
from captionlab.data.output import Occupied
from captionlab.errors import UserError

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
    model = with_named_styles(model)
    if any(model.get(key) for key in ("parts", "claim_loss", "lambda_c", "lambda_o")):
        model |= {"reader_subject": "birds", "lists": LISTS}
    if stored["birds"]:
        return {**stored, "model": model, "subject": "birds", "framing": LOCATOR}
    subject = "drawn-birds" if stored.get("trained_on") == "drawn-birds" else "everyday"
    return {**stored, "model": model, "subject": subject, "framing": ""}


def with_named_styles(model: Mapping[str, Any]) -> dict[str, Any]:
    """A captioner's [model] table. The checkpoints and recipes of 0.1.0 hold a count of styles."""
    count = model.get("styles")
    return {**model, "styles": STYLES[:count]} if isinstance(count, int) else dict(model)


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


Line = dict[str, Any]  # of a sweep's file
# Races and ablations kept no captions. No code has this digest, so their points are never reused.
_UNCAPTIONED = {"kind": "point", "seed": 0, "code": "no-captions", "captions": []}
_UNGUIDED = {"guidance": "none", "gamma": 1.0, "mask_rate": 0.1}
_FIRST_SETTINGS = {"sampler": "thesis", "mask": "scattered"}  # Release 0.1.0 had no others.
_BASELINE_LABELS = {
    "constant": "Best constant caption",
    "random": "Random training caption",
    "neighbours": "Neighbours' consensus",
    "person": "One person",
}


def upgraded_line(stored: Line) -> Line:
    """A line of a sweep, with the keys that earlier releases did not write."""
    lacking: Line = {}
    if stored["kind"] == "sweep":
        # No digest equals None, so such a file's captions are scored again when it resumes.
        lacking = {"ignore_boxes": False, "subject": "", "references": None, "scorer_code": None}
    elif stored["kind"] == "point":
        lacking = {"code": ""}
    elif stored["kind"] == "baseline":
        lacking = {"label": _BASELINE_LABELS.get(stored["name"], stored["name"])}
    line = stored | {key: value for key, value in lacking.items() if key not in stored}
    # The first line of a race or an ablation names no model, and so has no settings.
    if isinstance(settings := line.get("settings"), dict) and (settings or line.get("model")):
        line["settings"] = settings | (_FIRST_SETTINGS | settings)  # Its keys keep their order.
    return line


def race_as_sweep(path: Path) -> list[Line]:
    """A sweep's lines, if the file is a race of 0.1.0 or 0.2.0, which was one JSON object."""
    with path.open("rb") as file:
        if b"{" not in (start := file.read(20)) or b'"kind"' in start:
            return []
    try:
        race = json.loads(path.read_bytes())
    except (ValueError, RecursionError):
        return []
    if not (isinstance(race, dict) and {"sample", "points"} <= race.keys()):
        return []
    try:
        header = {key: race[key] for key in ("format", "dataset", "split", "sample")}
        header |= {"model": "", "weights": "", "settings": {}, "judge": None}
        header["photos"] = [""] * race["photos"]  # Their names are known only by `sample`.
        header["photo_contents"] = race.get("photo_contents", "")
        header["copies_together"] = bool(header["photo_contents"])
        constant = {"kind": "baseline", "name": "constant", "note": "the same for every photo"}
        lines = [{"kind": "sweep"} | header, *map(_race_point, race["points"])]
        return lines + [constant | _columns(race["constant"])] if race.get("constant") else lines
    except (KeyError, TypeError, ValueError, AttributeError):
        raise UserError(f"{path} is a race that is damaged.") from None


def _race_point(point: Mapping[str, Any]) -> Line:
    settings = _UNGUIDED | point.get("settings", {})
    return {
        **_UNCAPTIONED,
        **{key: settings.pop(key) for key in _UNGUIDED},
        "changes": settings,
        "other_model": point["model"],
        "weights": point["checkpoint"],
        "settings": _FIRST_SETTINGS,
        "source": point.get("source", ""),
        **{key: point[key] for key in ("label", "passes", "latency_ms", "machine")},
        **_columns(point["scores"]),
    }


def _columns(scores: Mapping[str, Sequence[float]]) -> Line:
    ends = ("", "_low", "_high")
    return {key + end: x for key in scores for end, x in zip(ends, scores[key], strict=True)}


def resumed_lines(lines: Sequence[Line], header: Line, samples: Sequence[Sample]) -> list[Line]:
    """A file's lines, for resuming on `samples`, of which a new file would have `header`.

    A race that fits them learns their names. Its constant caption was not kept, and is found again.
    """
    first, *rest = lines
    first = with_contents(first, header["photo_contents"])
    named = repr([(sample.id, sample.captions) for sample in samples])
    if first.get("sample") == hashlib.blake2b(named.encode(), digest_size=6).hexdigest():
        first |= {key: header[key] for key in ("photos", "references", "ignore_boxes")}
        del first["sample"]
        rest = [line for line in rest if line["kind"] != "baseline"]
    return [first, *rest]


def ablation_points(scores: Path, dataset: str, contents: str) -> list[Line]:
    """The runs in the `scores.csv` of 0.2.0, which was an ablation's only store, as points."""
    with scores.open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    points = []
    for row in rows:
        if (stored := row.pop("dataset", "drawn-birds")) != dataset:
            raise Occupied(f"{scores} is of {stored}.")
        if row.pop("photo_contents", contents) != contents:
            raise Occupied(f"{scores} is of other photos in {dataset}.")
        if row["seed"]:  # The baselines have none, and are scored anew.
            texts = {key: row.pop(key, "") for key in ("name", "overrides", "example")}
            seed = int(float(row.pop("seed")))
            run = {"name": texts["name"], "seed": seed} | texts
            run |= {key: float(value) for key, value in row.items() if value}
            own = {"seed": seed, "other_model": f"{run['name']}-{seed}", "ablation": run}
            model = {"weights": "", "settings": _FIRST_SETTINGS}
            points.append(_UNCAPTIONED | _UNGUIDED | model | own)
    return points
