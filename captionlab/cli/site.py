"""`captionlab site`: a page for a class that has nothing installed."""

import argparse
import os
import sys
from contextlib import suppress
from importlib.util import find_spec
from pathlib import Path

from captionlab.cli.options import add_sampling_arguments, sampling_changes
from captionlab.errors import UserError

GAMMAS, MASK_RATES = (1, 3, 10), (0.1, 0.5, 1)
PAGE, PART = "a static page", "a part of a static page"
INSTALL = 'For the live model, run pip install "captionlab[site]", and then captionlab site again.'
USE_THE_APP = "For the live model, which takes your own photos, run captionlab app."
SERVE = (
    "For the live model, which takes your own photos, publish this folder, or run "
    "python -m http.server in it and open http://localhost:8000."
)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("folder", type=Path, metavar="DIR", help="where the site is written")
    for flag, values in {"--gammas": GAMMAS, "--mask-rates": MASK_RATES}.items():
        told = f"the precomputed slider's stops (default: {' '.join(map(str, values))})"
        add(flag, nargs="+", type=float, default=values, metavar="X", help=told)
    add_sampling_arguments(parser)


def run(args: argparse.Namespace) -> int:
    changes, folder = sampling_changes(args), args.folder
    can_export = all(map(find_spec, ("onnx", "onnxscript")))
    if can_export:  # The exporter traces on the CPU.
        os.environ["CAPTIONLAB_DEVICE"] = "cpu"

    from captionlab.data.output import Output
    from captionlab.models.captioner import load_captioner
    from captionlab.subject import subjects
    from captionlab.ui.site.precomputed import precomputed_runs, site_page

    index = Output(folder / "index.html", PAGE)
    precomputed = Output(folder / "precomputed.html", PAGE)
    each_subjects = [one.models[0] for one in subjects() if one.gallery and one.models]
    captioners = map(load_captioner, [args.model] if args.model else each_subjects)
    models = [(captioner, captioner.defaults.replace(**changes)) for captioner in captioners]
    runs = precomputed_runs(models, args.seed, args.gammas, args.mask_rates)
    if not can_export:
        index.write(site_page(runs, INSTALL))
        print(f"{index.path} plays precomputed runs. {INSTALL}", file=sys.stderr)
        return 0

    from captionlab.ui.site.live import live_files

    try:
        page, parts, left_out = live_files(models, picks_by_photo=not args.model)
    except UserError as error:
        index.write(site_page(runs, USE_THE_APP))
        raise UserError(f"{error} {index.path} has only the precomputed runs.") from error
    precomputed.write(site_page(runs, SERVE))
    _replace_parts(folder / "live", parts)
    index.write(page)
    served = f"python -m http.server --bind 127.0.0.1 --directory {folder}"
    print(*left_out, f"Publish {folder}, or try it with: {served}", sep="\n", file=sys.stderr)
    return 0


def _replace_parts(folder: Path, parts: dict[str, bytes]) -> None:
    """The parts of an earlier site go, or its models would be published with this one."""
    from captionlab.data.output import Occupied, Output

    outputs = {name: Output(folder / name, PART) for name in parts}
    for name, output in outputs.items():
        output.write(parts[name])
    for path in folder.iterdir():
        with suppress(Occupied):
            if path.is_file() and path.name not in parts and Output(path, PART).has_content():
                path.unlink()
