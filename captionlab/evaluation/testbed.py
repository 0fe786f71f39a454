"""The photos of one split that a model is measured on."""

import secrets
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain

from captionlab.data.check import SPLITS, check_dataset
from captionlab.data.dataset import Dataset, Sample, spread
from captionlab.data.names import some
from captionlab.errors import UserError
from captionlab.evaluation.frames import Scored, system_of
from captionlab.evaluation.metrics.java import JavaMetrics
from captionlab.evaluation.metrics.references import References
from captionlab.evaluation.metrics.subjects import subject_scored
from captionlab.evaluation.models import Model, model_code, weights_digest
from captionlab.evaluation.outside import OutsideModel
from captionlab.evaluation.scorer import Scorer
from captionlab.models.captioner import Captioner, load_captioner
from captionlab.models.settings import Settings
from captionlab.progress import Progress
from captionlab.subject import ANY_PHOTO, Subject, subject_named, subject_of_dataset
from captionlab.vision.encoder import Encoded, Encoder


@dataclass(frozen=True)
class Testbed:
    """With `ignore_boxes` the captioner gets whole photos, as uploads are. The judge does not."""

    __test__ = False  # pytest would take it for a test class

    dataset: Dataset
    split: str
    samples: Sequence[Sample]
    progress: Progress
    ignore_boxes: bool = False
    notes: tuple[str, ...] = ()
    models_subject: str = ""

    @classmethod
    def choose(
        cls,
        dataset: Dataset,
        split: str = "test",
        limit: int | None = None,
        ignore_boxes: bool = False,
        progress: Progress | None = None,
    ) -> "Testbed":
        """A fixed sample of a split, less the photos that cannot be read or have no caption."""
        if limit is not None and limit < 1:
            raise UserError(f"The limit should be at least 1 photo, not {limit}.")
        wanted = spread(getattr(dataset, split), limit)
        progress = progress or Progress()
        samples = usable(dataset, wanted, progress)
        if not samples:
            hint = " Try --split val." if split == "test" and dataset.val else ""
            raise UserError(f"{dataset.root} has no usable {SPLITS[split]} photo.{hint}")
        kept = {sample.id for sample in samples}
        lost = [sample.id for sample in wanted if sample.id not in kept]
        note = f"Left out, as unreadable or without captions: {some(lost)}."
        notes = (note,) if lost else ()
        return cls(dataset, split, samples, progress, ignore_boxes, notes)

    def measuring(self, model: Model) -> "Testbed":
        """A subject that cannot know its photos is scored wherever its own model is."""
        name = model.subject.name if isinstance(model, Captioner) else ""
        return replace(self, models_subject=name)

    def of_training_photos(self, most: int) -> "Testbed":
        """A fixed sample of the dataset's training split. No other photo is opened."""
        samples = usable(self.dataset, spread(self.dataset.train, most), self.progress)
        return replace(self, samples=samples, ignore_boxes=False)

    @property
    def fitting_models(self) -> Sequence[str]:
        """The shipped models for the dataset's subject, the default one first."""
        return subject_of_dataset(self.dataset).models or subject_named(ANY_PHOTO).models

    def default_encoder(self) -> Encoder:
        return load_captioner(self.fitting_models[0]).encoder

    @cached_property
    def subject(self) -> Subject:
        """The one whose own metrics and baselines are added."""
        texts = [sample.captions for sample in self.samples]
        return subject_scored(texts, self.dataset, self.models_subject)

    def scorer(self, judge: str = "auto", java: bool = True) -> Scorer:
        texts = [sample.captions for sample in self.samples]
        references = References(texts, None, self.subject, self.samples, self.dataset)
        scorer = Scorer(references, JavaMetrics(java), progress=self.progress)
        scorer.call_judge(judge, self.samples)
        return scorer

    def encode(self, encoder: Encoder) -> list[Encoded]:
        if encoder not in self._encoded:
            parts = self.progress.map(
                "Encoding photos",
                lambda b: encoder.encode_samples(b, self.dataset.cropped),
                self._shown,
            )
            self._encoded[encoder] = list(chain.from_iterable(parts))
        return self._encoded[encoder]

    def result(
        self, model: Model, settings: Settings, seed: int, scorer: Scorer, stage: str = "Captioning"
    ) -> Scored:
        """A caption for each photo, ready to be scored and compared."""
        system = system_of(weights_digest(model), self.code_of(model, settings), settings)
        if isinstance(model, OutsideModel):
            texts = self.progress.map(stage, lambda b: model.caption(b[0].load()), self._shown, 1)
            return Scored(self.ids, texts, scorer, (), system, seed)
        photos = self.encode(model.encoder)
        parts = self.progress.map(stage, lambda b: model.generate(b, settings, seed), photos)
        results = list(chain.from_iterable(parts))
        captions, passes = [r.caption for r in results], [r.passes for r in results]
        return Scored(self.ids, captions, scorer, passes, system, seed)

    def code_of(self, model: Model, settings: Settings) -> str:
        """`model_code`, as it is stored."""
        return self.known_by(model_code(model, settings))

    def known_by(self, digest: str | None) -> str:
        """Code without a digest gets a mark that no other measurement has, so nothing is reused."""
        return self._mark if digest is None else digest

    @cached_property
    def _mark(self) -> str:
        return f"no-file-{secrets.token_hex(6)}"

    @property
    def ids(self) -> list[str]:
        return [sample.id for sample in self.samples]

    @property
    def _shown(self) -> list[Sample]:
        return [replace(s, box=None) if self.ignore_boxes else s for s in self.samples]

    @cached_property
    def _encoded(self) -> dict[Encoder, list[Encoded]]:
        return {}


def usable(dataset: Dataset, samples: Sequence[Sample], progress: Progress) -> list[Sample]:
    """Those of `samples` that have a readable photo and a caption."""

    def check(batch: Sequence[Sample]) -> Sequence[Sample]:
        return check_dataset(replace(dataset, train=batch, val=(), test=()), 0).usable.train

    parts = progress.map("Checking photos", check, samples, 12 * progress.photos)
    return list(chain.from_iterable(parts))
