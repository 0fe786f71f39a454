"""Photos of anything, described in people's own sentences."""

from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from captionlab.data.dataset import Dataset, Sample
from captionlab.subject import Captions, Experiment, PublicDataset, Subject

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

    def foreground(self, captioner: Any, encoded: Any) -> list[int]:
        from captionlab.subjects.everyday.things import main_thing

        return main_thing(captioner, encoded)

    def targets(self, batches: Any) -> Any:
        from captionlab.subjects.everyday.painting import PaintedTargets

        return PaintedTargets(batches) if batches.recipe.masking.paint else None

    @property
    def metrics(self) -> dict[str, Any]:
        from captionlab.evaluation.metrics.names import Metric

        return {
            "invented": Metric("With an invented object", 3, higher_is_better=False),
            "objects": Metric("Objects named", 2),
            "twice": Metric("With a word twice", 3, higher_is_better=False),
        }

    def scorer(
        self,
        references: Sequence[Captions],
        samples: Sequence[Sample] = (),
        dataset: Dataset | None = None,
    ) -> Callable[[Captions], Mapping[str, Any]]:
        from captionlab.subjects.everyday.objects import scorer

        return scorer(references)
