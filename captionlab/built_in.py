"""The subjects, dataset layouts, tokenizers and tasks that ship.

Each is imported when it is first used, so that no command waits for those that it does not need.
"""

from collections.abc import Callable
from pathlib import Path

from captionlab.tables import LAYOUTS, SUBJECTS, TASKS, TOKENIZERS


@SUBJECTS.loader("birds")
def _birds() -> type:
    from captionlab.subjects.birds.subject import Birds

    return Birds


@SUBJECTS.loader("everyday")
def _everyday() -> type:
    from captionlab.subjects.everyday.subject import Everyday

    return Everyday


@SUBJECTS.loader("drawn-birds")
def _drawn_birds() -> type:
    from captionlab.subjects.birds.subject import DrawnBirds

    return DrawnBirds


@LAYOUTS.loader("drawn-birds")
def _drawn_layout() -> Callable[[Path, str], object]:
    from captionlab.subjects.birds.drawn import read_drawn

    return read_drawn


@LAYOUTS.loader("cub")
def _cub_layout() -> Callable[[Path, str], object]:
    from captionlab.subjects.birds.cub import read_cub

    return read_cub


@TOKENIZERS.loader("dino-vq")
def _dino_vq() -> type:
    from captionlab.vision.dino_vq import DinoTokenizer

    return DinoTokenizer


@TOKENIZERS.loader("vqgan")
def _vqgan() -> type:
    from captionlab.vision.vqgan import VqganTokenizer

    return VqganTokenizer


@TASKS.loader("locator")
def _locator_task() -> type:
    from captionlab.subjects.birds.locator_task import LocatorTask

    return LocatorTask


@TASKS.loader("tokenizer")
def _tokenizer_task() -> type:
    from captionlab.train.tasks.tokenizer import TokenizerTask

    return TokenizerTask


@TASKS.loader("pixel-tokenizer")
def _pixel_tokenizer_task() -> type:
    from captionlab.train.tasks.pixel_tokenizer import PixelTokenizerTask

    return PixelTokenizerTask


@TASKS.loader("matcher")
def _matcher_task() -> type:
    from captionlab.train.tasks.matcher import MatcherTask

    return MatcherTask
