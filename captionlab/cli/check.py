"""`captionlab check`: report on a dataset. The exit status is 1 if it cannot be trained on."""

import argparse
import json
from dataclasses import replace

from captionlab.cli.options import add_reading_arguments, hints_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    where = parser.add_mutually_exclusive_group(required=True)
    where.add_argument("folder", nargs="?", metavar="DIR", help="a dataset's folder or table")
    where.add_argument("--data", metavar="DIR", help="the same, as `train` takes it")
    parser.add_argument(
        "--length", type=int, default=24, help="report captions of more words (default: 24)"
    )
    parser.add_argument(
        "--no-birds", action="store_true", help="do not look at what the photos show"
    )
    parser.add_argument("--all", action="store_true", help="name every file, not ten of a kind")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> int:
    from captionlab.data.check import check_dataset
    from captionlab.data.layouts import load_dataset
    from captionlab.subject import subject_of_dataset
    from captionlab.train.verdict import with_verdict_warning

    dataset = load_dataset(args.folder or args.data, hints_of(args))
    report = check_dataset(dataset, args.length)
    report = with_verdict_warning(report)
    if report.trainable and not args.no_birds:
        seen = f"The photos' subject is {subject_of_dataset(dataset).name}."
        report = replace(report, dataset=replace(dataset, notes=(*report.dataset.notes, seen)))
    if args.json:
        facts = {"root": str(dataset.root), "layout": dataset.layout, "cropped": dataset.cropped}
        problems = [problem._asdict() for problem in report.problems]
        found = {"splits": report.counts(), "notes": report.dataset.notes, "problems": problems}
        print(json.dumps(facts | found | {"warnings": report.warnings}))
    else:
        print(report.text(None if args.all else 10))
    report.require_trainable()
    return 0
