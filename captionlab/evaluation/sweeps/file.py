"""A sweep on disk: JSON lines, which `pandas.read_json(path, lines=True)` reads.

The first line describes the sweep. Each later one is a point or a baseline, and is appended whole
when it is done, so a kill loses only the point in hand.
"""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from io import BytesIO
from itertools import islice
from pathlib import Path
from typing import Any, BinaryIO

from captionlab.data.migrations import race_as_sweep, upgraded_line
from captionlab.data.output import Output
from captionlab.data.store import bundled, require_format
from captionlab.errors import UserError, reason
from captionlab.evaluation.frames import Row
from captionlab.evaluation.judges import JUDGES
from captionlab.evaluation.metrics.names import (
    JUDGE_LABELS,
    JUDGE_METRICS,
    METRICS,
    add_subjects_metrics,
)
from captionlab.evaluation.sweeps.grid import Point
from captionlab.models.diffusion.samplers import SAMPLERS
from captionlab.models.settings import Settings

FORMAT = 1
DEFAULT_SWEEP = bundled("checkpoints") / "mc-diffusion" / "sweep.jsonl"
BULKY = ("captions", "caption_keys", "photo_passes")
_NEEDS = {
    "sweep": {"model", "split", "photos", "settings", "judge"},
    "point": {"guidance", "gamma", "mask_rate", "seed", "captions"},
    "baseline": {"name", "note"},
}


@dataclass(frozen=True)
class Sweep:
    """A sweep's scores. Its captions stay on disk, at each row's `offset`, until asked for."""

    path: Path
    header: Row
    points: list[Row]
    baselines: list[Row]

    @classmethod
    def read(cls, path: Path) -> "Sweep":
        add_subjects_metrics()
        lines = _lines(path := path.expanduser())
        header = next(lines, (0, {}))[1]
        if header.get("kind") != "sweep":
            raise UserError(f"{path} is not a sweep.")
        require_format(header.get("format"), FORMAT, path)
        rows: dict[str, list[Row]] = {"point": [], "baseline": []}
        for offset, row in lines:
            light = {key: value for key, value in row.items() if key not in BULKY}
            if row["kind"] == "point":
                light["photos"] = len(row["captions"])  # Its intervals depend on how many.
            rows.get(row["kind"], []).append(light | {"offset": offset})
        try:
            _require_registered(header, rows["point"])
        except UserError as fault:
            raise UserError(f"{path}: {fault}") from None
        return cls(path, header, rows["point"], rows["baseline"])

    @property
    def metrics(self) -> list[str]:
        """Those that any point has."""
        return [key for key in METRICS if any(key in point for point in self.points)]

    @property
    def judges(self) -> list[str]:
        """The last judge to score it, and then the earlier ones whose scores it still holds."""
        metrics = self.metrics
        held = [name for name, keys in JUDGE_METRICS.items() if keys[0] in metrics]
        return list(dict.fromkeys(filter(None, [self.header["judge"], *held])))

    def at(self, points: Sequence[Point]) -> "Sweep":
        """Only these points, in this order. All of them must have been measured."""
        found = {Point.of(row): row for row in self.points}
        return replace(self, points=[found[point] for point in points])

    def whole(self, row: Row) -> Row:
        """A row with its captions."""
        with _opened(self.path) as file:
            file.seek(row["offset"])
            return upgraded_line(json.loads(file.readline()))

    def lines(self) -> Iterator[Row]:
        """Every line after the first, with its captions."""
        return (row for _, row in islice(_lines(self.path), 1, None))

    def describe(self) -> str:
        """What was measured, on what and by which judges."""
        header, seeds = self.header, len({point["seed"] for point in self.points})
        split = "validation" if header["split"] == "val" else header["split"]
        models = [header["model"], *(point.get("other_model") for point in self.points)]
        judges = " and ".join(JUDGE_LABELS[name] for name in self.judges)
        return (
            f"{' and '.join(dict.fromkeys(filter(None, models)))} "
            f"on {len(header['photos']):,} {split} photos, "
            f"{self._sampling() if header['model'] else ''}"
            f"{f'{seeds} seeds' if seeds > 1 else 'one seed'}"
            + (judges and f", judged by {judges}")
        )

    def _sampling(self) -> str:
        """How its first model is sampled, as far as that is the same at every point."""
        settings = self.header["settings"]
        draws, sampler = settings["samples"], settings["sampler"]
        picked = f"the best of {draws} draws" if draws > 1 else "one draw"
        varied = {key for point in self.points for key in point.get("changes", {})}
        has_steps = "steps" in SAMPLERS[sampler].settings and not varied & {"steps", "sampler"}
        sampled = f"the sampler {sampler}, " * (sampler != "thesis" and "sampler" not in varied)
        sampled += f"{settings['steps']} steps, " * has_steps
        return f"{sampled}{picked} a photo, "


def sweep_output(path: Path) -> Output:
    """Where a sweep is to be written: a new file, or a sweep."""
    return Output(path, "a sweep", recognise=lambda path: next(_lines(path), None) is not None)


def as_line(row: Mapping[str, Any]) -> str:
    return json.dumps(row, separators=(",", ":"), allow_nan=False)


def write_lines(output: Output, rows: Iterable[Mapping[str, Any]]) -> None:
    """Replace the whole file, once every row has been made."""
    output.write("".join(f"{as_line(row)}\n" for row in rows))


def _require_registered(header: Row, points: list[Row]) -> None:
    """A file only names entries. It never loads the plugin that adds them."""
    if header["judge"]:
        JUDGES[header["judge"]]
    Settings.parse(header["settings"])
    for point in points:
        Settings.parse({"guidance": point["guidance"], **point.get("changes", {})})


def _opened(path: Path) -> BinaryIO:
    lines = race_as_sweep(path)
    return BytesIO("\n".join([*map(as_line, lines), ""]).encode()) if lines else path.open("rb")


def _lines(path: Path) -> Iterator[tuple[int, Row]]:
    try:
        with _opened(path) as file:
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
        if row.get("format") != FORMAT:
            return row  # `Sweep.read` says what is wrong with it.
    if not isinstance(row, dict) or not _NEEDS.get(str(row.get("kind")), {"kind"}) <= row.keys():
        raise UserError(f"{path} is damaged at line {number}.")
    return upgraded_line(row)
