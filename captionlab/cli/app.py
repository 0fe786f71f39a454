"""`captionlab app`: start the web app."""

import argparse
import os
import sys
from pathlib import Path

from captionlab.errors import UserError


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, help="default: the first free one from 7860")
    parser.add_argument("--host", help="default: 127.0.0.1; 0.0.0.0 lets other machines in")
    parser.add_argument(
        "--root-path", metavar="PATH", help="the sub-path that a proxy serves it at"
    )
    parser.add_argument("--model", metavar="NAME_OR_FOLDER", help="the model that Explore opens on")
    parser.add_argument(
        "--data",
        type=Path,
        metavar="DIR",
        default=os.environ.get("CAPTIONLAB_DATA") or None,
        help="a dataset for the gallery, the codebook and sweeps (default: $CAPTIONLAB_DATA)",
    )
    parser.add_argument(
        "--allow",
        type=Path,
        metavar="DIR",
        action="append",
        default=[],
        help="a folder in which Admin may read datasets, besides --data; may be repeated",
    )
    parser.add_argument(
        "--runs", type=Path, metavar="DIR", default=Path("runs"), help="where Admin trains"
    )


def run(args: argparse.Namespace) -> int:
    from captionlab.data.layouts import load_dataset

    if args.port is not None and not 0 < args.port < 2**16:
        raise UserError(f"The port should be from 1 to 65535, not {args.port}.")
    dataset = load_dataset(args.data) if args.data else None
    print("Loading the models. The first start also downloads the image models.", file=sys.stderr)

    from captionlab.ui.shared import Shared
    from captionlab.ui.shell import serve

    roots = [*([args.data] if args.data else []), *args.allow]
    shared = Shared(
        dataset,
        tuple(root.expanduser().resolve() for root in roots),
        args.runs.expanduser().resolve(),
    )
    if args.model:
        known = args.model in shared.model_names()
        shared.default_model = args.model if known else shared.add_model(Path(args.model))
    serve(shared, args.host, args.port, args.root_path)
    return 0
