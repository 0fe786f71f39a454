"""The photos that the app can caption: each subject's gallery, and each visitor's latest upload."""

import secrets
import tomllib
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from weakref import WeakKeyDictionary

import numpy as np
from PIL import Image

from captionlab.data.dataset import Dataset, Sample, spread
from captionlab.data.photos import Box, crop, load_photo
from captionlab.errors import UserError
from captionlab.evaluation.judges import Judge
from captionlab.models.captioner import Captioner
from captionlab.subject import Subject, model_for, subject_named, subjects
from captionlab.ui.lru import Lru
from captionlab.vision.encoder import Encoded, Encoder

GALLERY = Path(__file__).parents[1] / "subjects" / "birds" / "gallery"  # for lessons and benchmarks
CREDITS = "credits.toml"
GALLERY_SUFFIXES = (".jpg", ".jpeg", ".png", ".webp")
GALLERY_EXAMPLES, DATASET_EXAMPLES = 12, 8  # the most that are shown of each
UPLOADS, UPLOAD_SECONDS = 64, 3600  # at most 3 MB each
OF_DATASET = "data:"  # and then a sample's id
KEPT_OF_DATASET = 32  # photos other than the examples, with their codes


class Expired(UserError):
    """The server no longer holds an upload. The page that sent it sends it again."""


@dataclass(eq=False)
class Photo:
    """A photo, with what has been worked out from it, such as its codes and its model."""

    id: str
    name: str
    load: Callable[[], Image.Image]
    credit: str = ""
    cropped: bool = False
    subject: str = ""  # known only for a subject's own examples
    references: Sequence[str] = ()  # a dataset's captions of it
    is_allowed: Callable[[], bool] = lambda: True  # asked each time that it is looked up
    _model: str = ""
    _encodings: dict[object, Encoded] = field(default_factory=dict)
    _foregrounds: WeakKeyDictionary[Captioner, list[int]] = field(default_factory=WeakKeyDictionary)
    _embeddings: dict[tuple[str, Box], np.ndarray] = field(default_factory=dict)

    def encoded(self, encoder: Encoder) -> Encoded:
        known = self._encodings.get(encoder.key)
        if known is None:
            image, belongs = self.load(), self.known_model in encoder.subject.models
            # The encoder's copy of the image would double what an upload costs to keep.
            known = replace(encoder.encode(image, self.cropped, belongs), photo=image)
            self.keep(encoder, known)
        return known

    def keep(self, encoder: Encoder, encoded: Encoded) -> None:
        self._encodings[encoder.key] = encoded

    def foreground(self, captioner: Captioner) -> list[int]:
        """The code positions that show the subject of this model."""
        if captioner not in self._foregrounds:
            encoded = self.encoded(captioner.encoder)
            self._foregrounds[captioner] = captioner.subject.foreground(captioner, encoded)
        return self._foregrounds[captioner]

    def seen_by(self, judge: Judge, box: Box) -> np.ndarray:
        """A judge's (1, D) embedding of this part of it."""
        if (judge.name, box) not in self._embeddings:
            self._embeddings[judge.name, box] = judge.embed_photos([crop(self.load(), box)])
        return self._embeddings[judge.name, box]

    @property
    def known_model(self) -> str:
        """`fitting_model`, if it is known without looking at the photo, and otherwise nothing."""
        return self._model or next(iter(subject_named(self.subject).models), "")

    def fitting_model(self) -> str:
        """The model that captions this photo when none is chosen, as its subject lists it."""
        self._model = self.known_model or model_for(self.load())
        return self._model


class Photos:
    """Examples have fixed ids, which links name. Uploads live in memory, under random ids."""

    def __init__(self, dataset: Dataset | None) -> None:
        self.examples: dict[str, Photo] = {}
        for photo in (photo for subject in subjects() for photo in gallery_of(subject)):
            if photo.id in self.examples:
                photo.id = f"{photo.subject}:{photo.id}"
            self.examples[photo.id] = photo
        self.examples |= {photo.id: photo for photo in _from_dataset(dataset)}
        # These are offered only while a model of their subject is open.
        self.made_up = {photo.id: photo for subject in subjects() for photo in _made_up(subject)}
        self._uploads: Lru[Photo] = Lru(UPLOADS, UPLOAD_SECONDS)
        # A sweep shows photos of these two splits, and any of them can be opened from there.
        self._held_out = (
            {
                OF_DATASET + sample.id: partial(_of_sample, dataset, split, sample)
                for split, samples in (("validation", dataset.val), ("test", dataset.test))
                for sample in samples
            }
            if dataset
            else {}
        )
        self._opened: Lru[Photo] = Lru(KEPT_OF_DATASET)

    def get(self, photo_id: str | None, subject: str = "") -> Photo:
        """If no id is given: the first example of `subject`, or else the first of all."""
        known = self.examples | self.made_up
        if not photo_id:
            own = [photo for photo in known.values() if subject and photo.subject == subject]
            return (own or list(known.values()))[0]
        if (found := self._uploads.get(photo_id) or known.get(photo_id)) and found.is_allowed():
            return found
        if photo_id in self._held_out:
            return self._opened.get_or_make(photo_id, self._held_out[photo_id])
        if photo_id.startswith("upload:"):
            raise Expired("The server no longer holds this photo. Upload it again.")
        raise UserError(f"This server has no example {photo_id!r:.80}.")

    def is_held_out(self, photo_id: str) -> bool:
        """Whether it names a validation or test photo of the dataset."""
        return photo_id in self._held_out

    def add(self, image: Image.Image, name: str, replaces: str = "") -> Photo:
        """Keep an upload in place of the same visitor's previous one."""
        self._uploads.drop(replaces)
        photo = Photo(f"upload:{secrets.token_urlsafe(18)}", name, lambda: image)
        return self._uploads.put(photo.id, photo)


def gallery_of(subject: Subject) -> list[Photo]:
    """The photos that its folder's `CREDITS` lists, or without that file, those in the folder."""
    if subject.gallery is None:
        return []
    folder = Path(subject.gallery)
    try:
        if (folder / CREDITS).is_file():
            listed = tomllib.loads((folder / CREDITS).read_text(encoding="utf-8"))
        else:
            paths = (p for p in sorted(folder.iterdir()) if p.suffix.lower() in GALLERY_SUFFIXES)
            listed = {path.stem: {"file": path.name} for path in paths}
    except (OSError, ValueError) as error:
        raise UserError(f"The gallery of {subject.name} cannot be read: {error}") from None
    if not all(isinstance(entry, dict) and "file" in entry for entry in listed.values()):
        raise UserError(f"Each entry of {folder / CREDITS} should be a table with a `file`.")
    return [
        Photo(
            key,
            entry.get("name", key),
            partial(load_photo, folder / entry["file"]),
            entry.get("credit", ""),
            subject=subject.name,
        )
        for key, entry in list(listed.items())[:GALLERY_EXAMPLES]
    ]


def _made_up(subject: Subject) -> list[Photo]:
    return [
        Photo(key, name, draw, "A made-up picture that training never sees", True, subject.name)
        for key, name, draw in subject.made_up_examples()
    ]


def _from_dataset(dataset: Dataset | None) -> list[Photo]:
    """A caption of a training photo may be remembered rather than seen, so those come last."""
    if dataset is None:
        return []
    splits = {"test": dataset.test, "validation": dataset.val, "training": dataset.train}
    for split, samples in splits.items():
        if present := [s for s in spread(samples, DATASET_EXAMPLES) if s.path.is_file()]:
            return [_of_sample(dataset, split, sample) for sample in present]
    return []


def _of_sample(dataset: Dataset, split: str, sample: Sample) -> Photo:
    return Photo(
        OF_DATASET + sample.id,
        sample.group or sample.path.name,
        sample.load,
        f"A {split} photo of {dataset.root.name}",
        dataset.cropped or sample.box is not None,
        references=sample.captions,
    )
