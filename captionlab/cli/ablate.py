"""`captionlab ablate`: CaptionANT's ablations, as one table."""

import argparse
import sys
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("--out", required=True, type=Path, metavar="DIR", help="give it again to resume")
    add("--seeds", type=int, default=3, metavar="N", help="how many runs of each recipe")
    add("--data", default="drawn-birds", metavar="DIR", help="default: drawn-birds")
    add(
        "--recipes",
        default="ablations",
        metavar="DIR",
        help="a folder of recipes, here or under training/ (default: ablations)",
    )
    add("--only", nargs="+", action="extend", metavar="NAME", help="some of them, such as slides")
    add(
        "--set",
        action="extend",
        nargs="+",
        default=[],
        metavar="KEY=VALUE",
        help="override every recipe, as in train.steps=5000",
    )


def run(args: argparse.Namespace) -> int:
    from captionlab.experiments.ablate.runs import Results, load_recipes

    results = Results(args.out.expanduser())
    runs = load_recipes(args.recipes, args.only, args.seeds, args.set)
    print(results.measure(runs, args.data, args.set))
    where = f"The table is {results.table.path}, and each run's scores are in scores.csv."
    print(where, file=sys.stderr)
    return 0
