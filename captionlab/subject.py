"""What a kind of photo, such as cars or shoes, adds to the lab.

Every hook has a default that does nothing, so a plain subject is a name. The packages that call the
hooks import this module, so it imports their types for annotations only.
"""

from __future__ import annotations

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cache, lru_cache
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from PIL import Image

from captionlab.data.dataset import Dataset, Sample
from captionlab.data.photos import Box, PhotoError, PhotoSource, load_photo
from captionlab.tables import SUBJECTS

if TYPE_CHECKING:
    import numpy as np

    from captionlab.evaluation.metrics.names import Metric
    from captionlab.evaluation.metrics.statistic import Statistic
    from captionlab.models.captioner import Captioner
    from captionlab.models.network import NetworkConfig
    from captionlab.train.batches import Batches, Targets
    from captionlab.vision.encoder import Encoded, Encoder

ANY_PHOTO = "everyday"  # the subject of a photo that belongs to no other
LOOKS = 20  # photos of each split that stand for a dataset
VOTERS = 12  # of those, the ones that choose its subject
MOST_STRAYS = 0.05  # the share of plainly other photos above which a dataset is mixed

Lists = Mapping[str, tuple[str, ...]]
Captions = Sequence[str]
# From one caption a photo to metrics by key: a number a photo, or a `Statistic`.
Measure = Callable[[Captions], Mapping[str, "Sequence[float] | Statistic"]]
T = TypeVar("T")


@dataclass(frozen=True)
class Experiment:
    """One click in Explore: it changes some settings, or paints over a region."""

    name: str
    says: str  # a sentence on what to look for
    settings: Mapping[str, object] = field(default_factory=dict)
    hide: str = ""  # one of `Captioner.regions`, or the subject's `noun` for its `foreground`


@dataclass(frozen=True)
class PublicDataset:
    """One that Admin offers to download, by `captionlab prepare ARGUMENTS FOLDER`."""

    title: str
    terms: str  # a sentence or two on its size, and on what it may be used for
    size: int  # the download's bytes
    arguments: Sequence[str] = ()


class Subject:
    """Subclass this, and give the class to `captionlab.register("subject", name, ...)`."""

    def __init__(self, name: str = "") -> None:
        self.name = name

    # The app

    title = ""  # as a menu shows it; the name if empty
    noun = "subject"  # as in "Hide the subject"
    template = ""  # an example of a template, with ___ for each blank
    gallery: Path | None = None  # a folder of photos; its credits.toml may name and credit them
    experiments: Sequence[Experiment] = ()
    models: Sequence[str] = ()  # as `captionlab.load` takes them; the first is the default
    faithful_model = ""  # the one of `models` that keeps to the thesis's method, if any does
    public_datasets: Sequence[PublicDataset] = ()

    def built_in_datasets(self) -> Mapping[str, Path]:
        """The names that its layouts take in place of a path, each with its photos' folder."""
        return {}

    def made_up_examples(self) -> list[tuple[str, str, Callable[[], Image.Image]]]:
        """The id, name and maker of pictures that are offered while one of its models is open."""
        return []

    # Photos

    def belongs(self, photo: Image.Image) -> bool:
        """Whether a photo is of this subject, and so goes to its model when none is named."""
        return False

    def frame(self, photo: Image.Image) -> Box:
        """The part of a whole photo that is encoded."""
        return Box()

    @property
    def framing(self) -> str:
        """A name for what `frame` does. Checkpoints and caches store it, so change it with that."""
        return self.name if overrides(self, Subject.frame) else ""

    def notice(self, photo: Image.Image, box: Box) -> str:
        """A sentence for someone who gave a model of this subject a photo that is not of it."""
        return ""

    def foreground(self, captioner: Captioner, encoded: Encoded) -> list[int]:
        """The code positions of a photo that show the subject itself."""
        return []

    def patch_foregrounds(self, features: np.ndarray) -> np.ndarray | None:
        """For training a tokenizer: the (B, N) chance that each patch shows the subject, or None.

        `features` is the backbone's (B, N, ·) array.
        """
        return None

    # Networks

    @property
    def lists(self) -> Lists:
        """The names that the weights of its variants are laid out by. A checkpoint stores them."""
        return {}

    def variant(self, usual: type[T], config: NetworkConfig) -> type[T]:
        """The class to build in place of `CodeReader`, or of a `Network`: a subclass, or itself."""
        return usual

    # Training

    # The best checkpoint has the highest sum of these metrics, each times its weight.
    score: Mapping[str, float] = {"cider": 1.0}
    score_help = (
        "The score is CIDEr, which is high when a caption shares telling phrases with the "
        "photo's own captions."
    )

    @property
    def detailed_words(self) -> Sequence[str]:
        """If its targets have the style that `data.detailed` asks for, the words that it needs."""
        return ()

    def has_parts(self, dataset: Dataset) -> bool:
        """Whether the dataset marks where parts are. If not, training turns `model.parts` off."""
        return False

    def targets(self, batches: Batches) -> Targets | None:
        """What revises the captions and the paint of each batch, if anything does."""
        return None

    # Scores

    judge = ""  # an entry of the judges' table that stands in where CLIP cannot be had

    @property
    def metrics(self) -> Mapping[str, Metric]:
        """A `Metric` for any key of `scorer` that needs a label."""
        return {}

    def describes(self, references: Sequence[Captions]) -> bool | None:
        """Whether these captions are about the subject. None says that text cannot tell."""
        return None

    def scorer(
        self,
        references: Sequence[Captions],
        samples: Sequence[Sample] = (),
        dataset: Dataset | None = None,
    ) -> Measure:
        """Its own metrics, for captions of the photos that have these references."""
        return lambda captions: {}

    def baselines(
        self,
        dataset: Dataset,
        samples: Sequence[Sample],
        encode: Callable[[Encoder], Sequence[Encoded]],
    ) -> list[tuple[str, str, str, Captions]]:
        """The name, label, note and captions of each. `encode(encoder)` encodes the samples."""
        return []


def overrides(subject: Subject, hook: Callable[..., object]) -> bool:
    """Whether a subject has its own version of a method, such as `Subject.belongs`."""
    return getattr(type(subject), hook.__name__) is not hook


def subject_named(name: str) -> Subject:
    """An entry of `SUBJECTS`. The empty name is the subject that adds nothing."""
    build: type = SUBJECTS.subclass(name, Subject) if name else Subject
    return _instance(name, build)


def subjects() -> list[Subject]:
    """All that are registered, in that order."""
    return [subject_named(name) for name in SUBJECTS]


def model_for(photo: PhotoSource) -> str:
    """The name of the model that fits a photo, for `captionlab.load`.

    The subject that was registered last is asked first.
    """
    with_models = [subject for subject in subjects() if subject.models]
    return _first_to_claim(load_photo(photo), with_models).models[0]


def subject_of_dataset(dataset: Dataset) -> Subject:
    """A dataset's subject, for every command. A mixed set's is the one that takes any photo.

    Its layout may state it. Otherwise the photos tell, and the captions speak only for a subject
    that has no way to know its photos.
    """
    if dataset.subject:
        return subject_named(dataset.subject)
    samples = _looked_at(dataset)
    files = tuple((sample.path, sample.path.stat().st_mtime_ns) for sample in samples)
    if (shown := _subject_shown(files, tuple(subjects()))).name != ANY_PHOTO:
        return shown
    texts = [sample.captions for sample in samples]
    blind = (subject for subject in subjects() if not overrides(subject, Subject.belongs))
    return next((subject for subject in blind if texts and subject.describes(texts)), shown)


def _looked_at(dataset: Dataset) -> list[Sample]:
    """`LOOKS` captioned photos of each split, shuffled in a way that ignores the order of rows."""
    rng, chosen = random.Random(0), list[Sample]()
    for split in (dataset.train, dataset.val, dataset.test):
        samples = sorted(split, key=lambda sample: sample.id)
        rng.shuffle(samples)
        usable = (s for s in samples if any(s.captions) and s.has_file())
        chosen += islice(usable, LOOKS)
    rng.shuffle(chosen)
    return chosen


@lru_cache(maxsize=16)
def _subject_shown(files: tuple[tuple[Path, int], ...], known: tuple[Subject, ...]) -> Subject:
    """That of most photos, unless they are mixed with others. Each file comes with its time."""
    votes = [_first_to_claim(photo, known) for photo in islice(_readable(files), VOTERS)]
    other = subject_named(ANY_PHOTO)
    winner = next((subject for subject in votes if 2 * votes.count(subject) > len(votes)), other)
    if winner is other:
        return other
    strays = [_is_stray(photo, winner) for photo in _readable(files)]
    return other if sum(strays) > MOST_STRAYS * len(strays) else winner


def _readable(files: Sequence[tuple[Path, int]]) -> Iterator[Image.Image]:
    for path, _ in files:
        with suppress(PhotoError):  # The dataset's check reports it.
            yield load_photo(path)


def _is_stray(photo: Image.Image, subject: Subject) -> bool:
    """Whether it is plainly of something else. A doubtful photo gets no `notice`, and is not."""
    if overrides(subject, Subject.notice) and not subject.notice(photo, Box()):
        return False
    return not subject.belongs(photo)


def _first_to_claim(photo: Image.Image, candidates: Sequence[Subject]) -> Subject:
    claiming = (subject for subject in reversed(candidates) if subject.belongs(photo))
    return next(claiming, subject_named(ANY_PHOTO))


@cache
def _instance(name: str, kind: type[Subject]) -> Subject:
    return kind(name)
