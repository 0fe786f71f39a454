"""`captionlab evaluate`: caption a dataset's split, and score it beside the baselines."""

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from captionlab.cli.measuring import (
    add_metric_arguments,
    add_photo_arguments,
    chosen_photos,
    require_writable,
)
from captionlab.cli.options import add_sampling_arguments, sampling_changes

if TYPE_CHECKING:
    from captionlab.evaluation.testbed import Testbed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_photo_arguments(parser)
    add = parser.add_argument
    add("--save", type=Path, metavar="FILE", help="write the captions as JSON lines")
    add(
        "--compare",
        metavar="FILE_OR_MODEL",
        help="a paired test against saved captions, or against a model at its own defaults",
    )
    add("--no-baselines", action="store_true", help="skip the baselines, while tuning")
    add("--json", action="store_true", help="print one JSON object")
    add_sampling_arguments(parser)
    add_metric_arguments(parser)


def run(args: argparse.Namespace) -> int:
    changes = sampling_changes(args)
    if args.save:
        require_writable(args.save)
    testbed = chosen_photos(args)

    from captionlab.api import load
    from captionlab.data.store import write_text
    from captionlab.evaluation.baselines import baselines
    from captionlab.evaluation.report import Report

    captioner = load(args.model)
    settings = captioner.defaults.replace(**changes)
    scorer = testbed.scorer(args.judge, not args.no_java)
    if args.judge == "auto" and scorer.no_clip and args.json:
        print(f"The matcher is the judge. {scorer.no_clip}", file=sys.stderr)
    rival = _rival(args.compare, testbed, args.seed) if args.compare else None
    captions = testbed.caption(captioner, testbed.encode(captioner.encoder), settings, args.seed)
    if args.save:
        pairs = zip(testbed.samples, captions, strict=True)
        lines = (json.dumps({"image": sample.id, "caption": text}) for sample, text in pairs)
        write_text(args.save, "\n".join(lines) + "\n")
    beside = [] if args.no_baselines else baselines(testbed, captioner.encoder)
    report = Report.measure(scorer, (captioner.name, captions), rival, beside)
    report.notes.extend([*testbed.notes, *testbed.caveats(scorer)])
    about: dict[str, Any] = {"model": captioner.name, "split": args.split, "seed": args.seed}
    about |= {"ignore_boxes": args.ignore_boxes, "settings": settings.model_dump(mode="json")}
    if args.json:
        print(json.dumps(about | report.to_json()))
    else:
        changed = "".join(f", {key} {value}" for key, value in changes.items())
        print(f"{captioner.name} on the {args.split} split, seed {args.seed}{changed}")
        print(report.text())
    return 0


def _rival(name: str, testbed: "Testbed", seed: int) -> tuple[str, list[str]]:
    from captionlab.api import load
    from captionlab.evaluation.caption_files.pairing import pair, references_of, same_photos
    from captionlab.evaluation.caption_files.reading import read_captions

    if not (path := Path(name)).is_file() or path.suffix.lower() == ".zip":
        model = load(name)
        photos = testbed.encode(model.encoder)
        return model.name, testbed.caption(model, photos, model.defaults, seed)
    everything = references_of(testbed.dataset)
    ours = dict.fromkeys((sample.id for sample in testbed.samples), "")
    return path.name, same_photos(ours, pair(read_captions(path), everything), path)
