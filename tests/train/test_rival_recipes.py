"""The recipes of CaptionANT and the autoregressive baseline, through the one training loop."""

import math
from collections import defaultdict

import pytest
import torch

import captionlab
from captionlab.data.layouts import load_dataset
from captionlab.train.loop import train
from captionlab.train.recipe import load_recipe, recipe_names
from captionlab.train.run import RunFolder
from captionlab.train.tasks import resolve
from tests.made_up import make_dataset

SHORT = ["data.birds=false", "data.min_count=1", "train.batch_size=2", "train.log_every=1"]


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    return make_dataset(tmp_path_factory.mktemp("shapes"), photos=12)


@pytest.mark.parametrize(("family", "count"), [("ablations/", 13), ("ablations-everyday/", 5)])
def test_each_ablation_differs_from_the_others_and_has_their_budget(family, count):
    names = [name for name in recipe_names() if name.startswith(family)]
    recipes = [resolve(load_recipe(name)) for name in names]
    assert len({repr((r.model, r.sampling)) for r in recipes}) == len(names) >= count
    assert all((r.train, r.data) == (recipes[0].train, recipes[0].data) for r in recipes)


def test_every_ablation_of_training_changes_what_is_learnt(shapes, tmp_path):
    """A switch that the network ignored would repeat another ablation's losses exactly."""
    by_losses = defaultdict(set)
    for name in (name for name in recipe_names() if name.startswith("ablations/")):
        assert train(load_recipe(name, [*SHORT, "train.steps=4"]), shapes, tmp_path / name)
        losses = tuple(record["loss"] for record in RunFolder(tmp_path / name).metrics())
        by_losses[losses].add(name.removeprefix("ablations/"))
    # Truncation acts only in sampling.
    assert [names for names in by_losses.values() if len(names) > 1] == [
        {"slides", "no-truncation"}
    ]


def test_the_coco_recipe_learns_its_teachers_words_in_every_phase(shapes, tmp_path):
    changes = ["model.pretraining_steps=1", "model.warm_start_steps=1", "train.steps=4"]
    assert train(load_recipe("captionant-coco", SHORT + changes), shapes, tmp_path)
    first, second, _, last = RunFolder(tmp_path).metrics()
    assert "kl" in first and "noise_kl" in second
    assert all(math.isfinite(last[key]) for key in ("distance", "c_d", "c_g", "nearest"))
    teacher = captionlab.load("everyday-autoregressive")
    photos = [sample.path for sample in load_dataset(shapes).train]
    told = [teacher.caption(photo, search="greedy", guidance="none") for photo in photos]
    learnt = captionlab.load(tmp_path).vocabulary.tokens[2:]
    assert set(learnt) == {word for caption in told for word in teacher.vocabulary.words(caption)}


@pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("autoregressive", []),
        ("captionant", ["model.pretraining_steps=1", "model.warm_start_steps=1"]),
    ],
)
def test_a_shipped_model_keeps_its_weights_and_gains_words(name, changes, shapes, tmp_path):
    still = ["train.steps=4", "train.learning_rate=1e-9", "train.final_learning_rate=0"]
    assert train(load_recipe(name, [*SHORT, *changes, f"init={name}", *still]), shapes, tmp_path)
    before, after = captionlab.load(name), captionlab.load(tmp_path)
    assert after.vocabulary.tokens[: len(before.vocabulary)] == before.vocabulary.tokens
    said = {word for s in load_dataset(shapes).train for word in " ".join(s.captions).split()}
    assert said - set(before.vocabulary.tokens) and said <= set(after.vocabulary.tokens)
    learnt = dict(after.network.named_parameters())
    for key, old in before.network.named_parameters():
        if not before.network.is_training_only(key):
            # In a table of words, the rows of the new ones follow those of the known ones.
            rows = len(old) if old.shape == learnt[key].shape else len(before.vocabulary)
            assert torch.allclose(learnt[key][:rows], old[:rows], atol=1e-3), key
