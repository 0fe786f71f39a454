"""Photos of anything, described in people's own sentences."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from captionlab.data.dataset import Dataset, Sample
from captionlab.subject import Captions, Experiment, Measure, PublicDataset, Subject

if TYPE_CHECKING:
    from captionlab.evaluation.metrics.names import Metric
    from captionlab.models.captioner import Captioner
    from captionlab.train.batches import Batches, Targets
    from captionlab.vision.encoder import Encoded

COCO_TERMS = (
    "COCO is 123,287 everyday photos with five captions each: a download of 20 GB, and twice that "
    "on disk. The photos belong to their photographers, and are for research and education only."
)


class Everyday(Subject):
    """It takes every photo that belongs to no other subject."""

    title = "Everyday"
    template = "a ___ ___ on a ..."
    gallery = Path(__file__).with_name("gallery")
    experiments = (Experiment("Hide the subject", "The subject is painted out.", hide="subject"),)
    models = ("everyday", "everyday-autoregressive", "everyday-captionant")
    public_datasets = (PublicDataset("COCO", COCO_TERMS, 20_200_000_000, ["--dataset=coco"]),)

    def foreground(self, captioner: "Captioner", encoded: "Encoded") -> list[int]:
        from captionlab.subjects.everyday.things import main_thing

        return main_thing(captioner, encoded)

    def targets(self, batches: "Batches") -> "Targets | None":
        from captionlab.subjects.everyday.painting import PaintedTargets

        return PaintedTargets(batches) if batches.recipe.masking.paint else None

    @property
    def metrics(self) -> dict[str, "Metric"]:
        from captionlab.evaluation.metrics.names import Metric

        return {
            "invented": Metric(
                "With an invented object",
                3,
                higher_is_better=False,
                means="the share of captions that name a kind of object which no person did",
            ),
            "objects": Metric("Objects named", 2, means="the kinds of object that a caption names"),
            "twice": Metric(
                "With a word twice",
                3,
                higher_is_better=False,
                means="the share of captions that use a content word twice",
            ),
        }

    def scorer(
        self,
        references: Sequence[Captions],
        samples: Sequence[Sample] = (),
        dataset: Dataset | None = None,
    ) -> Measure:
        from captionlab.subjects.everyday.objects import scorer

        return scorer(references)
