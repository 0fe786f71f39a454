"""`captionlab study`."""

import argparse
import json
import sys
from dataclasses import replace
from pathlib import Path

from captionlab.cli.measuring import chosen_photos
from captionlab.cli.options import add_reading_arguments, add_sampling_arguments, sampling_changes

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
    parser.set_defaults(ignore_boxes=False)


def run(args: argparse.Namespace) -> int:
    changes = sampling_changes(args)

    from captionlab.evaluation.table import figure_list
    from captionlab.experiments import study as studies
    from captionlab.models.captioner import load_captioner

    testbed = chosen_photos(args)
    for note in testbed.notes:
        print(note, file=sys.stderr)
    model = load_captioner(args.model or MODEL)
    model = replace(model, defaults=model.defaults.replace(**changes))
    study = studies.Study(model, testbed, args.seed, args.judge)
    found = {"photos": len(testbed.samples), **getattr(studies, args.study)(study)}
    print(json.dumps(found) if args.json else figure_list(args.study, found))
    return 0
