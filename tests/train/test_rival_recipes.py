"""The recipes of CaptionANT and the autoregressive baseline, through the one training loop."""

import math

import pytest
import torch

import captionlab
from captionlab.data.layouts import load_dataset
from captionlab.data.text import WordVocabulary
from captionlab.models.captionant.config import CaptionAntConfig
from captionlab.models.captionant.network import CaptionAntNetwork
from captionlab.train.loop import train
from captionlab.train.recipe import load_recipe, recipe_names
from captionlab.train.run import RunFolder
from captionlab.train.task import resolve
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


@pytest.mark.parametrize(("modulation", "millions"), [("light-pasm", 18.2), ("pasm", 27)])
def test_one_set_of_sizes_gives_both_of_the_slides_counts(modulation, millions):
    sizes = {"word_size": 192, "feature_size": 384, "noise_size": 384, "width": 512}
    config = CaptionAntConfig(length=20, heads=8, modulation=modulation, **sizes)
    vocabulary = WordVocabulary([f"word{n}" for n in range(9500)])  # about COCO's
    network = CaptionAntNetwork(config, vocabulary, torch.randn(2886, 68), grid=16)
    count = sum(p.numel() for p in network.captioning_parameters())
    assert count / 1e6 == pytest.approx(millions, rel=0.06)


@pytest.mark.parametrize("name", [n for n in recipe_names() if n.startswith("ablations/")])
def test_an_ablation_trains(name, shapes, tmp_path):
    assert train(load_recipe(name, [*SHORT, "train.steps=4"]), shapes, tmp_path)
    assert math.isfinite(RunFolder(tmp_path).metrics()[-1]["loss"])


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
def test_a_shipped_model_learns_the_words_of_another_dataset(name, changes, shapes, tmp_path):
    recipe = load_recipe(name, [*SHORT, *changes, f"init={name}", "train.steps=4"])
    assert train(recipe, shapes, tmp_path)
    before, after = captionlab.load(name), captionlab.load(tmp_path)
    assert after.vocabulary.tokens[: len(before.vocabulary)] == before.vocabulary.tokens
    assert len(after.vocabulary) > len(before.vocabulary)
    assert "bird" in after.caption(shapes / "shape-0.jpg")
