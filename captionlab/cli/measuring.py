"""The options that the commands which measure share."""

import argparse
import os
import sys
from itertools import combinations
from pathlib import Path
from typing import TYPE_CHECKING

from captionlab.cli.options import add_reading_arguments, hints_of
from captionlab.errors import UserError

if TYPE_CHECKING:
    from captionlab.data.dataset import Dataset
    from captionlab.evaluation.testbed import Testbed


def add_metric_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument_group("metrics").add_argument
    add(
        "--judge",
        metavar="NAME",
        default="auto",
        help="clip, siglip, matcher, a plugin's or none; auto is CLIP wherever it loads",
    )
    add("--no-java", action="store_true", help="skip METEOR and SPICE, which are slow to start")


def add_photo_arguments(parser: argparse.ArgumentParser, required: bool = True) -> None:
    add = parser.add_argument
    add("--data", type=Path, required=required, metavar="DIR", help="a folder, or drawn-birds")
    add("--split", choices=("test", "val"), default="test", help="tune on val; report on test")
    add("--limit", type=int, metavar="N", help="a fixed sample of N photos, spread over the split")
    add("--ignore-boxes", action="store_true", help="give the model whole photos, as uploads are")
    add_reading_arguments(parser)


def add_table_argument(parser: argparse.ArgumentParser) -> None:
    about = "also write the table, as .md, .tex, .csv, .html or .txt"
    parser.add_argument("--table", type=Path, metavar="FILE", help=about)


def add_prompt_argument(parser: argparse.ArgumentParser) -> None:
    about = "what a transformers --model is given with each photo, in place of its usual prompt"
    parser.add_argument("--prompt", metavar="TEXT", help=about)


def chosen_photos(args: argparse.Namespace, sweep: Path | None = None) -> "Testbed":
    """`sweep` is the file that they are for, which may have been begun already."""
    from captionlab.evaluation.sweeps.run import dataset_to_resume
    from captionlab.evaluation.testbed import Testbed

    require_judge(args.judge)
    dataset = dataset_to_resume(sweep, read_dataset(args)) if sweep else read_dataset(args)
    return Testbed.choose(dataset, args.split, args.limit, args.ignore_boxes)


def read_dataset(args: argparse.Namespace) -> "Dataset":
    """`--data`, with a word on standard error about what was read."""
    from captionlab.data.layouts import load_dataset

    dataset = load_dataset(args.data, hints_of(args))
    for note in dataset.notes:
        print(note, file=sys.stderr)
    return dataset


def require_judge(name: str) -> None:
    """A mistyped name should not wait for the photos to be checked."""
    from captionlab.evaluation.judges import AUTO, JUDGES, NONE

    if name not in (AUTO, NONE):
        JUDGES[name]


def require_apart(args: argparse.Namespace, *flags: str) -> None:
    """An `Output` guards what is on the disk already, and cannot see two flags name one file."""
    paths = {flag: Path(path).expanduser() for flag in flags if (path := getattr(args, flag))}
    for (first, one), (second, other) in combinations(paths.items(), 2):
        if os.path.realpath(one) == os.path.realpath(other) and not one.is_char_device():
            raise UserError(f"--{first} and --{second} are both {other}. Give each its own file.")
