"""`captionlab caption`."""

import argparse
import json
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import cache, partial
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Any

from captionlab.cli.options import add_sampling_arguments, sampling_changes
from captionlab.errors import UserError

if TYPE_CHECKING:
    from captionlab.models.captioner import Captioner

BATCH = 8


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("paths", nargs="+", type=Path, metavar="PATH", help="photos or folders")
    parser.add_argument("--json", action="store_true", help="print a line of JSON for each photo")
    parser.add_argument(
        "--cropped", action="store_true", help="the photos are cut to the bird: skip the locator"
    )
    add_sampling_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from tqdm import tqdm

    from captionlab.data.scan import find_photos
    from captionlab.data.store import find_checkpoint

    changes = sampling_changes(args)
    paths = list(find_photos(args.paths))
    if not paths:
        raise UserError(f"There are no photos in {', '.join(map(str, args.paths))}.")
    find_checkpoint(args.model)
    model = cache(partial(_load, args.model))
    lines = _caption_files(model, paths, changes, args.seed, args.cropped)
    failed = False
    for line in tqdm(lines, total=len(paths), unit="photo", disable=len(paths) <= BATCH):
        failed |= "error" in line
        if args.json:
            tqdm.write(json.dumps(line))
        elif "error" in line:
            tqdm.write(f"captionlab: {line['error']}", sys.stderr)
        else:
            name = f"{line['image']}\t" if paths != args.paths[:1] else ""
            tqdm.write(name + line["caption"])
            if "notice" in line:
                tqdm.write(f"{line['image']}: {line['notice']}", sys.stderr)
        sys.stdout.flush()
    return int(failed)


def _load(name: str) -> "Captioner":
    from captionlab.models.captioner import load_captioner

    return load_captioner(name)


def _caption_files(
    model: Callable[[], "Captioner"],
    paths: Iterable[Path],
    changes: dict[str, Any],
    seed: int,
    cropped: bool,
) -> Iterator[dict[str, Any]]:
    """A record for each file, in order. Only one photo's pixels are held at a time."""
    from captionlab.data.photos import PhotoError, photo_size

    remaining = iter(paths)
    while batch := list(islice(remaining, BATCH)):
        lines: list[dict[str, Any]] = [{"image": str(path)} for path in batch]
        good = []
        for path, line in zip(batch, lines, strict=True):
            try:
                photo_size(path)  # A refusal need not wait the seconds that a model takes to load.
                good.append((line, replace(model().encoder.encode(path, cropped), photo=None)))
            except PhotoError as error:
                line["error"] = str(error)
        photos = [encoded for _, encoded in good]
        results = (
            model().generate(photos, model().defaults.replace(**changes), seed) if good else []
        )
        for (line, encoded), result in zip(good, results, strict=True):
            line |= {"caption": result.caption, "box": [round(edge, 4) for edge in encoded.box]}
            line |= {"notice": encoded.notice} if encoded.notice else {}
            line |= {"others": list(result.others)} if result.others else {}
        yield from lines
