"""Birds as a `Subject`. Each hook imports what it uses, as most of that needs torch."""

import re
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import numpy as np
from PIL import Image

from captionlab.data.dataset import Dataset, Sample
from captionlab.data.photos import Box, crop
from captionlab.subject import Captions, Experiment, Lists, Measure, PublicDataset, Subject

if TYPE_CHECKING:
    from captionlab.evaluation.metrics.names import Metric
    from captionlab.models.captioner import Captioner
    from captionlab.models.network import NetworkConfig
    from captionlab.train.batches import Batches, Targets
    from captionlab.vision.encoder import Encoded, Encoder

T = TypeVar("T")

_OF_BIRDS = re.compile(r"\b(birds?|beak|bill|feathers|plumage|wingbars?|nape)\b", re.IGNORECASE)

CUB_TERMS = (
    "CUB-200-2011 is 11,788 bird photos with ten captions each: a download of 1.2 GB, and 2.5 GB "
    "on disk. The photos belong to their photographers, and are for non-commercial research and "
    "education only."
)


class DrawnBirds(Subject):
    """The built-in drawings. They have a bird's parts and words, and need no framing."""

    title = "Drawn birds"
    noun = "bird"
    template = "this bird has a ___ crown and ___ wings"
    models = ("mc-diffusion", "autoregressive", "captionant", "thesis-small", "thesis-small-cfg")
    experiments = (Experiment("Hide the head", "The head is painted out.", hide="head"),)
    judge = "matcher"
    score = {"facts": 100.0, "right": 100.0, "flawed": -100.0}
    score_help = (
        "The score is 100 × (facts + the share of claims that are right − the share of flawed "
        "captions). A claim gives a part a colour. Facts are a caption's right claims beyond "
        "chance."
    )

    def made_up_examples(self) -> list[tuple[str, str, Callable[[], Image.Image]]]:
        from captionlab.subjects.birds.drawn import TEST, picture_of

        numbers = () if self.gallery else TEST[:6]
        return [(f"drawn:{n}", f"Drawn bird {n}", partial(picture_of, n)) for n in numbers]

    def belongs(self, photo: Image.Image) -> bool:
        """Only their layout says that pictures are these drawings, whatever captions they have."""
        return False

    @property
    def lists(self) -> Lists:
        from captionlab.subjects.birds.part_reader import LISTS, SIGHTED

        return LISTS | SIGHTED

    def variant(self, usual: type[T], config: "NetworkConfig") -> type[T]:
        from captionlab.models.captionant.network import CaptionAntNetwork
        from captionlab.models.code_reader import CodeReader
        from captionlab.subjects.birds.captionant import BirdCaptionAnt
        from captionlab.subjects.birds.part_reader import BirdReader

        own: dict[type, type] = {CaptionAntNetwork: BirdCaptionAnt}
        if getattr(config, "parts", False):
            own[CodeReader] = BirdReader
        return own.get(usual, usual)

    def has_parts(self, dataset: Dataset) -> bool:
        from captionlab.subjects.birds.parts import marked_pixels

        marked = marked_pixels(dataset, dataset.train)
        return any(sample.id in marked for sample in dataset.train)

    def targets(self, batches: "Batches") -> "Targets":
        from captionlab.subjects.birds.targets.revision import BirdTargets

        return BirdTargets(batches)

    @property
    def metrics(self) -> dict[str, "Metric"]:
        from captionlab.evaluation.metrics.names import Metric

        return {
            "facts": Metric(
                "Facts",
                2,
                means="true (part, colour) claims in a caption, beyond what a blind guess gets",
            ),
            "right": Metric(
                "Right claims", 3, means="the share of (part, colour) claims that a person made too"
            ),
            "wrong": Metric(
                "With a wrong claim",
                3,
                higher_is_better=False,
                means="the share of captions with a claim that no person made",
            ),
            "out_of_sight": Metric(
                "Out of sight, named",
                3,
                higher_is_better=False,
                means="the share of the parts that are out of sight which a caption names",
            ),
            "contradicts": Metric("Contradicts itself", 3, higher_is_better=False, minor=True),
            "shapes": Metric(
                "Five commonest shapes",
                3,
                higher_is_better=False,
                means="the share of captions in the five commonest sentence shapes",
            ),
            "colour_f1": Metric(
                "Colour F1", 3, means="how well the colours named agree with people's"
            ),
            "colour_precision": Metric(
                "Colour precision",
                3,
                minor=True,
                means="the share of the colours named that people named too",
            ),
        }

    def describes(self, references: Sequence[Captions]) -> bool:
        """Whether four photos in five have a reference that speaks of a bird."""
        about_birds = sum(any(map(_OF_BIRDS.search, group)) for group in references)
        return 5 * about_birds >= 4 * len(references)

    def scorer(
        self,
        references: Sequence[Captions],
        samples: Sequence[Sample] = (),
        dataset: Dataset | None = None,
    ) -> Measure:
        from captionlab.subjects.birds.facts import scorer

        return scorer(references, samples, dataset)

    def built_in_datasets(self) -> dict[str, Path]:
        from captionlab.subjects.birds import drawn

        return {drawn.NAME: drawn.folder()}


class Birds(DrawnBirds):
    """Photos of one bird each, which are cropped to it."""

    title = "Birds"
    gallery = Path(__file__).with_name("gallery")
    faithful_model = "thesis-small"
    public_datasets = (PublicDataset("CUB", CUB_TERMS, 1_200_000_000),)

    @property
    def detailed_words(self) -> list[str]:
        from captionlab.subjects.birds.targets.sentences import WORDS

        return WORDS

    def belongs(self, photo: Image.Image) -> bool:
        from captionlab.subjects.birds.check import shows_bird

        return shows_bird(photo)

    def frame(self, photo: Image.Image) -> Box:
        from captionlab.subjects.birds.locator import load_locator

        return load_locator().locate(photo)

    @property
    def framing(self) -> str:
        from captionlab.subjects.birds.locator import load_locator

        return load_locator().fingerprint

    def notice(self, photo: Image.Image, box: Box) -> str:
        from captionlab.subjects.birds.check import bird_notice

        return bird_notice(photo, box)

    def foreground(self, captioner: "Captioner", encoded: "Encoded") -> list[int]:
        from captionlab.subjects.birds.locator import load_locator

        if encoded.photo is None:
            return []
        chances = Image.fromarray(load_locator().foreground(crop(encoded.photo, encoded.box)))
        resized = chances.resize((encoded.grid, encoded.grid), Image.Resampling.BILINEAR)
        return np.flatnonzero(np.asarray(resized) > 0.5).tolist()

    def patch_foregrounds(self, features: np.ndarray) -> np.ndarray:
        from captionlab.subjects.birds.locator import load_locator

        return load_locator().foregrounds(features).reshape(len(features), -1)

    def baselines(
        self,
        dataset: Dataset,
        samples: Sequence[Sample],
        encode: Callable[["Encoder"], Sequence["Encoded"]],
    ) -> list[tuple[str, str, str, Captions]]:
        from captionlab.models.captioner import load_captioner
        from captionlab.subjects.birds.classifier import classifier_captions

        captioner = load_captioner(self.models[0])
        captions = classifier_captions(captioner, encode(captioner.encoder))
        note = f"the top claims of {captioner.name}'s part reader, in one fixed sentence"
        return [("classifier", "Part classifier", note, captions)]
