"""The options that several commands share: a model, its sampling, and how to read a file."""

import argparse
from typing import TYPE_CHECKING, Any

from captionlab.data.store import own_first
from captionlab.errors import UserError
from captionlab.models.diffusion.orders import ORDERS
from captionlab.models.diffusion.samplers import SAMPLERS, declared_options
from captionlab.models.diffusion.schedules import SCHEDULES
from captionlab.models.guidance import RULES
from captionlab.models.masks import MASKS
from captionlab.models.settings import (
    DEFAULT_SEED,
    THESIS,
    Settings,
    checked_seed,
)

if TYPE_CHECKING:
    from captionlab.data.columns import Hints

OPTION = "sampler_option_"  # keeps samplers' options apart from a command's own arguments


def add_sampling_arguments(
    parser: argparse.ArgumentParser, usual: str = "the one that fits the photos"
) -> None:
    """A setting that is left out keeps the model's own default. `usual` is the default model."""
    parser.add_argument(
        "--model",
        type=own_first,  # argparse would apply it to a default too, so there is none.
        metavar="NAME_OR_FOLDER",
        help=f"a shipped model (default: {usual}), a folder, a zip or a Hub id",
    )
    add = parser.add_argument_group("sampling (the defaults are the model's own)").add_argument
    add("--guidance", metavar="RULE", help=", ".join(RULES))
    add("--gamma", type=float, metavar="G", help="the guidance scale γ, 0 to 10")
    add("--mask-rate", type=float, metavar="R", help="the share of codes that guidance masks")
    add("--mask", metavar="NAME", help=f"which codes it masks: {', '.join(MASKS)}")
    add("--schedule", metavar="NAME", help=f"the noise schedule: {', '.join(SCHEDULES)}")
    add("--sampler", metavar="NAME", help=", ".join(SAMPLERS))
    add("--steps", type=int, metavar="N", help="diffusion steps, 1 to 1000")
    add("--seed", type=int, default=DEFAULT_SEED, metavar="S")
    add("--top-p", type=float, metavar="P", help="draw among the words that hold this mass")
    add("--temperature", type=float, metavar="T", help="0 takes the likeliest word")
    add(
        "--hold-repeats",
        metavar="HOW",
        help="on makes a repeated word less likely, or off",
    )
    add("--grounding", type=float, metavar="W", help="holds back words that the photo lacks")
    add("--order", metavar="NAME", help=f"the thesis sampler's order: {', '.join(ORDERS)}")
    add("--style", help="which of the model's kinds of caption to write, such as human")
    add("--samples", type=int, metavar="N", help="draw several, and keep the best")
    add("--template", metavar="TEXT", help="words to keep; each ___ is one word to fill in")
    add("--thesis", action="store_true", help="start from the thesis's plain Algorithm 2")
    add("--fast", action="store_true", help="start from the model's settings for few passes")
    add("--search", choices=("greedy", "nucleus", "beam"), help="for autoregressive")
    add("--beams", type=int, metavar="N", help="for autoregressive")
    add("--truncation", type=float, metavar="T", help="for captionant")
    for option, sampler in declared_options().items():
        default = SAMPLERS[sampler].options.model_fields[option].default
        flag, about = "--" + option.replace("_", "-"), f"for {sampler} (default: {default})"
        if option not in Settings.model_fields:  # `Settings` refuses such a sampler, and says why.
            add(flag, dest=OPTION + option, metavar="X", help=about.replace("%", "%%"))


def sampling_changes(args: argparse.Namespace) -> dict[str, Any]:
    """What to lay over a model's default settings. A value out of range is refused here."""
    if args.thesis and args.fast:
        raise UserError("Choose --thesis or --fast, not both.")
    given = {
        key.removeprefix(OPTION): value
        for key, value in vars(args).items()
        if value is not None and (key in Settings.model_fields or key.startswith(OPTION))
    }
    changes = (THESIS if args.thesis else {}) | given
    checked_seed(args.seed)
    checked = Settings.parse(changes).model_dump(include=set(changes))
    return {"fast": True, **checked} if args.fast else checked


def add_reading_arguments(parser: argparse.ArgumentParser) -> "argparse._ArgumentGroup":
    group = parser.add_argument_group("reading files (only needed where a message asks for them)")
    add = group.add_argument
    add("--encoding", default="", metavar="NAME", help="such as cp1250, in place of a guess")
    add("--photo-column", default="", metavar="NAME", help="the column that names the photo")
    add("--caption-column", default="", metavar="NAME", help="the column of the captions")
    add(
        "--caption-per",
        default="",
        choices=("line", "file"),
        help="whether a photo's text file holds a caption a line, or one caption",
    )
    return group


def hints_of(args: argparse.Namespace) -> "Hints":
    from captionlab.data.columns import Hints

    return Hints(args.encoding, args.photo_column, args.caption_column, args.caption_per)
