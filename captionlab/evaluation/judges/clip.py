"""CLIPScore's judge, as Hessel et al. define it: OpenAI's ViT-B/32, through open_clip."""

import os
import time
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from copy import copy
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
from PIL import Image

from captionlab.data.cache import cache_home
from captionlab.data.hub import cached_file, hub_file
from captionlab.evaluation.judges.judge import CachedJudge, NoJudge
from captionlab.hardware import best_device, to_device

ARCHITECTURE = "ViT-B-32-quickgelu"
REPOSITORY, FILE = "timm/vit_base_patch32_clip_224.openai", "open_clip_model.safetensors"
RETRY_SECONDS = 24 * 3600


def find_weights(download: bool = False, insist: bool = False) -> Path:
    """`CAPTIONLAB_CLIP`, the hub's local cache, or the hub.

    A failed download is slow, so it is not tried again for a day unless one `insist`s.
    """
    if given := os.environ.get("CAPTIONLAB_CLIP"):
        if not Path(given).expanduser().is_file():
            raise NoJudge(f"CAPTIONLAB_CLIP names {given}, which is not a file.")
        return Path(given).expanduser()
    if found := cached_file(REPOSITORY, FILE):
        return Path(found)
    advice = f"set CAPTIONLAB_CLIP to a copy of {FILE} from huggingface.co/{REPOSITORY}"
    if not download:
        raise NoJudge(f"CLIP has not been downloaded: {advice}.")
    failure = cache_home() / "clip-download-failed"
    if insist or not failure.exists() or time.time() - failure.stat().st_mtime > RETRY_SECONDS:
        with suppress(OSError):
            return Path(hub_file(REPOSITORY, FILE))
        with suppress(OSError):
            failure.parent.mkdir(parents=True, exist_ok=True)
            failure.touch()
    raise NoJudge(f"CLIP could not be downloaded: retry with --judge clip, or {advice}.")


class ClipJudge(CachedJudge):
    name, scale, prefix = "clip", 2.5, "A photo depicts "

    def __init__(self, weights: Path) -> None:
        import open_clip

        model, _, self._preprocess = open_clip.create_model_and_transforms(
            ARCHITECTURE, pretrained=None if _is_torchscript(weights) else str(weights)
        )
        if _is_torchscript(weights):  # OpenAI's own ViT-B-32.pt
            from torch.jit._serialization import load  # torch 2.16 has no `torch.jit.load`.

            state = load(weights, map_location="cpu").state_dict()
            model.load_state_dict({key: state[key] for key in model.state_dict()})
        self._model: Any = to_device(model)
        # It truncates a long caption before the end token, where the embedding is read.
        self._tokenize = open_clip.get_tokenizer(ARCHITECTURE)
        stat = weights.stat()
        producer = f"{ARCHITECTURE}|{weights.absolute()}|{stat.st_size}|{stat.st_mtime_ns}"
        super().__init__(producer, self._model.visual.output_dim)

    @staticmethod
    @lru_cache(maxsize=1)
    def load(weights: Path) -> "ClipJudge":
        try:
            return ClipJudge(weights)
        except Exception as error:  # Each file format fails in its own way.
            raise NoJudge(
                f"{weights} is damaged, or is not CLIP ViT-B/32 for open_clip."
            ) from error

    @torch.inference_mode()
    def embed_photos(self, photos: Sequence[Image.Image]) -> np.ndarray:
        pixels = torch.stack([self._preprocess(photo) for photo in photos]).to(best_device())
        return np.asarray(self._model.encode_image(pixels, normalize=True).cpu())

    @torch.inference_mode()
    def _read(self, texts: Sequence[str]) -> np.ndarray:
        """`encode_text`, on no more places than the longest text needs.

        The text model is causal and is read at the end token, so the padding cannot matter.
        """
        tokens = self._tokenize(list(texts)).to(best_device())
        length = int(tokens.argmax(-1).max()) + 1  # The end token has the highest id.
        short = copy(self._model)  # It shares the layers, and leaves other threads' model whole.
        vars(short)["positional_embedding"] = self._model.positional_embedding[:length]
        vars(short)["attn_mask"] = self._model.attn_mask[:length, :length]
        return np.asarray(short.encode_text(tokens[:, :length], normalize=True).cpu())


def _is_torchscript(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return any(name.endswith("/constants.pkl") for name in archive.namelist())
