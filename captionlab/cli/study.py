"""`captionlab study`."""

import argparse
import json
from pathlib import Path

from captionlab.cli.bench import table
from captionlab.errors import UserError

STUDIES = ("locator", "sliders", "masks", "regions")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--data", required=True, type=Path, metavar="DIR", help="the dataset")
    parser.add_argument("--split", choices=("val", "test"), default="val")
    parser.add_argument("--limit", type=int, metavar="N", help="photos, spread over all species")
    parser.add_argument("--model", default="mc-diffusion", metavar="NAME_OR_FOLDER")
    parser.add_argument("--json", action="store_true", help="print one JSON object")


def run(args: argparse.Namespace) -> int:
    import captionlab
    from captionlab.data.dataset import spread
    from captionlab.data.layouts import load_dataset
    from captionlab.evaluation import studies

    if args.limit is not None and args.limit < 1:
        raise UserError(f"--limit should be at least 1, not {args.limit}.")
    dataset = load_dataset(args.data)
    samples = spread(getattr(dataset, args.split), args.limit)
    if not samples:
        raise UserError(f"{args.data} has no {args.split} photos.")
    study = getattr(studies, args.study)
    found = {"photos": len(samples), **study(captionlab.load(args.model), samples, dataset.cropped)}
    print(json.dumps(found) if args.json else table(args.study, found))
    return 0
