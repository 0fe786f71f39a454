"""`captionlab reproduce`: the thesis's tables and figure, as one report."""

import argparse
import sys
from functools import partial
from pathlib import Path

from captionlab.cli.measuring import add_metric_arguments, add_photo_arguments, chosen_photos
from captionlab.data.store import own_first
from captionlab.errors import UserError
from captionlab.evaluation.sweeps import published


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_photo_arguments(parser)
    add = parser.add_argument
    add("--out", required=True, type=Path, metavar="DIR", help="give it again to resume")
    add("--steps", type=int, metavar="N", help="in place of the thesis's 100, to be quicker")
    add(
        "--departures",
        action="store_true",
        help="only the table from the thesis as printed (--model) to our default (--others)",
    )
    add = partial(parser.add_argument, nargs="+", action="extend")
    add("--gammas", type=float, metavar="G", help="default: 1 1.5 2 3 4")
    add("--twin-gammas", type=float, metavar="G", help="default: those of --gammas")
    add("--mask-rates", type=float, metavar="R", help="default: 0.1 0.5 0.9")
    add = partial(add, type=own_first, metavar="NAME")
    add("--model", help="masked-condition, one a seed; default: thesis-small")
    add("--twin", help="classifier-free, one a seed; default: thesis-small-cfg")
    add("--others", nargs="*", help="for Table 5.1; default: the subject's models")
    add_metric_arguments(parser)


def run(args: argparse.Namespace) -> int:
    (_departures if args.departures else _tables_of_thesis)(args)
    return 0


def _departures(args: argparse.Namespace) -> None:
    from captionlab.data.output import Output
    from captionlab.evaluation.models import load_named
    from captionlab.evaluation.sweeps.file import sweep_output
    from captionlab.experiments.reproduce.departures import departures, measure_departures

    if any((args.twin, args.gammas, args.twin_gammas, args.mask_rates)):
        raise UserError(
            "--departures reads its settings from the models. "
            "Leave out --twin, --gammas, --twin-gammas and --mask-rates."
        )
    if len(args.model or ()) > 1 or len(args.others or ()) > 1:
        raise UserError("With --departures, give --model at most one model, and --others too.")
    sweep = sweep_output(args.out / "departures.jsonl")
    table = Output(args.out / "departures.md", "a table")
    faithful = load_named(args.model[0] if args.model else "thesis-small")
    ours = load_named((args.others or faithful.subject.models)[0])
    rows = [
        row._replace(settings=row.settings.replace(steps=args.steps))
        for row in departures(faithful, ours)
    ]
    testbed = chosen_photos(args, sweep.path)
    for note in testbed.notes:
        print(note, file=sys.stderr)
    scorer = testbed.scorer(args.judge, not args.no_java)
    table.write(markdown := measure_departures(rows, sweep.path, testbed, scorer))
    print(markdown, end="")


def _tables_of_thesis(args: argparse.Namespace) -> None:
    from captionlab.evaluation.models import load_named
    from captionlab.evaluation.report import missing_metrics
    from captionlab.evaluation.sweeps.file import sweep_output
    from captionlab.experiments.reproduce.experiment import Reproduction
    from captionlab.experiments.reproduce.report import ThesisReport

    sweep, report = sweep_output(args.out / "sweep.jsonl"), ThesisReport(args.out)
    masked = [load_named(name) for name in args.model or ["thesis-small"]]
    free = [load_named(name) for name in args.twin or ["thesis-small-cfg"]]
    twins = {model.name for model in (*masked, *free)}
    others = [name for name in masked[0].subject.models if name not in twins]
    experiment = Reproduction(
        masked,
        free,
        others=[load_named(name) for name in (others if args.others is None else args.others)],
        gammas=args.gammas or published.GAMMAS,
        free_gammas=args.twin_gammas or (),
        mask_rates=args.mask_rates or (published.MASK_RATE, 0.5, 0.9),
        changes={} if args.steps is None else {"steps": args.steps},
    )
    testbed = chosen_photos(args, sweep.path)
    scorer = testbed.scorer(args.judge, not args.no_java)
    print(*testbed.notes, *missing_metrics(scorer.unavailable), sep="\n", file=sys.stderr)
    print(report.write(experiment.measure(sweep.path, testbed, scorer), testbed.samples))
    print(f"The report is {report.page.path}.")
