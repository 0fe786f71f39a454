"""`captionlab app`: start the web app."""

import argparse
import os
import signal
import sys
import tempfile
from pathlib import Path
from typing import TYPE_CHECKING

from captionlab.data.proxy import reach_directly, require_usable_proxies
from captionlab.data.store import own_first
from captionlab.errors import UserError

if TYPE_CHECKING:
    from captionlab.data.dataset import Dataset


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--port", type=int, help="default: the first free one from 7860")
    parser.add_argument("--host", help="default: 127.0.0.1; 0.0.0.0 lets other machines in")
    parser.add_argument(
        "--root-path", metavar="PATH", help="the sub-path that a proxy serves it at"
    )
    parser.add_argument(
        "--share", action="store_true", help="also make a public link, through Gradio's servers"
    )
    parser.add_argument(
        "--model",
        type=own_first,
        metavar="NAME_OR_FOLDER",
        help="Explore's model for every photo (default: the one that fits each)",
    )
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
    require_usable_proxies()
    # Gradio calls its own address as it starts.
    reach_directly("localhost", "127.0.0.1", args.host or os.environ.get("GRADIO_SERVER_NAME", ""))
    dataset = load_dataset(args.data) if args.data else None
    print("Loading the models. The first start also downloads the image models.", file=sys.stderr)
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # so that no upload is left behind
    # Gradio's own folder is one for the whole machine, and only its first user can write there.
    with tempfile.TemporaryDirectory(prefix="captionlab-uploads-") as uploads:
        os.environ["GRADIO_TEMP_DIR"] = uploads  # It is read as Gradio is imported.
        _serve(args, dataset, Path(uploads))
    return 0


def _serve(args: argparse.Namespace, dataset: "Dataset | None", uploads: Path) -> None:
    from captionlab.ui.shared import Shared
    from captionlab.ui.shell import serve

    roots = [*([args.data] if args.data and args.data.exists() else []), *args.allow]
    shared = Shared(
        dataset,
        tuple(root.expanduser().resolve() for root in roots),
        args.runs.expanduser().resolve(),
    )
    if args.model:
        known = args.model in shared.model_names()
        shared.default_model = args.model if known else shared.add_model(Path(args.model))
        shared.picks_by_photo = False
    serve(shared, args.host, args.port, args.root_path, uploads, args.share)
