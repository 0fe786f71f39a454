"""The graphs that turn an upload into codes. `static/live/photo.js` calls them."""

from typing import Any

import torch
from torch import Tensor

from captionlab.subjects.birds import check
from captionlab.subjects.birds.locator import SMALLEST_SIDE, load_locator
from captionlab.subjects.everyday.regions import SMALLEST
from captionlab.subjects.everyday.things import people_codes
from captionlab.ui.site.graphs import ROUNDED, NotExportable, graph
from captionlab.vision import resnet, vqgan
from captionlab.vision.backbone import GRID, SIDE, THUMBNAIL, WIDTH, load_backbone, normalised
from captionlab.vision.dino_vq import DinoTokenizer, nearest, with_colours
from captionlab.vision.tokenizer import Tokenizer

Tensors = dict[str, Tensor]
FEATURES = torch.zeros(1, GRID**2, WIDTH)
# The thresholds of `check.shows_bird` and of the locator.
BIRD_LIMITS: dict[str, Any] = {
    "no_trace": check.NO_TRACE,
    "possible": check.POSSIBLE,
    "likely": check.LIKELY,
    "main_piece": check.MAIN_PIECE,
    "a_person": check.A_PERSON,
    "smallest_person": SMALLEST,
    "smallest_side": SMALLEST_SIDE,
    "notice": check.NOTICE,
}


def backbone_graphs() -> dict[str, bytes]:
    """Its weights are rounded to float16, which halves the download and changes few codes."""
    backbone = load_backbone()

    def describe(pixels: Tensor) -> Tensors:
        return {"features": backbone(normalised(pixels))[:, 1:]}

    return {"describe": graph(describe, ROUNDED, pixels=_picture(SIDE))}


def tokenizer_graphs(tokenizer: Tokenizer) -> dict[str, bytes]:
    """`encode` gives the codes, and the picture that they keep."""
    if type(tokenizer) is DinoTokenizer:

        def from_features(features: Tensor, pixels: Tensor) -> Tensors:
            codes = _quantised(tokenizer, features, pixels)
            decoded = tokenizer.model.decode(tokenizer.vectors[codes][None])[0]
            return {"codes": codes, "decoded": 255 * decoded.permute(1, 2, 0)}

        return {"encode": graph(from_features, features=FEATURES, pixels=_picture(THUMBNAIL))}
    if type(tokenizer) is vqgan.VqganTokenizer:

        def from_pixels(pixels: Tensor) -> Tensors:
            codes = tokenizer.codes_of(pixels[0].permute(2, 0, 1) / 127.5 - 1)
            return {"codes": codes, "decoded": tokenizer.pixels_of(codes)}

        return {"encode": graph(from_pixels, pixels=_picture(vqgan.SIDE))}
    raise NotExportable(f"Its tokenizer, {type(tokenizer).__name__}, is a plugin's.")


def bird_graphs() -> dict[str, bytes]:
    """What `check.shows_bird` and the framing ask of the networks."""
    classifier, locator, (tokenizer, people) = resnet.load_resnet(), load_locator(), people_codes()

    def classify(pixels: Tensor) -> Tensors:
        chances = classifier(normalised(pixels))[0].softmax(-1)
        return {"chance": chances[check.BIRD_CLASSES].sum()}

    def locate(features: Tensor, pixels: Tensor) -> Tensors:
        maps = locator.maps(features)
        return {
            "edges": locator.edges(maps).clamp(0, 1),
            "bird": maps[:, 0] > 0,
            "people": torch.from_numpy(people)[_quantised(tokenizer, features, pixels)],
        }

    return {
        "classify": graph(classify, ROUNDED, pixels=_picture(resnet.SIDE)),
        "locate": graph(locate, features=FEATURES, pixels=_picture(THUMBNAIL)),
    }


def _quantised(tokenizer: DinoTokenizer, features: Tensor, thumbnail: Tensor) -> Tensor:
    patches = with_colours(features, thumbnail.permute(0, 3, 1, 2) / 255)
    return nearest(tokenizer.model.encode(patches[0]), tokenizer.vectors)


def _picture(side: int) -> Tensor:
    """The page gives a square of pixels as floats from 0 to 255."""
    return torch.zeros(1, side, side, 3)
