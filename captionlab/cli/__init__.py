"""The `captionlab` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import io
import sys
from collections.abc import Sequence
from importlib import import_module

from captionlab import __version__
from captionlab.errors import UserError

COMMANDS = {
    "app": "start the web app",
    "caption": "caption photos or folders of photos",
    "score": "score a file of captions against references",
    "evaluate": "caption a dataset split and score it beside the baselines",
    "sweep": "measure guidance mode × γ × mask rate × seed",
    "race": "measure quality against latency, for the Compare tab",
    "train": "train a model from a recipe",
    "check": "report on a dataset before training",
    "prepare": "download and lay out the CUB dataset",
    "bench": "measure speed and memory on this machine",
    "study": "measure the locator, the sliders and the explanations on a dataset",
    "doctor": "say what is installed and what each missing piece costs",
}


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # γ, or a file's name, may not fit its encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = list(sys.argv[1:] if argv is None else argv)
    parser = argparse.ArgumentParser(
        prog="captionlab",
        description="Watch, steer, measure and retrain non-autoregressive image captioners.",
    )
    parser.add_argument("--version", action="version", version=f"captionlab {__version__}")
    subparsers = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        subparser = subparsers.add_parser(name, help=summary, description=summary)
        if arguments[:1] == [name]:
            module = import_module(f"captionlab.cli.{name}")
            module.add_arguments(subparser)
    args = parser.parse_args(arguments)
    try:
        return int(module.run(args))
    except UserError as error:
        print(f"captionlab: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return 130
