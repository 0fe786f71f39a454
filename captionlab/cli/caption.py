"""`captionlab caption`."""

import argparse
import json
import sys
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import cache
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
        "--cropped",
        action="store_true",
        help="the photos are cut to their subject: encode them whole",
    )
    add_sampling_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from captionlab.data.scan import find_photos
    from captionlab.data.store import find_checkpoint
    from captionlab.progress import say, track

    changes = sampling_changes(args)
    paths = list(find_photos(args.paths))
    if not paths:
        raise UserError(f"There are no photos in {', '.join(map(str, args.paths))}.")
    if args.model is not None:
        find_checkpoint(args.model)
    lines = _caption_files(args.model, paths, changes, args.seed, args.cropped)
    failed, announced = False, args.model
    for line in track(lines, "Captioning", total=len(paths)):
        failed |= "error" in line
        if args.json:
            say(json.dumps(line))
        elif "error" in line:
            say(f"captionlab: {line['error']}", sys.stderr)
        else:
            if line["model"] != announced:
                say(f"Using {line['model']}; --model chooses another.", sys.stderr)
                announced = line["model"]
            name = f"{line['image']}\t" if paths != args.paths[:1] else ""
            say(name + line["caption"])
            if "notice" in line:
                say(f"{line['image']}: {line['notice']}", sys.stderr)
        sys.stdout.flush()
    return int(failed)


def _load(name: str) -> "Captioner":
    from captionlab.models.captioner import load_captioner

    return load_captioner(name)


def _caption_files(
    chosen: str | None, paths: Iterable[Path], changes: dict[str, Any], seed: int, cropped: bool
) -> Iterator[dict[str, Any]]:
    """A record for each file, in order. Only one photo's pixels are held at a time."""
    from captionlab.data.photos import PhotoError, load_photo
    from captionlab.subject import model_for

    load, remaining = cache(_load), iter(paths)
    while batch := list(islice(remaining, BATCH)):
        lines: list[dict[str, Any]] = [{"image": str(path)} for path in batch]
        by_model = defaultdict(list)
        for path, line in zip(batch, lines, strict=True):
            try:
                photo = load_photo(path)  # A refusal need not wait for a model to load.
            except PhotoError as error:
                line["error"] = str(error)
                continue
            name = line["model"] = chosen or model_for(photo)
            encoded = load(name).encoder.encode(photo, cropped)
            by_model[name].append((line, replace(encoded, photo=None)))
        for name, waiting in by_model.items():
            model, photos = load(name), [encoded for _, encoded in waiting]
            try:
                results = model.generate(photos, model.defaults.replace(**changes), seed)
            except UserError as refusal:
                if chosen:  # Every photo would fail alike.
                    raise
                for line, _ in waiting:  # Another photo's model may take these settings.
                    line["error"] = f"{line['image']} goes to {name}. {refusal}"
                continue
            for (line, encoded), result in zip(waiting, results, strict=True):
                line |= {"caption": result.caption, "box": [round(edge, 4) for edge in encoded.box]}
                line |= {"notice": encoded.notice} if encoded.notice else {}
                line |= {"others": list(result.others)} if result.others else {}
        yield from lines
