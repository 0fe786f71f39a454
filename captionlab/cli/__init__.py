"""The `captionlab` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from importlib import import_module

from captionlab import __version__
from captionlab.errors import UserError, reason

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
        status = int(module.run(args))
        sys.stdout.flush()
        return status
    except KeyboardInterrupt:
        return 130
    except BrokenPipeError:  # as under `| head`. Python flushes once more on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except UserError as error:
        fault = str(error)
    except OSError as error:
        fault = f"{error.filename or 'The system refused'}: {reason(error)}."
    print(f"captionlab: {fault}", file=sys.stderr)
    return 1
