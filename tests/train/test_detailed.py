"""Detailed targets, paint in training, and the data that a recipe with both can meet."""

import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import captionlab
from captionlab.data.dataset import Sample
from captionlab.data.text import words
from captionlab.evaluation.metrics.flaws import flaws_of
from captionlab.models.noise import Noise
from captionlab.subjects.birds.claims import CLAIMS, claims_of, mentions_of, parts_of
from captionlab.subjects.birds.parts import LOCATED, PARTS
from captionlab.subjects.birds.targets.detailed import compose
from captionlab.subjects.birds.targets.painting import sight
from captionlab.subjects.birds.targets.phrases import Descriptions
from captionlab.subjects.birds.targets.sentences import WORDS
from captionlab.train.loop import train
from captionlab.train.recipe import load_recipe
from captionlab.train.tasks import task_class
from captionlab.train.trainer import Trainer
from tests.made_up import add_part_points, describe_as_birds, make_cub
from tests.tiny import QUICK

AGREED = "a small yellow bird with a red crown, black wings, a white belly and a long orange beak"
PHOTO = Sample("a", Path(), (*[AGREED] * 19, "this bird has a purple tail"))
OTHER = Sample("b", Path(), ("this bird has a green back",))
SHORT = [*(key for key in QUICK if "birds" not in key), "train.steps=3", "model.length=16"]


def targets(beliefs, parts=PARTS, length=20, photo=PHOTO, lost=""):
    parts = {part: part != lost for part in parts}
    stream = np.random.default_rng(0)
    return set(compose(Descriptions([photo, OTHER]), 0, parts, beliefs, 200, length, stream)) - {""}


@pytest.mark.parametrize("length", [8, 12, 20])
def test_a_target_holds_only_what_people_agree_on_and_each_part_once(length):
    found = targets(np.ones(len(CLAIMS)), length=length)
    assert len(found) > 5
    for target in found:
        named = [mention.part for mention in mentions_of(target)]
        assert claims_of(target) <= claims_of(AGREED) and len(named) == len(set(named))
        assert len(words(target)) <= length and not flaws_of(target)
        assert set(words(target)) <= set(WORDS)


def test_a_target_leaves_out_what_the_network_doubts_and_what_is_out_of_sight():
    beliefs = np.ones(len(CLAIMS))
    beliefs[CLAIMS["crown", "red"]] = 0.3
    said = set().union(*map(claims_of, targets(beliefs, PARTS.keys() - {"belly"}, lost="wing")))
    assert said == {("body", "yellow"), ("beak", "orange")}


def test_the_only_part_that_is_left_is_described_even_if_few_people_did():
    found = targets(np.zeros(len(CLAIMS)), ["tail"])
    assert found and all(claims_of(target) == {("tail", "purple")} for target in found)


def test_about_half_of_the_targets_give_the_kind_of_bird():
    found = targets(np.ones(len(CLAIMS)), photo=replace(PHOTO, group="087.Mallard"))
    assert all(("duck" in target) != ("bird" in target) for target in found)
    assert 0.3 < np.mean(["duck" in target for target in found]) < 0.8
    assert ("body", "yellow") in claims_of("a yellow duck")


def test_a_part_is_unseen_only_when_all_its_points_are_painted_or_out_of_sight():
    points = np.full((3, 15, 2), 0.9)
    points[:, [8, 4, 5]] = 0.1  # one of the two wings, and both points of the crown
    points[:, 13] = points[2] = np.nan  # the tail; the last photo was never marked
    paint = np.zeros((3, 16), bool)
    paint[[0, 2], 0] = True
    shown = sight(points, paint, 4)
    hidden = [["crown", "tail"], ["tail"], []]
    assert [np.array(LOCATED)[~row].tolist() for row in shown.seen] == hidden
    assert shown.unseen.sum(1).tolist() == [2, 0, 0]
    assert shown.points.sum((1, 2)).tolist() == [len(LOCATED), len(LOCATED), 0]
    assert shown.points[0, LOCATED.index("wing"), 15] == 1  # the wing that is clear of paint


@pytest.fixture(scope="module")
def marked(tmp_path_factory):
    folder = make_cub(tmp_path_factory.mktemp("cub"))
    add_part_points(folder)
    describe_as_birds(folder)
    return folder


@pytest.fixture(scope="module")
def unmarked(tmp_path_factory):
    return make_cub(tmp_path_factory.mktemp("cub"))


def test_a_painted_photo_s_targets_leave_out_the_painted_parts(marked):
    recipe = load_recipe("mc-diffusion", [*SHORT, "masking.paint=1"])
    task = task_class("diffusion")(recipe, captionlab.load_dataset(marked))
    batch = task.batch(np.arange(200) % 8, Noise((row,) for row in range(200)))
    assert (batch.hidden >= batch.paint).all()
    checked = 0
    for tokens, unseen in zip(batch.tokens, batch.extras["unseen"], strict=True):
        hidden = set(np.array(LOCATED)[unseen.numpy()])
        if hidden & {"crown", "beak", "wing"} and "belly" not in hidden:
            checked += 1
            for target in tokens.tolist():
                assert not hidden & parts_of(task.captioner.vocabulary.decode(target))
    assert checked > 5


@pytest.mark.parametrize("recipe", ["mc-diffusion", "autoregressive"])
def test_a_shipped_recipe_trains_with_or_without_points_and_birds(
    recipe, marked, unmarked, shapes, tmp_path
):
    cases = [
        (marked, [], True, "detailed"),
        (unmarked, [], False, "detailed"),
        (shapes, ["data.birds=false"], False, "consensus"),
    ]
    for number, (data, changes, parts, style) in enumerate(cases):
        assert train(load_recipe(recipe, SHORT + changes), data, tmp_path / str(number))
        model = captionlab.load(tmp_path / str(number))
        assert (model.config.parts, model.defaults.style) == (parts, style)


def test_a_fine_tune_resumes_after_the_model_that_it_began_from_has_changed(
    shapes, tmp_path, monkeypatch
):
    start = tmp_path / "start"
    shutil.copytree(Path(__file__).parents[1] / "fixtures" / "run-format-1" / "last", start)
    changes = [f"init={start}", "data.birds=false", "train.steps=4", "train.save_every=2"]
    recipe, advance = load_recipe("finetune", [*changes, "train.batch_size=4"]), Trainer.advance
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Trainer, "advance", lambda self: advance(self) if self.step < 2 else 1 / 0)
        train(recipe, shapes, tmp_path / "run")
    config = captionlab.load(start).config
    shutil.rmtree(start)
    captionlab.load("mc-diffusion").save(str(start))
    assert train(recipe, shapes, tmp_path / "run")
    assert captionlab.load(tmp_path / "run").config.width == config.width
