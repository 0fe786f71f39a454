"""The lesson's one photo, taken through each stage by the shipped bird models."""

from typing import Any, NamedTuple

import numpy as np
from torch import Tensor

from captionlab.data.pictures import to_url
from captionlab.data.text import PAD
from captionlab.models.captioner import Captioner, Trace, load_captioner
from captionlab.models.diffusion.explain import candidates, forward_process
from captionlab.models.settings import DEFAULT_SEED
from captionlab.ui.photos import gallery_of
from captionlab.ui.recording import code_colours, code_map
from captionlab.vision.encoder import Encoded

OURS, THESIS = "mc-diffusion", "thesis-small"
MOMENTS = 5  # the rows that show a run, from its start to its end
RULE = "masked-contrast"  # the formula that the text gives, with nothing added
GAMMAS = (1, 3, 10)
TEMPLATE, TEMPLATE_GAMMA = "this bird has a ___ belly", 1.5
PICTURE_SIDE = 256


class Token(NamedTuple):
    kind: str  # as the player's styles have it: word, replaced, mask or pad
    word: str = ""


class Moment(NamedTuple):
    label: str
    tokens: list[Token]


def worked_example() -> dict[str, Any]:
    """What `lesson.html` shows of the gallery's first bird, on which the explorer opens too."""
    ours, thesis = load_captioner(OURS), load_captioner(THESIS)
    photo = gallery_of(ours.subject)[0]

    def run(captioner: Captioner, **changes: object) -> Trace:
        encoded, settings = photo.encoded(captioner.encoder), captioner.defaults.replace(**changes)
        (result,) = captioner.generate([encoded], settings, trace=True)
        assert result.trace is not None
        return result.trace

    usual = run(ours)
    noised = forward_process(ours, usual.caption, MOMENTS - 1, DEFAULT_SEED).tokens
    blank = run(ours, template=TEMPLATE, guidance=RULE, gamma=TEMPLATE_GAMMA)
    position = TEMPLATE.split().index("___")
    written_at = int((blank.frames.tokens[:, position] != ours.vocabulary.mask_id).int().argmax())
    return {
        "ours": ours,
        "thesis": thesis,
        "photo": photo,
        "pictures": _pictures(ours, usual.encoded),
        "masked_codes": blank.frames.image_mask[written_at].nonzero().flatten().tolist(),
        "noising": [
            Moment(f"t = {index / (MOMENTS - 1):g}", _tokens(ours, row, noised[0]))
            for index, row in enumerate(noised)
        ],
        "denoising_by_thesis": _moments(run(thesis)),
        "denoising_by_ours": _moments(usual),
        "blank": blank,  # the run that fills in `TEMPLATE`
        "rivals": candidates(blank, written_at, position, count=5),  # for its blank
        "captions_by_gamma": {g: run(ours, guidance=RULE, gamma=g).caption for g in GAMMAS},
    }


def _moments(trace: Trace) -> list[Moment]:
    rows = trace.frames.tokens
    steps = np.unique(np.linspace(0, len(rows) - 1, MOMENTS).round().astype(int))
    return [
        Moment(f"step {step}", _tokens(trace.captioner, rows[step], rows[-1])) for step in steps
    ]


def _tokens(captioner: Captioner, row: Tensor, clean: Tensor) -> list[Token]:
    """A word counts as replaced where the `clean` caption has another."""
    vocabulary = captioner.vocabulary

    def token(index: int, clean_index: int) -> Token:
        if index in (PAD, vocabulary.mask_id):
            return Token("pad" if index == PAD else "mask")
        return Token("word" if index == clean_index else "replaced", vocabulary.token(index))

    return list(map(token, row.tolist(), clean.tolist()))


def _pictures(captioner: Captioner, encoded: Encoded) -> dict[str, str]:
    """Data URLs of the photo, its codes and what they decode to."""
    tokenizer = captioner.encoder.tokenizer
    assert encoded.photo is not None
    edges = np.multiply(encoded.box, 2 * encoded.photo.size)
    colours = code_colours(tokenizer)
    pictures = {
        "photo": encoded.photo.resize((PICTURE_SIDE, PICTURE_SIDE), box=tuple(edges)),
        "codes": code_map([colours[code] for code in encoded.codes], PICTURE_SIDE),
        "decoded": tokenizer.decode(encoded.codes),
    }
    return {name: to_url(picture, PICTURE_SIDE) for name, picture in pictures.items()}
