"""What a run's subject and folders decide about its network and its batches."""

import json
from dataclasses import replace

import numpy as np
import pytest
import torch

import captionlab
from captionlab.data.dataset import Dataset
from captionlab.models.noise import Noise
from captionlab.subject import Subject
from captionlab.train.batches import Targets
from captionlab.train.recipe import Recipe
from captionlab.train.subject import subject_for
from captionlab.train.tasks import task_class
from captionlab.vision.encoder import Encoded
from tests.made_up import make_dataset

SMALL = {"length": 10, "width": 16, "blocks": 1, "paint_code": True}
MODELS = {"diffusion": SMALL, "autoregressive": SMALL, "captionant": SMALL | {"styled": True}}


class Painter(Subject):
    def targets(self, batches):
        return PaintTopRow()


class PaintTopRow(Targets):
    def revise(self, draft):
        draft.paint[:, :16] = True
        draft.tokens[..., 1:] = 0


@pytest.fixture(scope="module")
def two_sources(tmp_path_factory):
    shapes = captionlab.load_dataset(make_dataset(tmp_path_factory.mktemp("shapes")))
    train = [replace(s, id=f"{'ba'[i % 2]}/{s.id}") for i, s in enumerate(shapes.train[:4])]
    return replace(shapes, train=train, val=shapes.val[:1])


@pytest.mark.parametrize("kind", MODELS)
def test_folders_are_styles_and_a_subject_paints(kind, two_sources, own_tables, tmp_path):
    captionlab.register("subject", "painter", Painter)
    data = {"subject": "painter", "folder_styles": True, "min_count": 1, "captions": 2}
    recipe = Recipe.parse({"kind": kind, "data": data, "model": MODELS[kind]})
    task, noise = task_class(kind)(recipe, two_sources), Noise((row,) for row in range(4))
    batch = task.batches.draw(np.arange(4), noise)
    assert batch.style[:, 0].tolist() == [1, 0, 1, 0]
    assert batch.paint.sum(1).tolist() == [16] * 4 and (batch.hidden >= batch.paint).all()
    assert (batch.tokens[..., 0] > 0).all() and (batch.tokens[..., 1:] == 0).all()
    for phase in task.parameter_groups():
        task.model.losses(batch, noise, phase)["loss"].backward()
    assert task.model.code_reader.paint.grad.any()

    with torch.no_grad():
        for name, weight in task.model.named_parameters():
            if name.endswith(".styles"):
                weight.normal_()
    task.export(task.model, tmp_path / "model")
    model, photo = captionlab.load(tmp_path / "model"), [Encoded(batch.codes[0], key=0)]
    assert (model.styles, model.defaults.style, model.subject.name) == (("a", "b"), "a", "painter")
    assert json.loads((tmp_path / "model" / "config.json").read_text())["format"] == 2

    def chances(style):
        settings = model.defaults.replace(style=style, steps=2)
        return model.generate(photo, settings, trace=True)[0].trace.frames.probabilities[1]

    assert torch.equal(chances("human"), chances("a"))
    assert not torch.equal(chances("b"), chances("a"))
    with pytest.raises(captionlab.UserError, match="it has a and b"):
        chances("detailed")


@pytest.mark.parametrize(
    ("data", "stated", "expected"),
    [
        ({}, "birds", "birds"),
        ({"subject": "everyday"}, "birds", "everyday"),
        ({"birds": False}, "birds", "everyday"),
        ({"birds": False}, "drawn-birds", "drawn-birds"),
        ({"birds": True, "subject": "everyday"}, "", "birds"),
    ],
)
def test_a_recipe_overrules_the_photos(data, stated, expected, tmp_path):
    dataset = Dataset(tmp_path, "table", (), (), (), False, subject=stated)
    assert subject_for(Recipe.parse({"kind": "diffusion", "data": data}), dataset).name == expected
