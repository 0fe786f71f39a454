"""`captionlab sweep`: measure guidance mode × γ × mask rate × seed."""

import argparse
import sys
from collections.abc import Collection
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from captionlab.cli.measuring import (
    add_metric_arguments,
    add_photo_arguments,
    add_prompt_argument,
    add_table_argument,
    chosen_photos,
    read_dataset,
    require_apart,
    require_judge,
)
from captionlab.cli.options import add_sampling_arguments, sampling_changes
from captionlab.data.store import own_first
from captionlab.errors import UserError
from captionlab.evaluation.sweeps import published
from captionlab.models.settings import GUIDANCE_MODES

if TYPE_CHECKING:
    from captionlab.evaluation.sweeps.file import Sweep

WITHOUT_FILE = "shipped"


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_photo_arguments(parser, required=False)
    add = parser.add_argument
    add("--out", type=Path, metavar="FILE", help="JSON lines; run again to resume or extend it")
    add("--csv", type=Path, metavar="FILE", help="also write the scores as CSV")
    add_table_argument(parser)
    add("--plot", type=Path, metavar="FILE", help="also draw the curves: .html, .svg, .pdf or .png")
    add(
        "--axes",
        nargs=2,
        default=("", ""),
        metavar=("X", "Y"),
        help="metrics, passes or swept settings",
    )
    add("--no-baselines", action="store_true", help="skip the baselines; a later run adds them")
    grid = parser.add_argument_group("the grid (an option that is repeated adds its values)")
    add = partial(grid.add_argument, nargs="+", action="extend")
    add("--modes", metavar="RULE", help=f"default: {' '.join(GUIDANCE_MODES)}")
    add("--gammas", type=float, metavar="G", help="default: 1 1.5 2 3 4")
    add("--mask-rates", type=float, metavar="R", help="default: 0.1 and the model's")
    add("--seeds", type=int, metavar="S", help="default: --seed")
    add(
        "--vary",
        action="append",
        default=[],
        metavar=("SETTING", "VALUE"),
        help="another setting, or model, and its values: --vary top_p 0.5 1",
    )
    finished = parser.add_argument_group("a finished sweep (the shipped one, without FILE)")
    add = finished.add_mutually_exclusive_group().add_argument
    either: dict[str, Any] = {"nargs": "?", "const": WITHOUT_FILE, "metavar": "FILE"}
    add("--show", **either, help="print it as Markdown, beside the thesis's tables")
    add("--rescore", **either, help="score its captions again into --out, without sampling")
    add_sampling_arguments(parser)
    add_prompt_argument(parser)
    add_metric_arguments(parser)


def run(args: argparse.Namespace) -> int:
    if args.show and args.out:
        raise UserError("--show makes no sweep for --out. Write its scores with --table FILE.")
    if not args.show and not (args.data and args.out):
        raise UserError("A sweep needs --data DIR and --out FILE.")
    require_apart(args, "out", "csv", "table", "plot")

    from captionlab.data.output import Output
    from captionlab.evaluation.sweeps.file import sweep_output
    from captionlab.evaluation.sweeps.table import csv_frame, summary, to_markdown
    from captionlab.evaluation.table import TableFile

    if args.out:
        sweep_output(args.out)
    tables = [TableFile(path, kind) for path, kind in ((args.csv, "csv"), (args.table, "")) if path]
    if plot := args.plot and Output(args.plot, "a plot"):
        from captionlab.evaluation.sweeps import figure

        figure.check_figure_path(args.plot)
    if args.show:
        sweep = _read(args.show)
        _check_axes(args, sweep.metrics, _varied(sweep))
    else:
        sweep = _rescore(_read(args.rescore), args) if args.rescore else _sample(args)
    print(to_markdown(sweep))
    for table in tables:
        table.write(csv_frame(sweep) if table.format == "csv" else summary(sweep))
    if plot:
        plot.write(figure.figure_bytes(figure.sweep_figure(sweep, *args.axes), args.plot))
    return 0


def _read(name: str) -> "Sweep":
    from captionlab.evaluation.sweeps import file

    return file.Sweep.read(file.DEFAULT_SWEEP if name == WITHOUT_FILE else Path(name))


def _sample(args: argparse.Namespace) -> "Sweep":
    changes = sampling_changes(args)
    vary: dict[str, list[str]] = {}
    for setting, *values in args.vary:
        if not values:
            raise UserError("--vary takes a setting and its values, as in --vary top_p 0.5 1.")
        vary.setdefault(setting.replace("-", "_"), []).extend(values)
    testbed = chosen_photos(args, args.out)
    models = [*map(own_first, vary.pop("model", []))] or [args.model or testbed.fitting_models[0]]

    from captionlab.evaluation.models import as_models
    from captionlab.evaluation.report import missing_metrics
    from captionlab.evaluation.sweeps.grid import Grid
    from captionlab.evaluation.sweeps.run import named_models, run_sweep

    named = named_models(as_models(dict.fromkeys(models), args.prompt), changes)
    model, settings = named[""]
    testbed = testbed.measuring(model)

    def axis(many: list[Any] | None, one: Any, default: Any) -> Any:
        return [*(many or ()), *(() if one is None else [one])] or default

    points = Grid(
        axis(args.modes, args.guidance, (*GUIDANCE_MODES, settings.guidance)),
        axis(args.gammas, args.gamma, published.GAMMAS),
        axis(args.mask_rates, args.mask_rate, (published.MASK_RATE, settings.mask_rate)),
        args.seeds or [args.seed],
        vary,
        list(named),
    ).points()
    scorer = testbed.scorer(args.judge, not args.no_java)
    _check_axes(args, {*scorer.metrics, "passes"}, vary)
    plan = f"{len(points)} points on {len(testbed.samples):,} photos."
    print(plan, *testbed.notes, *missing_metrics(scorer.unavailable), sep="\n", file=sys.stderr)
    baselines = not args.no_baselines
    return run_sweep(args.out, named, points, testbed, scorer, baselines)


def _rescore(sweep: "Sweep", args: argparse.Namespace) -> "Sweep":
    from captionlab.evaluation.report import missing_metrics
    from captionlab.evaluation.sweeps.file import Sweep, sweep_output
    from captionlab.evaluation.sweeps.rescore import require_replaceable, rescore, testbed_of
    from captionlab.progress import Progress

    require_judge(args.judge)
    with sweep_output(args.out).locked() as output:
        require_replaceable(output, sweep)
    testbed = testbed_of(sweep, read_dataset(args), Progress())
    scorer = testbed.scorer(args.judge, not args.no_java)
    _check_axes(args, {*scorer.metrics, *sweep.metrics}, _varied(sweep))
    print(*missing_metrics(scorer.unavailable), sep="\n", file=sys.stderr)
    rescore(sweep, args.out, testbed, scorer, baselines=not args.no_baselines)
    return Sweep.read(args.out)


def _varied(sweep: "Sweep") -> set[str]:
    return {key for point in sweep.points for key in point.get("changes", {})}


def _check_axes(
    args: argparse.Namespace, metrics: Collection[str], varied: Collection[str]
) -> None:
    if any(args.axes) and not args.plot:
        raise UserError("--axes are those of a plot: add --plot FILE.")
    if args.plot:
        from captionlab.evaluation.sweeps.figure import check_axes

        x, y = args.axes
        check_axes(x, y, metrics, {*varied, "gamma", "mask_rate"})
