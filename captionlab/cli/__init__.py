"""The `captionlab` command. Each subcommand is a module with `add_arguments` and `run`."""

import argparse
import io
import os
import sys
from collections.abc import Sequence
from pathlib import Path
from types import ModuleType

from captionlab.data.output import overwriting
from captionlab.data.proxy import respell_proxies
from captionlab.errors import UserError, reason
from captionlab.faults import fault_line, place_in
from captionlab.outcome import STOPPED, report, watch_for_stop
from captionlab.tables import PLUGIN_MODULE, load_plugin
from captionlab.version import __version__

GROUPS = {  # as in the manual
    "Caption and explore": {
        "app": "start the web app",
        "caption": "caption photos or folders of photos",
        "site": "export a static page that runs the model in a browser",
        "doctor": "say what is installed and what each missing piece costs",
    },
    "Train on your own photos": {
        "check": "report on a dataset before training",
        "train": "train a model from a recipe",
        "prepare": "download and lay out CUB's birds, or COCO",
    },
    "Measure": {
        "evaluate": "caption a dataset split and score it beside the baselines",
        "score": "score a file of captions against references",
        "sweep": "measure a grid of settings, such as guidance × γ × mask rate",
        "race": "measure quality against latency, for the Compare tab",
        "bench": "measure speed and memory on this machine",
        "study": "measure the locator, the sliders and the explanations on a dataset",
    },
    "Test the papers": {
        "reproduce": "measure the thesis's tables again, and test its main claim",
        "ablate": "train CaptionANT's ablations, and test the slides' findings",
    },
}
COMMANDS = {name: summary for group in GROUPS.values() for name, summary in group.items()}
WRITING = ("site", "evaluate", "sweep", "reproduce", "ablate", "race", "train")
PLUGGABLE = (*WRITING, "app", "caption", "score", "study")


def main(argv: Sequence[str] | None = None) -> int:
    """Run one subcommand and return its exit status."""
    if isinstance(sys.stdout, io.TextIOWrapper):  # γ, or a file's name, may not fit its encoding.
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = list(sys.argv[1:] if argv is None else argv)
    watch_for_stop()
    respell_proxies()
    try:
        args = _parse(arguments)
        with overwriting(getattr(args, "force", False)):
            status = int(_module_of(args.command).run(args))
        sys.stdout.flush()
        report(status)
        return status
    except KeyboardInterrupt:
        report(STOPPED)
        return STOPPED
    except BrokenPipeError:  # as under `| head`. Python flushes once more on its way out.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 141
    except UserError as error:
        fault, advice = str(error), getattr(error, "__notes__", [])
    except OSError as error:
        fault, advice = f"{error.filename or 'The system refused'}: {reason(error)}.", []
    except Exception as error:
        if not place_in(PLUGIN_MODULE, error):
            report(1, f"{type(error).__name__}: {error}")
            raise
        fault, advice = fault_line("plugin", PLUGIN_MODULE, error), []
    report(1, fault)
    print(f"captionlab: {fault}", *advice, sep="\n", file=sys.stderr)
    return 1


def _parse(arguments: list[str]) -> argparse.Namespace:
    """Plugins are loaded first, since a sampler's options become flags."""
    plugins = argparse.ArgumentParser(prog="captionlab", add_help=False)
    plugins.add_argument(
        "--plugin",
        action="append",
        default=[],
        type=Path,
        metavar="FILE",
        help="a Python file that calls captionlab.register; may be repeated",
    )
    parser = argparse.ArgumentParser(
        prog="captionlab",
        description="Watch, steer, measure and retrain non-autoregressive image captioners.",
        epilog=_grouped_commands(),
        formatter_class=argparse.RawDescriptionHelpFormatter,
    )
    parser.add_argument("--version", action="version", version=f"captionlab {__version__}")
    subparsers = parser.add_subparsers(
        dest="command",
        required=True,
        metavar="COMMAND",
        help="one of those below; each has a --help",
    )
    for name, summary in COMMANDS.items():
        parents = [plugins] if name in PLUGGABLE else []
        subparser = subparsers.add_parser(name, description=summary, parents=parents)
        if arguments[:1] != [name]:
            continue
        if name in WRITING:
            about = "replace an output that would be refused; one that can be resumed still is"
            subparser.add_argument("--force", action="store_true", help=about)
        for plugin in plugins.parse_known_args(arguments)[0].plugin if parents else ():
            load_plugin(plugin)
        try:
            _module_of(name).add_arguments(subparser)
        except argparse.ArgumentError as clash:
            raise UserError(
                f"A sampler has an option {clash.argument_name}, and so has {name}. Rename it."
            ) from None
    return parser.parse_args(arguments, argparse.Namespace(typed=arguments))


def _module_of(command: str) -> ModuleType:
    """The commands are imported only once one is named, which keeps `captionlab --help` quick."""
    from captionlab.cli import (  # noqa: F401
        ablate,
        app,
        bench,
        caption,
        check,
        doctor,
        evaluate,
        prepare,
        race,
        reproduce,
        score,
        site,
        study,
        sweep,
        train,
    )

    return sys.modules[f"{__name__}.{command}"]


def _grouped_commands() -> str:
    """argparse can only list subcommands under one heading."""
    return "\n\n".join(
        "\n".join([f"{title}:", *(f"  {name:11}{summary}" for name, summary in group.items())])
        for title, group in GROUPS.items()
    )
