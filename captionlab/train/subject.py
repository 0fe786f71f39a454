"""What a run's photos decide: its subject, its styles, and the readers of its network."""

from collections.abc import Sequence

from captionlab.data.dataset import Dataset, Sample
from captionlab.data.layouts.splits import folder_split
from captionlab.models.network import NetworkConfig
from captionlab.models.settings import HUMAN, Settings
from captionlab.subject import Subject, overrides, subject_named, subject_of_dataset
from captionlab.train.recipe import Data, Recipe

CONSENSUS, DETAILED = "consensus", "detailed"


def subject_for(recipe: Recipe, dataset: Dataset) -> Subject:
    """The subject that the recipe names, or else that of the photos."""
    name = recipe.data.named_subject(dataset.subject)
    return subject_named(name) if name else subject_of_dataset(dataset)


def folder_of(sample: Sample) -> str:
    """The name of the style of a photo's captions, under `data.folder_styles`."""
    folder, slash, _ = sample.id.partition("/")
    # COCO's train2014/ and val2014/ hold captions of one manner.
    return folder if slash and not folder_split(f"{folder}/") else HUMAN


def taught_styles(data: Data, samples: Sequence[Sample]) -> list[str]:
    """The styles of a run's targets, with those of people's own captions first."""
    own = sorted(set(map(folder_of, samples))) if data.folder_styles else [HUMAN]
    return own + [CONSENSUS] * bool(data.consensus) + [DETAILED] * bool(data.detailed)


def fitted_config(
    config: NetworkConfig,
    start: NetworkConfig | None,
    subject: Subject,
    dataset: Dataset,
    taught: Sequence[str],
) -> NetworkConfig:
    """`config` with the run's styles and the subject's lists. What it has keeps its order."""
    known = config.styles if start or config.styles != (HUMAN,) else taught[:1]
    new = [style for style in taught if style not in (*known, HUMAN)]
    config = config.replace(styles=(*known, *new))
    adds_parts = getattr(config, "parts", False) and not getattr(start, "parts", False)
    if adds_parts and not subject.has_parts(dataset):
        config = config.replace(parts=False)
    if not config.reader_subject and (subject.lists or overrides(subject, Subject.variant)):
        config = config.replace(reader_subject=subject.name, lists=dict(subject.lists))
    return config


def with_taught_style(defaults: Settings, config: NetworkConfig, taught: Sequence[str]) -> Settings:
    """What a run teaches would never show in a default style that it does not train."""
    style = defaults.style
    if style not in (*taught, HUMAN, config.styles[0]):
        style = CONSENSUS if CONSENSUS in taught else HUMAN
    if style in (HUMAN, config.styles[0]):
        style = config.styles[config.style_index(taught[0])]
    return defaults.replace(style=style)
