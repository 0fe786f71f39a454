"""Where the person, animal or vehicle of a photo is, for "Hide the subject" and for routing.

`things.json` holds each kind's codes in the everyday tokenizer. To make it again:

    python -m captionlab.subjects.everyday.things DATASET
"""

import json
import sys
from functools import cache
from pathlib import Path

import numpy as np
from scipy import ndimage

from captionlab.data.layouts import load_dataset
from captionlab.data.text import words
from captionlab.models.captioner import Captioner
from captionlab.subject import ANY_PHOTO, subject_named
from captionlab.subjects.everyday.phrases import KINDS, OPENERS, term_of
from captionlab.subjects.everyday.regions import codes_of_words, find, widened
from captionlab.vision.dino_vq import DinoTokenizer
from captionlab.vision.encoder import Encoded, Encoder
from captionlab.vision.tokenizer import load_tokenizer

FILE = Path(__file__).with_name("things.json")


def main_thing(captioner: Captioner, photo: Encoded) -> list[int]:
    """The positions around the first of `KINDS` that the model names and the codes show."""
    tokenizer = captioner.encoder.tokenizer
    kinds = _stored().get(tokenizer.fingerprint, {})
    codes = photo.codes.view(photo.grid, photo.grid).numpy()
    for kind in map(term_of, words(captioner.generate([photo])[0].caption)):
        region = find(np.isin(range(len(tokenizer.vectors)), kinds.get(kind, ())), codes)
        if region.any():
            return np.flatnonzero(widened(ndimage.binary_fill_holes(region))).tolist()
    return []


def where_people_are(record: np.ndarray) -> np.ndarray:
    """(grid, grid) bool: the codes that show a person, given the backbone's record of a photo."""
    tokenizer, own = people_codes()
    return find(own, tokenizer.quantise(record).view(tokenizer.grid, tokenizer.grid).numpy())


def people_codes() -> tuple[DinoTokenizer, np.ndarray]:
    """The everyday tokenizer, and for each of its codes whether it shows a person."""
    tokenizer = _tokenizer()
    kinds = _stored()[tokenizer.fingerprint]
    own = list({*kinds["person"]} - {*kinds["bird"]})
    return tokenizer, np.isin(range(len(tokenizer.vectors)), own)


def _tokenizer() -> DinoTokenizer:
    tokenizer = load_tokenizer("everyday-tokenizer")
    assert isinstance(tokenizer, DinoTokenizer)
    return tokenizer


@cache
def _stored() -> dict[str, dict[str, list[int]]]:
    return dict(json.loads(FILE.read_bytes()))


def store(data: str) -> None:
    """Write `FILE` from the first caption of each training photo."""
    dataset, tokenizer = load_dataset(data), _tokenizer()
    samples = [sample for sample in dataset.train if sample.captions]
    records = Encoder(tokenizer, subject_named(ANY_PHOTO)).records(samples, dataset.cropped)
    said = [set(map(term_of, words(sample.captions[0]))) - OPENERS for sample in samples]
    found = codes_of_words(records[:]["codes"], said, tokenizer.vectors.float().cpu().numpy())
    kinds = {kind: np.flatnonzero(found[kind]).tolist() for kind in KINDS if kind in found}
    FILE.write_text(json.dumps({tokenizer.fingerprint: kinds}) + "\n", encoding="utf-8")


if __name__ == "__main__":
    store(sys.argv[1])
