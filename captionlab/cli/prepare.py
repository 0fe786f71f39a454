"""`captionlab prepare`: CUB-200-2011 with its captions, from the official archives."""

import argparse
import os
from dataclasses import replace
from pathlib import Path


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        default=Path("data/birds"),
        metavar="DIR",
        help="where the dataset goes (default: data/birds); archives already in it are used",
    )
    for kind, name in (("photos", "CUB_200_2011.tgz"), ("captions", "birds.zip")):
        variable = f"CAPTIONLAB_CUB_{kind.upper()}"
        parser.add_argument(
            f"--{kind}",
            metavar="FILE_OR_URL",
            default=os.environ.get(variable),
            help=f"another source of {name} (default: ${variable})",
        )
        parser.add_argument(
            f"--{kind}-md5",
            metavar="SUM",
            default=os.environ.get(f"{variable}_MD5"),
            help=f"the sum that it must have (default: ${variable}_MD5)",
        )


def run(args: argparse.Namespace) -> int:
    from captionlab.data.check import check_dataset
    from captionlab.data.layouts import load_dataset
    from captionlab.data.prepare import CAPTIONS, PHOTOS, TEXT_SHA256, prepare_cub, text_digest

    photos, captions = (
        replace(official, source=source or official.source, md5=md5 or official.md5)
        for official, source, md5 in [
            (PHOTOS, args.photos, args.photos_md5),
            (CAPTIONS, args.captions, args.captions_md5),
        ]
    )
    folder = args.folder.expanduser()
    prepare_cub(folder, photos, captions)
    report = check_dataset(load_dataset(folder), length=0)
    print(report.text())
    report.require_trainable()
    if text_digest(report.dataset) == TEXT_SHA256:
        print("The captions and the split match their checksum.")
    else:
        print(
            "Warning: the captions or the split do not match their checksum, so scores cannot be "
            "compared with the published ones. To start again, remove text/, train/, test/ and "
            f"{CAPTIONS.name} from {folder}."
        )
    print("The photos belong to their photographers: use them for research and education only.")
    return 0
