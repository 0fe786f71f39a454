"""SigLIP as an outside judge. Its score is 100 × the cosine, with no prefix on the caption."""

import os
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from captionlab.data.cache import cache_home
from captionlab.evaluation.judges.judge import CachedJudge, NoJudge
from captionlab.hardware import best_device, has_fast_bf16, to_device

NAME = "google/siglip-base-patch16-224"
TOKENS = 64  # It was trained on texts padded to this length, and reads its last position.


class SiglipJudge(CachedJudge):
    """Photos and captions are both cached, since each takes about a tenth of a second."""

    name, scale, texts_at_once = "siglip", 1.0, 16
    floor = -1.0  # A poor caption's cosine is often below 0, and counts as it is.

    def __init__(self, model: Any, processor: Any, source: str) -> None:
        dtype = torch.bfloat16 if has_fast_bf16(best_device()) else torch.float32
        self._model = to_device(model, dtype)
        self._processor = processor
        versions = [path.stat().st_mtime_ns for path in sorted(Path(source).glob("*.safetensors"))]
        size = model.config.vision_config.hidden_size
        super().__init__(f"{source}|{versions}|{dtype}", size)

    @torch.inference_mode()
    def embed_photos(self, photos: Sequence[Image.Image]) -> np.ndarray:
        pixels = self._processor.image_processor(list(photos), return_tensors="pt").pixel_values
        pixels = pixels.to(self._model.device, self._model.dtype)
        return _unit(self._model.vision_model(pixel_values=pixels).pooler_output)

    @torch.inference_mode()
    def _read(self, texts: Sequence[str]) -> np.ndarray:
        ids = self._processor.tokenizer(
            list(texts), padding="max_length", max_length=TOKENS, truncation=True
        ).input_ids
        output = self._model.text_model(input_ids=torch.tensor(ids, device=self._model.device))
        return _unit(output.pooler_output)


def load_siglip(download: bool = True) -> SiglipJudge:
    """Load it from `CAPTIONLAB_SIGLIP`, the hub's local cache or the hub, in that order."""
    return _load(os.environ.get("CAPTIONLAB_SIGLIP") or NAME, download, str(cache_home()))


@lru_cache(maxsize=1)
def _load(source: str, download: bool, home: str) -> SiglipJudge:
    from transformers import SiglipModel, SiglipProcessor
    from transformers.utils import logging

    logging.disable_progress_bar()
    logging.set_verbosity_error()  # It warns of token ids in the config that SigLIP never uses.
    for local_only in (True, not download):
        try:
            model = SiglipModel.from_pretrained(source, local_files_only=local_only)
            processor = SiglipProcessor.from_pretrained(source, local_files_only=local_only)
        except Exception as error:  # The hub client raises many unrelated types.
            failure = error
            continue
        return SiglipJudge(model, processor, source)
    raise NoJudge(
        f"The judge {source} could not be loaded or downloaded. Copy the files of "
        f"huggingface.co/{NAME} into a folder, and set CAPTIONLAB_SIGLIP to that folder."
    ) from failure


def _unit(vectors: Tensor) -> np.ndarray:
    return F.normalize(vectors.float(), dim=-1).cpu().numpy()
