"""`captionlab score`: score a file of captions against references."""

import argparse
import json
import sys
from pathlib import Path

from captionlab.cli.measuring import add_metric_arguments, require_judge
from captionlab.cli.options import add_reading_arguments, hints_of


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("captions", type=Path, metavar="CAPTIONS", help="JSON, JSON lines, COCO results or CSV")
    add(
        "--references",
        type=Path,
        required=True,
        metavar="REFS",
        help="a file in the same shapes, COCO annotations, or a dataset's folder",
    )
    add("--images", type=Path, metavar="DIR", help="the photos, for CLIPScore and retrieval")
    add("--compare", type=Path, metavar="CAPTIONS", help="a second system, for a paired test")
    add("--baselines", action="store_true", help="also score those that the references allow")
    add("--json", action="store_true", help="print one JSON object")
    add_metric_arguments(parser)
    add = add_reading_arguments(parser).add_argument
    add("--reference-column", default="", metavar="NAME", help="REFS's column of captions")
    add("--reference-photo-column", default="", metavar="NAME", help="REFS's column of photos")


def run(args: argparse.Namespace) -> int:
    from captionlab.data.columns import Hints
    from captionlab.evaluation.caption_files.score import report_on

    require_judge(args.judge)
    report = report_on(
        args.captions,
        args.references,
        hints_of(args),
        Hints(args.encoding, args.reference_photo_column, args.reference_column),
        args.images,
        args.judge,
        args.baselines,
        java=not args.no_java,
        rival=args.compare,
    )
    scorer = report.system[1].scorer
    if scorer.judge and args.judge == "auto" and scorer.no_clip and args.json:
        print(scorer.no_clip, file=sys.stderr)
    print(json.dumps(report.to_json()) if args.json else report.text())
    return 0
