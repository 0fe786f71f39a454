"""`captionlab evaluate`: caption a dataset's split, and score it beside the baselines."""

import argparse
import json
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any

from captionlab.cli.measuring import (
    add_metric_arguments,
    add_photo_arguments,
    add_prompt_argument,
    add_table_argument,
    chosen_photos,
    require_apart,
)
from captionlab.cli.options import add_sampling_arguments, sampling_changes
from captionlab.data.store import own_first

if TYPE_CHECKING:
    from captionlab.evaluation.report import Named
    from captionlab.evaluation.scorer import Scorer
    from captionlab.evaluation.testbed import Testbed


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_photo_arguments(parser)
    add = parser.add_argument
    add("--save", type=Path, metavar="FILE", help="write the captions as JSON lines")
    add_table_argument(parser)
    add(
        "--compare",
        type=own_first,
        metavar="FILE_OR_MODEL",
        help="a paired test against saved captions, or against a model at its own defaults",
    )
    add("--no-baselines", action="store_true", help="skip the baselines, while tuning")
    add("--time", action="store_true", help="also time one caption, from the photo to the text")
    add("--json", action="store_true", help="print one JSON object")
    add_sampling_arguments(parser)
    add_prompt_argument(parser)
    add_metric_arguments(parser)


def run(args: argparse.Namespace) -> int:
    changes = sampling_changes(args)
    require_apart(args, "save", "table", "compare")

    from captionlab.data.output import Output
    from captionlab.evaluation.baselines import baselines
    from captionlab.evaluation.frames import headline
    from captionlab.evaluation.models import as_model, encoder_of
    from captionlab.evaluation.outside import OutsideModel
    from captionlab.evaluation.report import ScoreReport
    from captionlab.evaluation.table import TableFile
    from captionlab.experiments.latency import captioning_ms

    saved = args.save and Output(args.save, "a file of captions")
    table = args.table and TableFile(args.table)
    testbed = chosen_photos(args)
    model = as_model(args.model or testbed.fitting_models[0], args.prompt)
    model.check(settings := model.defaults.replace(**changes))
    testbed = testbed.measuring(model)
    scorer = testbed.scorer(args.judge, not args.no_java)
    if args.judge == "auto" and scorer.no_clip and args.json:
        print(scorer.no_clip, file=sys.stderr)
    rival = _rival(args.compare, testbed, args.seed, scorer) if args.compare else None
    result = testbed.result(model, settings, args.seed, scorer)
    if saved:
        pairs = zip(result.photos, result.captions, strict=True)
        saved.write("".join(json.dumps({"image": i, "caption": text}) + "\n" for i, text in pairs))
    beside = [] if args.no_baselines else list(baselines(testbed, encoder_of(model)))
    report = ScoreReport((model.name, result), rival, beside, list(testbed.notes))
    about: dict[str, Any] = {"model": model.name, "parameters": model.parameter_count}
    about |= {"split": args.split, "seed": args.seed, "ignore_boxes": args.ignore_boxes}
    if isinstance(model, OutsideModel):
        about["prompt"] = model.prompt
    if args.time:
        about["ms"] = captioning_ms(model, testbed.samples, settings, args.seed)
    if args.json:
        print(json.dumps(about | {"settings": settings.model_dump(mode="json")} | report.to_json()))
    else:
        changed = "".join(f", {key} {value}" for key, value in changes.items())
        print(f"{model.name} on the {args.split} split, seed {args.seed}{changed}")
        timed = f", {about['ms']:,.0f} ms from a photo to its caption" if args.time else ""
        print(f"{model.parameter_count:,} parameters{timed}\n{report.text()}")
    if table:
        shown = None if table.format == "csv" else ["name", *headline(report.scores)]
        table.write(report.scores, shown)
    return 0


def _rival(name: str, testbed: "Testbed", seed: int, scorer: "Scorer") -> "Named":
    from captionlab.evaluation.caption_files.pairing import pair, references_of, same_photos
    from captionlab.evaluation.caption_files.reading import read_captions
    from captionlab.evaluation.frames import Scored
    from captionlab.evaluation.models import as_model

    if not (path := Path(name).expanduser()).is_file() or path.suffix.lower() == ".zip":
        model = as_model(name)
        return model.name, testbed.result(model, model.defaults, seed, scorer)
    theirs = pair(read_captions(path), references_of(testbed.dataset))
    captions = same_photos(dict.fromkeys(testbed.ids, ""), theirs, path)
    return path.name, Scored(testbed.ids, captions, scorer)
