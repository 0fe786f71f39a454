"""A trace as plain data: what the player draws, and what an exported JSON file holds."""

import base64
from collections.abc import Mapping, Sequence
from functools import lru_cache
from math import isqrt
from typing import Annotated, Any, Literal, Self

import numpy as np
import torch
from PIL import Image, ImageColor
from pydantic import Field, model_validator
from torch import Tensor

from captionlab.data.pictures import JPEG_PREFIX, to_url
from captionlab.data.store import require_format
from captionlab.errors import UserError
from captionlab.models.captioner import Trace
from captionlab.models.diffusion.orders import ORDERS
from captionlab.models.diffusion.samplers import SAMPLERS
from captionlab.models.settings import MAX_SEED, Index, Settings
from captionlab.schema import Schema
from captionlab.vision.encoder import Encoded, Encoder
from captionlab.vision.tokenizer import Tokenizer

FORMAT = 1
KIND = "captionlab-trace"
PREVIEW_SIDE, DECODED_SIDE = 560, 256
METHODS = {
    "autoregressive": "One word at a time, from left to right.",
    "captionant": "Every word at once, in a single pass.",
}
THESIS_ORDERS = {
    "random": "Masked positions become words, in random order.",
    "confidence": "Masked positions become words, the surest first.",
    "left-to-right": "Masked positions become words, from left to right.",
    "remask": "Masked positions become words, and a doubtful word may be masked again.",
}

Jpeg = Annotated[str, Field(pattern=f"^{JPEG_PREFIX}[A-Za-z0-9+/=]+$")]
Fraction = Annotated[float, Field(ge=0, le=1)]
Percent = Annotated[int, Field(ge=0, le=100)]
Text = Annotated[str, Field(max_length=4000)]


class Scene(Schema):
    """The photo and its code map."""

    name: Text
    credit: Text
    notice: Text
    image: Jpeg
    box: tuple[Fraction, Fraction, Fraction, Fraction]
    tokenizer: Text
    key: Index
    grid: int = Field(ge=1, le=64)
    codes: list[Index]
    colours: list[Annotated[str, Field(pattern="^#[0-9a-f]{6}$")]]
    decoded: Jpeg


class Recording(Schema):
    """F frames of L positions over N codes. Tokens are the model's ids, which `words` spells."""

    format: int
    kind: Literal["captionlab-trace"]
    model: Text
    network: Text
    settings: Settings
    seed: int = Field(ge=0, le=MAX_SEED)
    caption: Text
    others: list[Text]
    scene: Scene
    words: dict[str, Text]
    mask: Index  # the id of [MASK]; padding is 0
    first_step: Index  # above 0 in a branch
    tokens: list[list[Index]] = Field(min_length=1, max_length=1001)  # (F, L)
    confidence: list[list[Percent]]  # (F, L)
    alternatives: list[list[list[Index]]]  # (F, L, A)
    probabilities: list[list[list[Percent]]]  # (F, L, A)
    image_masks: list[Annotated[str, Field(pattern="^([A-Za-z0-9+/=]{4})+$")]]  # N bits in base64
    attention: list[list[Percent]] | None = None  # (L, N), each row scaled to its range
    remark: Text = ""  # what the paint keeps the model from seeing
    passes: Index = 0  # of the network, over all draws; 0 if they were not counted
    # These follow from the settings, and are worked out again when a file is read.
    method: Text = ""
    reads: list[Text] = []  # the settings that acted
    guided: bool = False  # whether the masked view counted

    @model_validator(mode="after")
    def _check_shapes(self) -> Self:
        codes = self.scene.grid**2
        try:
            shape = np.shape(self.tokens)
            left, top, right, bottom = self.scene.box
            whole = (
                0 < shape[1] <= 256
                and np.shape(self.confidence) == np.shape(self.alternatives)[:2] == shape
                and np.shape(self.probabilities) == np.shape(self.alternatives)
                and self.masks().shape == (shape[0], codes)
                and len(self.scene.codes) == len(self.scene.colours) == codes
                and max(self.settings.hidden, default=0) < codes
                and (self.attention is None or np.shape(self.attention) == (shape[1], codes))
                and all(str(i) in self.words for i in np.union1d(self.tokens, self.alternatives))
                and left < right
                and top < bottom
            )
        except (ValueError, IndexError):
            whole = False
        if not whole:
            raise ValueError("its parts do not fit together.")
        return self

    def masks(self) -> np.ndarray:
        """(F, N) bool: `image_masks`, unpacked."""
        packed = np.array([list(base64.b64decode(mask)) for mask in self.image_masks], np.uint8)
        return np.unpackbits(packed, axis=1)[:, : self.scene.grid**2].astype(bool)


def read_recording(stored: Any, name: str) -> Recording:
    """Check what a file or a page holds."""
    if not isinstance(stored, Mapping) or stored.get("kind") != KIND:
        raise UserError(f"{name} is not a run that captionlab exported.")
    require_format(stored.get("format"), FORMAT, name)
    try:
        recording = Recording.parse(stored)
    except UserError as error:
        raise UserError(f"{name} is damaged: {error}") from None
    return recording.model_copy(update=how_written(recording.network, recording.settings))


def record_scene(encoded: Encoded, encoder: Encoder, name: str, credit: str = "") -> dict[str, Any]:
    """A `Scene`'s fields. A cached dataset photo has only its decoded picture to show."""
    tokenizer, codes = encoder.tokenizer, encoded.codes.tolist()
    colours = code_colours(tokenizer)
    decoded = tokenizer.decode(encoded.codes)
    return {
        "name": name,
        "credit": credit,
        "notice": encoded.notice,
        "image": to_url(encoded.photo or decoded, PREVIEW_SIDE),
        "box": list(encoded.box),
        "tokenizer": tokenizer.fingerprint,
        "key": encoded.key,
        "grid": encoded.grid,
        "codes": codes,
        "colours": [colours[code] for code in codes],
        "decoded": to_url(decoded, DECODED_SIDE),
    }


@lru_cache(maxsize=4)
def code_colours(tokenizer: Tokenizer) -> list[str]:
    """Similar codes get similar colours, from the codebook's first three principal components.

    The first sets lightness and the second runs from blue to yellow, so the red-green axis, which
    some readers cannot see, carries the least.
    """
    vectors = tokenizer.vectors.double().numpy()
    centred = vectors - vectors.mean(0)
    axes = np.linalg.eigh(centred.T @ centred)[1][:, ::-1][:, :3]
    scores = np.pad(centred @ (axes * np.sign(axes.sum(0))), ((0, 0), (0, 3 - axes.shape[1])))
    spread = np.tanh(scores / (1.3 * scores.std(0) + 1e-9))
    luma_blue_red = (np.array([150, 128, 128]) + spread * [75, 60, 45]).astype(np.uint8)
    strip = Image.frombytes("YCbCr", (len(vectors), 1), luma_blue_red.tobytes()).convert("RGB")
    return [f"#{pixel.tobytes().hex()}" for pixel in np.asarray(strip)[0]]


def code_map(colours: Sequence[str], side: int) -> Image.Image:
    """A picture `side` pixels wide, with a square of each position's colour."""
    pixels, grid = np.array(list(map(ImageColor.getrgb, colours)), np.uint8), isqrt(len(colours))
    picture = Image.fromarray(pixels.reshape(grid, grid, 3))
    return picture.resize((side, side), Image.Resampling.NEAREST)


def record(trace: Trace, others: tuple[str, ...] = (), passes: int = 0) -> dict[str, Any]:
    """A `Recording`'s fields without the scene, which a page that reruns a photo already has."""
    frames, vocabulary = trace.frames, trace.captioner.vocabulary
    shown = torch.cat([frames.tokens.flatten(), frames.alternatives.flatten()]).unique().tolist()
    settings = trace.settings
    packed = np.packbits(frames.image_mask.cpu().numpy(), axis=1)
    return {
        "format": FORMAT,
        "kind": KIND,
        "model": trace.captioner.name,
        "network": trace.captioner.kind,
        "settings": settings.model_dump(),
        "seed": trace.seed,
        "caption": vocabulary.decode(frames.tokens[-1].tolist()),
        "others": list(others),
        "words": {str(index): vocabulary.token(index) for index in shown},
        "mask": vocabulary.mask_id,
        "first_step": min(settings.start_step, settings.steps - 1) if settings.start else 0,
        "tokens": frames.tokens.tolist(),
        "confidence": percent(frames.confidence),
        "alternatives": frames.alternatives.tolist(),
        "probabilities": percent(frames.probabilities),
        "image_masks": [base64.b64encode(row.tobytes()).decode() for row in packed],
        "passes": passes,
        **how_written(trace.captioner.kind, settings),
    }


def how_written(network: str, settings: Settings) -> dict[str, Any]:
    """The fields of a `Recording` that follow from its settings."""
    acting = settings.acting(network)
    guided = "guidance" in acting and settings.guider.uses_masked
    return {"method": _method(network, settings), "reads": acting, "guided": guided}


def _method(network: str, settings: Settings) -> str:
    """One sentence. It is empty for a plugin that has no docstring."""
    if network != "diffusion":
        return METHODS.get(network, "")
    if settings.sampler == "thesis":
        return THESIS_ORDERS.get(settings.order, ORDERS[settings.order].help)
    return SAMPLERS[settings.sampler].help


def remark(unseen: Sequence[str], guessing: bool = False) -> str:
    """What to tell of a painted run, given the parts that the model cannot see."""
    if guessing:
        return "The subject is hidden, so the model is guessing."
    return f"It cannot see: {', '.join(unseen)}." if unseen else ""


def percent(probabilities: Tensor) -> list[Any]:
    return (probabilities.float() * 100).round().clamp(0, 100).int().tolist()


def relative(heat: Tensor, noise: float = 1e-9) -> list[Any]:
    """Each row of (L, N) `heat` in percent of its range. A range below `noise` stays dim."""
    above = heat.clamp(min=0) - heat.clamp(min=0).amin(-1, keepdim=True)
    return percent(above / above.amax(-1, keepdim=True).clamp(min=noise))
