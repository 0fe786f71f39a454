"""`captionlab study`."""

import argparse
import json
from dataclasses import replace
from pathlib import Path

from captionlab.cli.measuring import read_dataset, require_judge
from captionlab.cli.options import add_reading_arguments, add_sampling_arguments, sampling_changes
from captionlab.errors import UserError

STUDIES = ("locator", "sliders", "masks", "paint", "regions", "pointing")
MODEL = "mc-diffusion"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("study", choices=STUDIES)
    parser.add_argument("--data", required=True, type=Path, metavar="DIR", help="the dataset")
    parser.add_argument("--split", choices=("val", "test"), default="val")
    parser.add_argument("--limit", type=int, metavar="N", help="photos, spread over all species")
    parser.add_argument("--judge", default="auto", metavar="NAME", help="for sliders")
    parser.add_argument("--json", action="store_true", help="print one JSON object")
    add_sampling_arguments(parser, MODEL)
    add_reading_arguments(parser)


def run(args: argparse.Namespace) -> int:
    changes = sampling_changes(args)
    if args.limit is not None and args.limit < 1:
        raise UserError(f"--limit should be at least 1, not {args.limit}.")
    require_judge(args.judge)

    from captionlab.data.dataset import spread
    from captionlab.evaluation.table import figure_list
    from captionlab.evaluation.testbed import Testbed
    from captionlab.experiments import study as studies
    from captionlab.models.captioner import load_captioner
    from captionlab.progress import Progress

    dataset = read_dataset(args)
    samples = spread(getattr(dataset, args.split), args.limit)
    if not samples:
        raise UserError(f"{args.data} has no {args.split} photos. Choose another --split.")
    model = load_captioner(args.model or MODEL)
    model = replace(model, defaults=model.defaults.replace(**changes))
    testbed = Testbed(dataset, args.split, samples, Progress())
    study = studies.Study(model, testbed, args.seed, args.judge)
    found = {"photos": len(samples), **getattr(studies, args.study)(study)}
    print(json.dumps(found) if args.json else figure_list(args.study, found))
    return 0
