"""`captionlab train`."""

import argparse
import os
import sys
from pathlib import Path

from captionlab.cli.options import add_reading_arguments, hints_of
from captionlab.data.store import own_first
from captionlab.outcome import STOPPED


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
    parser.add_argument(
        "--no-birds",
        action="append_const",
        dest="set",
        const="data.birds=false",
        help="the same as --set data.birds=false",
    )
    parser.add_argument(
        "--processes", type=int, default=1, metavar="N", help="train on N GPUs of this machine"
    )
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from captionlab.train.recipe import load_recipe

    recipe = load_recipe(args.recipe, [_own_model_first(override) for override in args.set])

    from captionlab.train.loop import train
    from captionlab.train.processes import run_workers
    from captionlab.train.run import RunFolder

    if args.processes != 1 and "RANK" not in os.environ:
        return run_workers(args.typed, args.processes)
    finished = train(recipe, args.data, args.out, hints_of(args))
    if os.environ.get("RANK", "0") == "0":
        done = RunFolder(args.out)
        if verdict := done.verdict():
            print(f"best/ holds step {done.kept()['best']:,}. {verdict}", file=sys.stderr)
        ending = "Finished" if finished else "Stopped and saved; the same command resumes"
        print(f"{ending}. The run is in {args.out}.", file=sys.stderr)
    return 0 if finished else STOPPED


def _own_model_first(override: str) -> str:
    key, _, name = override.partition("=")
    is_model = key in ("init", "data.tokenizer", "data.teacher")
    return f"{key}={own_first(name)}" if is_model else override
