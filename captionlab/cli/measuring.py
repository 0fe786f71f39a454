"""The options that `score`, `evaluate` and `sweep` share."""

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from captionlab.cli.outputs import require_apart
from captionlab.cli.reading import add_reading_arguments, hints_of
from captionlab.errors import UserError, reason

if TYPE_CHECKING:
    from captionlab.evaluation.testbed import Testbed


def add_metric_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("metrics").add_argument
    add(
        "--judge",
        metavar="NAME",
        default="auto",
        help="clip, siglip, matcher, a plugin's or none; auto is CLIP, or else the matcher",
    )
    add("--no-java", action="store_true", help="skip METEOR and SPICE, which are slow to start")


def add_photo_arguments(parser: argparse.ArgumentParser, required: bool = True) -> None:
    add = parser.add_argument
    add("--data", type=Path, required=required, metavar="DIR", help="a folder, or drawn-birds")
    add("--split", choices=("test", "val"), default="test", help="tune on val; report on test")
    add("--limit", type=int, metavar="N", help="a fixed sample of N photos, over all species")
    add("--ignore-boxes", action="store_true", help="make the locator find the bird itself")
    add_reading_arguments(parser)


def chosen_photos(args: argparse.Namespace) -> "Testbed":
    from captionlab.data.layouts import load_dataset
    from captionlab.evaluation.testbed import Testbed

    require_judge(args.judge)
    dataset = load_dataset(args.data, hints_of(args))
    require_apart(args, dataset)
    return Testbed.choose(dataset, args.split, args.limit, args.ignore_boxes)


def require_judge(name: str) -> None:
    """A mistyped name should not wait for the photos to be checked."""
    from captionlab.evaluation.judges import AUTO, JUDGES, NONE

    if name not in (AUTO, NONE):
        JUDGES[name]


def require_writable(path: Path) -> None:
    """Find out now, rather than after minutes of sampling."""
    import tempfile

    try:
        if path.is_dir():
            raise UserError(f"{path} is a folder; name a file.")
        path.parent.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=path.parent).close()
    except OSError as error:
        raise UserError(f"{path} cannot be written: {reason(error)}.") from None
