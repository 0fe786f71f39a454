"""Before training: the recipe as the photos or an earlier start settle it, and the data's check."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from captionlab.data.check import Report, check_dataset
from captionlab.data.dataset import Dataset, spread
from captionlab.data.output import Occupied
from captionlab.data.store import find_checkpoint, read_config
from captionlab.data.text import WordVocabulary, is_unspaced
from captionlab.errors import UserError
from captionlab.models.captioner import NETWORKS, network_class
from captionlab.models.layers import TransformerConfig
from captionlab.subject import ANY_PHOTO, Subject, subject_named
from captionlab.train.recipe import AUTO, STAND_IN, Recipe, leaves
from captionlab.train.run import RunFolder
from captionlab.train.start import require_fit
from captionlab.train.subject import subject_for
from captionlab.train.tasks import resolve
from captionlab.train.verdict import with_verdict_warning

LONGEST_GROWN = 64  # words
FITTING_SHARE = 0.95  # of the captions, once a model has grown
UNDECIDED = (("init", AUTO), ("data.subject", ""))


def settled(recipe: Recipe, dataset: Dataset, run: RunFolder | None = None) -> Recipe:
    """A new run's resolved recipe, with its subject, starting model and length filled in."""
    subject = subject_for(recipe, dataset)
    init = _fitting_start(subject, recipe.kind, run) if recipe.init == AUTO else recipe.init
    recipe = recipe.replace(init=init, data=recipe.data.replace(subject=subject.name))
    require_fit(recipe)
    if recipe.data.long == "grow" and init and "length" not in recipe.model and _can_grow(recipe):
        needed = min(_usual_length(dataset), LONGEST_GROWN)
        if needed > caption_length(recipe):
            return recipe.replace(model=recipe.model | {"length": needed})
    return recipe


def resumed(recipe: Recipe, run: RunFolder) -> Recipe:
    """The run's stored recipe, unless the person's command asks for something else."""
    stored, (shipped, values) = resolve(run.recipe()), recipe.asked
    begun_as = run.info().get("recipe")
    changes: list[tuple[str, object, object]] = [("kind", stored.kind, recipe.kind)]
    if begun_as and shipped:
        changes.append(("the recipe", begun_as, shipped))
    if all(before == now for _, before, now in changes):
        old, new = stored.flat(), resolve(stored.overlaid(values)).flat()
        decided = (key for key, value in leaves(values) if (key, value) not in UNDECIDED)
        changes = [(key, old.get(key), new.get(key)) for key in decided if key != "description"]
    for key, before, now in changes:
        if before != now:
            raise Occupied(
                f"{run.folder} was begun with {key} = {before!r}, not {now!r}, "
                "and resumes only with that."
            )
    return stored


def checked(recipe: Recipe, dataset: Dataset, last: Path | None = None) -> Report:
    """The check of the photos that a settled recipe asks for. A resumed run has a `last` model."""
    train = spread(dataset.train, recipe.data.limit or None)
    val = spread(dataset.val, recipe.data.val_limit or None)
    # Captions that are skipped are counted by the task, and not listed here as shortened.
    length = 0 if recipe.data.long == "skip" else caption_length(recipe, last)
    notes = (*_unread(dataset, len(train), len(val)), *dataset.notes)
    report = check_dataset(replace(dataset, train=train, val=val, test=(), notes=notes), length)
    return with_verdict_warning(report) if recipe.kind in NETWORKS else report


def _unread(dataset: Dataset, train: int, val: int) -> list[str]:
    """Rows that go on from the check's table, so that it adds up to all the dataset's photos."""
    rows = [
        ("test", len(dataset.test), "photos, never read"),
        ("not used", len(dataset.train) - train, "photos, over data.limit"),
        ("not used", len(dataset.val) - val, "photos, over data.val_limit"),
        ("in all", len(dataset.train) + len(dataset.val) + len(dataset.test), "photos"),
    ]
    return [f"  {name:<11}{count:>8,} {what}" for name, count, what in rows if count]


def caption_length(recipe: Recipe, last: Path | None = None) -> int:
    """The most words that a settled recipe's model writes; 0 for one that writes none."""
    source = last or recipe.init
    inherited = read_config(find_checkpoint(source)).get("model", {}) if source else {}
    return int((inherited | recipe.model).get("length", 0))


def describe(recipe: Recipe) -> str:
    """A few sentences on what a settled recipe has decided."""
    subject = subject_named(recipe.data.subject)
    framing = f"each photo is cropped to its {subject.noun}"
    framing = framing if subject.framing else "photos are taken whole"
    start = f" Training starts from {recipe.init}." if recipe.init else ""
    return f"The subject is {subject.name}, so {framing}.{start}{_tokenizer_note(recipe)}"


def _tokenizer_note(recipe: Recipe) -> str:
    """Nothing for the usual tokenizer, or for that of the starting model."""
    data = recipe.data
    if recipe.kind not in NETWORKS or data.tokenizer == "tokenizer":
        return ""
    if data.uses_vqgan:
        weights = data.vqgan_weights or "data.vqgan_weights"
        counted = "those that the training photos use"
        codes = f"those in {data.vqgan_table}" if data.vqgan_table else counted
        return f" The tokenizer is the VQGAN in {weights}, and its codes are {codes}."
    if data.tokenizer == STAND_IN:
        return (
            f" The tokenizer is the shipped {STAND_IN}, NOT the thesis's VQGAN: it is far smaller, "
            "and has seen one kind of photo only. For the thesis's, set data.vqgan_weights."
        )
    return f" The tokenizer is {data.tokenizer}."


def _fitting_start(subject: Subject, kind: str, run: RunFolder | None) -> str:
    """The subject's first model of this kind, or else the one that takes any photo.

    A subject may list models that are yet to be trained, such as the one in `run`.
    """
    for name in (*subject.models, *subject_named(ANY_PHOTO).models):
        try:
            folder = find_checkpoint(name)
        except UserError:
            continue
        if read_config(folder).get("kind") == kind and not (run and run.holds(folder)):
            return name
    raise UserError(f"There is no {kind} model to start from. Name one with init.")


def _can_grow(recipe: Recipe) -> bool:
    """A transformer has a row of weights for each place, so more places can be added."""
    return recipe.kind in NETWORKS and issubclass(
        network_class(recipe.kind).Config, TransformerConfig
    )


def _usual_length(dataset: Dataset) -> int:
    captions = [caption for sample in dataset.train for caption in sample.captions]
    split = WordVocabulary((), whole=True, by_character=is_unspaced(captions)).words
    counts = [len(split(caption)) for caption in captions] or [0]
    return int(np.quantile(counts, FITTING_SHARE, method="higher"))
