"""`captionlab bench`."""

import argparse
import json
import sys
from collections.abc import Callable
from functools import partial
from pathlib import Path

from captionlab.errors import UserError

PARTS = ("sampler", "speedup", "shell", "app", "training")
ON_REQUEST = ("classroom", "browser")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "parts",
        nargs="*",
        metavar="PART",
        help=f"any of {', '.join(PARTS)} (the default is all five), classroom or browser",
    )
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    parser.add_argument("--people", type=int, default=30, help="in the classroom")
    parser.add_argument("--seconds", type=float, default=600, help="that the classroom lasts")
    about = "for the classroom's sweep, and the photos that the browser captions"
    parser.add_argument("--data", type=Path, metavar="DIR", help=about)
    about = "for browser: a folder that `captionlab site` wrote (default: a new one)"
    parser.add_argument("--site", type=Path, metavar="DIR", help=about)


def run(args: argparse.Namespace) -> int:
    if unknown := set(args.parts) - {*PARTS, *ON_REQUEST}:
        raise UserError(f"{min(unknown)} is not one of {', '.join(PARTS + ON_REQUEST)}.")
    if not (1 <= args.people <= 1000 and 1 <= args.seconds <= 86400):
        raise UserError("--people should be 1 to 1000, and --seconds 1 to 86400.")

    from captionlab.evaluation.table import figure_list
    from captionlab.experiments.bench import app, browser, classroom, inference, shell, training

    measures: dict[str, Callable[[], dict[str, float]]] = {
        "machine": inference.machine,
        "sampler": inference.sampler,
        "speedup": inference.speedup,
        "shell": shell.measure,
        "app": app.measure,
        "training": training.measure,
        "classroom": partial(
            classroom.measure, people=args.people, seconds=args.seconds, data=args.data
        ),
        "browser": partial(browser.measure, data=args.data, site=args.site),
    }
    results = {}
    for part in ("machine", *(args.parts or PARTS)):
        results[part] = measures[part]()
        print(
            figure_list(part, results[part]),
            file=sys.stderr if args.json else sys.stdout,
            flush=True,
        )
    if args.json:
        print(json.dumps(results))
    return 0
