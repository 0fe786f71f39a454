"""The options that say how to read a person's files."""

import argparse
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from captionlab.data.columns import Hints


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
