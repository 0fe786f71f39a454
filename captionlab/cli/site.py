"""`captionlab site`: a page for a class that has nothing installed."""

import argparse
import sys
from pathlib import Path

from captionlab.cli.options import add_sampling_arguments, sampling_changes

GAMMAS, MASK_RATES = (0, 1, 2, 3, 5, 10), (0.1, 0.5, 0.8, 1)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="where index.html is written")
    for flag, values in {"--gammas": GAMMAS, "--mask-rates": MASK_RATES}.items():
        told = f"the slider's stops (default: {' '.join(map(str, values))})"
        add(flag, nargs="+", type=float, default=values, metavar="X", help=told)
    add_sampling_arguments(parser, model="")


def run(args: argparse.Namespace) -> int:
    changes, path = sampling_changes(args), args.folder / "index.html"

    from captionlab.data.output import Output
    from captionlab.models.captioner import load_captioner
    from captionlab.subject import subjects
    from captionlab.ui.site import site_page

    page = Output(path, "a static page")
    each_subjects = [one.models[0] for one in subjects() if one.gallery and one.models]
    captioners = map(load_captioner, [args.model] if args.model else each_subjects)
    models = [(captioner, captioner.defaults.replace(**changes)) for captioner in captioners]
    page.write(site_page(models, args.seed, args.gammas, args.mask_rates))
    print(f"Open {path} in a browser, or publish its folder.", file=sys.stderr)
    return 0
