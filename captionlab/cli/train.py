"""`captionlab train`."""

import argparse
import os
import sys
from pathlib import Path

from captionlab.cli.reading import add_reading_arguments, hints_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("recipe", help="a shipped recipe, such as quickstart, or a TOML file")
    parser.add_argument(
        "--data", required=True, type=Path, metavar="DIR", help="a folder, or drawn-birds"
    )
    parser.add_argument(
        "--out", required=True, type=Path, metavar="RUN_DIR", help="give it again to resume"
    )
    parser.add_argument(
        "--set",
        action="extend",
        nargs="+",
        default=[],
        metavar="KEY=VALUE",
        help="override the recipe, as in train.steps=500",
    )
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from captionlab.train.recipe import load_recipe

    recipe = load_recipe(args.recipe, args.set)  # A mistyped key need not wait for torch.

    from captionlab.train.loop import train
    from captionlab.train.run import Run
    from captionlab.train.summary import verdict

    finished = train(recipe, args.data, args.out, hints_of(args))
    if os.environ.get("RANK", "0") == "0":
        done = Run(args.out)
        if said := verdict(done.info(), done.metrics()).text:
            print(said, file=sys.stderr)
        ending = "Finished" if finished else "Stopped and saved; the same command resumes"
        print(f"{ending}. The run is in {args.out}.", file=sys.stderr)
    return 0 if finished else 130
