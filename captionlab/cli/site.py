"""`captionlab site`: a page for a class that has nothing installed."""

import argparse
import sys
from pathlib import Path

from captionlab.cli.measuring import require_writable
from captionlab.cli.options import add_sampling_arguments, sampling_changes

GAMMAS, MASK_RATES = (0, 1, 2, 3, 5, 10), (0.1, 0.5, 0.8, 1)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="where index.html is written")
    for flag, values in {"--gammas": GAMMAS, "--mask-rates": MASK_RATES}.items():
        told = f"the slider's stops (default: {' '.join(map(str, values))})"
        add(flag, nargs="+", type=float, default=values, metavar="X", help=told)
    add_sampling_arguments(parser)


def run(args: argparse.Namespace) -> int:
    changes, path = sampling_changes(args), args.folder / "index.html"
    require_writable(path)

    from captionlab.data.store import write_text
    from captionlab.errors import UserError
    from captionlab.models.captioner import load_captioner
    from captionlab.ui.site import site_page

    if path.exists() and b"<title>captionlab: precomputed" not in path.read_bytes():
        raise UserError(f"{path} is another page. Name a folder that has no index.html.")
    captioner = load_captioner(args.model)
    settings = captioner.defaults.replace(**changes)
    write_text(path, site_page(captioner, settings, args.seed, args.gammas, args.mask_rates))
    print(f"Open {path} in a browser, or publish its folder.", file=sys.stderr)
    return 0
