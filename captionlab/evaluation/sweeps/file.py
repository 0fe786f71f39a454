"""A sweep on disk: JSON lines, which `pandas.read_json(path, lines=True)` reads.

The first line describes the sweep. Each later one is a point or a baseline, and is appended whole
when it is done, so a kill loses only the point in hand.
"""

import json
import os
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from captionlab.data.store import bundled, require_format
from captionlab.errors import UserError, reason
from captionlab.evaluation.judges import JUDGES
from captionlab.evaluation.metrics.names import JUDGE_LABELS, JUDGE_METRICS, METRICS
from captionlab.evaluation.metrics.statistic import Statistics, estimates
from captionlab.models.settings import Settings

FORMAT = 1
SHIPPED = bundled("checkpoints") / "mc-diffusion" / "sweep.jsonl"
BULKY = ("captions", "caption_keys")
_NEEDS = {
    "sweep": {"model", "split", "photos", "settings", "judge"},
    "point": {"guidance", "gamma", "mask_rate", "seed", "captions"},
    "baseline": {"name", "note"},
}

Row = dict[str, Any]


@dataclass(frozen=True)
class Sweep:
    """A sweep's scores. Its captions stay on disk, at each row's `offset`, until asked for."""

    path: Path
    header: Row
    points: list[Row]
    baselines: list[Row]

    @classmethod
    def read(cls, path: Path) -> "Sweep":
        lines = _lines(path)
        header = next(lines, (0, {}))[1]
        if header.get("kind") != "sweep":
            raise UserError(f"{path} is not a sweep.")
        rows: dict[str, list[Row]] = {"point": [], "baseline": []}
        for offset, row in lines:
            light = {key: value for key, value in row.items() if key not in BULKY}
            rows.get(row["kind"], []).append(light | {"offset": offset})
        try:
            _require_registered(header, rows["point"])
        except UserError as fault:
            raise UserError(f"{path}: {fault}") from None
        return cls(path, header, rows["point"], rows["baseline"])

    @property
    def metrics(self) -> list[str]:
        """Those that every point has."""
        return [key for key in METRICS if self.points and all(key in p for p in self.points)]

    @property
    def judges(self) -> list[str]:
        """The last judge to score it, and then the earlier ones whose scores it still holds."""
        metrics = self.metrics
        held = [name for name, keys in JUDGE_METRICS.items() if keys[0] in metrics]
        return list(dict.fromkeys(filter(None, [self.header["judge"], *held])))

    def whole(self, row: Row) -> Row:
        """A row as it is stored, with its captions."""
        with self.path.open("rb") as file:
            file.seek(row["offset"])
            return dict(json.loads(file.readline()))

    def describe(self) -> str:
        """What was measured, on what and by which judges."""
        header, seeds = self.header, len({point["seed"] for point in self.points})
        split = "validation" if header["split"] == "val" else header["split"]
        models = [header["model"], *(p["other_model"] for p in self.points if "other_model" in p)]
        draws = header["settings"]["samples"]
        picked = f"the best of {draws} draws" if draws > 1 else "one draw"
        judges = " and ".join(JUDGE_LABELS[name] for name in self.judges)
        return (
            f"{' and '.join(dict.fromkeys(models))} on {len(header['photos']):,} {split} photos, "
            f"{header['settings']['steps']} steps, {picked} a photo, "
            f"{f'{seeds} seeds' if seeds > 1 else 'one seed'}"
            + (judges and f", judged by {judges}")
        )


def score_columns(statistics: Statistics) -> Row:
    """Each metric with the ends of its 95% interval: `cider`, `cider_low`, `cider_high`."""
    return {
        key + end: round(number, 4)
        for key, estimate in estimates(statistics).items()
        for end, number in zip(("", "_low", "_high"), estimate, strict=True)
    }


def append(path: Path, row: Mapping[str, Any]) -> None:
    """Add a line, and see it onto the disk."""
    with path.open("ab") as file:
        file.write(json.dumps(row, separators=(",", ":"), allow_nan=False).encode() + b"\n")
        file.flush()
        os.fsync(file.fileno())


def drop_torn_line(path: Path) -> None:
    """Remove what a kill left of the last line."""
    with path.open("r+b") as file:
        file.truncate(sum(len(line) for line in file if line.endswith(b"\n")))


def _require_registered(header: Row, points: list[Row]) -> None:
    """A file only names entries. It never loads the plugin that adds them."""
    if header["judge"]:
        JUDGES[header["judge"]]
    Settings.parse(header["settings"])
    for point in points:
        Settings.parse({"guidance": point["guidance"], **point.get("changes", {})})


def _lines(path: Path) -> Iterator[tuple[int, Row]]:
    try:
        with path.open("rb") as file:
            offset = 0
            for number, line in enumerate(file, 1):
                if line.strip() and (row := _parse(line, number, path)):
                    yield offset, row
                offset += len(line)
    except OSError as error:
        raise UserError(f"{path} cannot be read: {reason(error)}.") from None


def _parse(line: bytes, number: int, path: Path) -> Row | None:
    try:
        row = json.loads(line)
    except (ValueError, RecursionError):
        if not line.endswith(b"\n"):  # It is being written, or its writer was killed.
            return None
        row = None
    if number == 1:
        if not isinstance(row, dict) or row.get("kind") != "sweep":
            raise UserError(f"{path} is not a sweep.")
        require_format(row.get("format"), FORMAT, path)
    if not isinstance(row, dict) or not _NEEDS.get(str(row.get("kind")), {"kind"}) <= row.keys():
        raise UserError(f"{path} is damaged at line {number}.")
    return row
