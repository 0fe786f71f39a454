"""`captionlab race`: measure quality against latency. Run again, it measures what is missing."""

import argparse
from pathlib import Path

from captionlab.cli.measuring import add_table_argument, chosen_photos, require_apart
from captionlab.cli.options import add_reading_arguments
from captionlab.data.store import find_checkpoint, own_first

KINDS = 3  # A subject's first models are its diffusion, autoregressive and CaptionANT ones.


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--data", required=True, metavar="DIR", help="a dataset")
    parser.add_argument(
        "--out",
        required=True,
        type=Path,
        metavar="FILE",
        help="JSON lines; run again to complete it. The Compare tab plots the shipped ones",
    )
    parser.add_argument(
        "--model",
        type=own_first,
        action="append",
        metavar="NAME_OR_FOLDER",
        help="measure only this model; may be repeated (default: the subject's three)",
    )
    parser.add_argument("--split", choices=("test", "val"), default="test")
    parser.add_argument(
        "--limit", type=int, default=300, metavar="N", help="photos to score (default: 300)"
    )
    parser.add_argument(
        "--retime", action="store_true", help="measure the stored points' latencies again"
    )
    parser.add_argument(
        "--judge", default="none", metavar="NAME", help="add a judge's score: clip, siglip, matcher"
    )
    add_table_argument(parser)
    add_reading_arguments(parser)
    parser.set_defaults(ignore_boxes=False)


def run(args: argparse.Namespace) -> int:
    from captionlab.evaluation.sweeps.file import sweep_output
    from captionlab.evaluation.table import TableFile, render
    from captionlab.experiments.race import race_frame, run_race

    require_apart(args, "out", "table")
    sweep_output(args.out)
    table = args.table and TableFile(args.table)
    for name in args.model or ():
        find_checkpoint(name)  # A mistyped last name should not wait for the others' measuring.
    testbed = chosen_photos(args, args.out)
    models = args.model or testbed.fitting_models[:KINDS]
    scores = race_frame(run_race(testbed, models, args.out, args.retime, args.judge))
    print(render(scores))
    if table:
        table.write(scores)
    return 0
