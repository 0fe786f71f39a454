"""`captionlab prepare`: CUB-200-2011 or COCO with their captions, from the official archives."""

import argparse
import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from captionlab.errors import UserError

if TYPE_CHECKING:
    from captionlab.data.download import Archive

DATASETS = ("cub", "coco")


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "folder",
        nargs="?",
        type=Path,
        metavar="DIR",
        help="where it goes (default: data/birds or data/coco); archives already in it are used",
    )
    add("--dataset", choices=DATASETS, help="default: coco if DIR's name says so, and else cub")
    archives = {
        "photos": "CUB_200_2011.tgz; or, given twice, of train2014.zip and then val2014.zip",
        "captions": "birds.zip or caption_datasets.zip",
    }
    for kind, names in archives.items():
        variable = f"$CAPTIONLAB_CUB_{kind.upper()}"
        about = f"another source of {names} (default for CUB: {variable})"
        add(f"--{kind}", action="append", metavar="FILE_OR_URL", help=about)
        about = f"the sum that it must have (default for CUB: {variable}_MD5)"
        add(f"--{kind}-md5", action="append", metavar="SUM", help=about)


def run(args: argparse.Namespace) -> int:
    from captionlab.data.check import check_dataset
    from captionlab.data.download import lay_out
    from captionlab.data.layouts import load_dataset
    from captionlab.data.proxy import require_usable_proxies
    from captionlab.subjects.birds import cub_archives
    from captionlab.subjects.everyday import coco

    is_coco = args.folder and "coco" in args.folder.name.lower()
    name = args.dataset or ("coco" if is_coco else "cub")
    folder = (args.folder or Path("data", "birds" if name == "cub" else name)).expanduser()
    dataset = coco if name == "coco" else cub_archives
    photos = _archives(dataset.PHOTOS, args, name, "photos")
    captions = _archives([dataset.CAPTIONS], args, name, "captions")
    require_usable_proxies()
    lay_out(folder, captions + photos)  # The small archive's host is the likelier to refuse.
    report = check_dataset(load_dataset(folder), length=0)
    print(report.text())
    report.require_trainable()
    print(dataset.verdict(report.usable))
    print("The photos belong to their photographers: use them for research and education only.")
    return 0


def _archives(
    official: Sequence["Archive"], args: argparse.Namespace, dataset: str, kind: str
) -> list["Archive"]:
    """The `official` archives, with the sources and sums that the person gives in their place."""
    archives = [replace(archive, md5_flag=f"--{kind}-md5") for archive in official]
    for field, option in {"source": kind, "md5": f"{kind}_md5"}.items():
        variable = os.environ.get(f"CAPTIONLAB_CUB_{option.upper()}") if dataset == "cub" else None
        if not (given := getattr(args, option) or ([variable] if variable else [])):
            continue
        if len(given) != len(archives):
            names = ", ".join(archive.name for archive in archives)
            raise UserError(f"Give --{option.replace('_', '-')} once for each of: {names}.")
        archives = [replace(a, **{field: v}) for a, v in zip(archives, given, strict=True)]
    return archives
