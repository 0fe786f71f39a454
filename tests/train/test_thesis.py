"""The thesis's recipe, on a seeded VQGAN."""

import math
from collections import defaultdict
from unittest.mock import Mock

import pytest
import torch

import captionlab
from captionlab.data.text import ClipVocabulary
from captionlab.models.captioner import network_class
from captionlab.train.loop import train
from captionlab.train.plan import describe
from captionlab.train.recipe import STAND_IN, load_recipe
from captionlab.train.report import Reporter
from captionlab.train.run import RunFolder
from captionlab.train.start import require_fit
from captionlab.train.tasks import resolve
from captionlab.vision.tokenizer import load_tokenizer
from tests.made_up import make_dataset
from tests.vision.seeded_vqgan import write_seeded_vqgan


def test_it_builds_about_122_million_parameters():
    recipe, vocabulary = load_recipe("thesis"), ClipVocabulary()
    build = network_class(recipe.kind)
    with torch.device("meta"):
        network = build(build.Config.parse(recipe.model), vocabulary, torch.empty(2886, 256), 32)
    assert sum(p.numel() for p in network.parameters()) == pytest.approx(122e6, rel=0.03)


def test_it_says_that_it_lacks_the_thesiss_tokenizer():
    assert "pixel-tokenizer, NOT the thesis's" in describe(load_recipe("thesis-cfg"))


def test_the_time_left_is_told_after_two_steps_by_the_pace_of_this_start(tmp_path, capsys):
    run = RunFolder(tmp_path)
    run.info = lambda: defaultdict(int, notes=[])
    recipe = load_recipe("thesis", ["train.steps=1002"])
    trainer = Mock(config=recipe.train, step=100, task=Mock(recipe=recipe))
    trainer.passes.return_value = [range(128)]
    with Reporter(run, trainer) as reporter:
        for step, seconds in {101: 90_000.0, 102: 90_010.0, 103: 90_020.0}.items():
            reporter.log({"step": step, "loss": 1.0, "seconds": seconds})
    assert capsys.readouterr().err.endswith("step 102/1002: loss 1; 2.5 hours left\n")


def test_a_narrow_copy_takes_steps_and_captions(tmp_path, capsys):
    weights, table = write_seeded_vqgan(tmp_path)
    overrides = [f"data.vqgan_weights={weights}", f"data.vqgan_table={table}", "data.birds=false"]
    overrides += ["model.width=32", "model.blocks=1", "model.heads=2", "sampling.steps=2"]
    overrides += ["train.steps=2", "train.batch_size=2"]
    shapes = make_dataset(tmp_path / "shapes", photos=4)
    assert train(load_recipe("thesis", overrides), shapes, tmp_path / "run")
    assert [0 < record["loss"] < math.inf for record in RunFolder(tmp_path / "run").metrics()] == [
        True
    ] * 2
    assert f"The tokenizer is the VQGAN in {weights}," in capsys.readouterr().err.split("\n")[0]

    captioner = captionlab.load(tmp_path / "run")
    photo = captioner.encoder.encode(shapes / "shape-0.jpg")
    frames = captioner.generate([photo], trace=True)[0].trace.frames
    assert (photo.grid, len(captioner.encoder.tokenizer.vectors)) == (32, 2886)
    assert frames.image_mask.shape[-1] == 32 * 32 and frames.tokens.shape[-1] == 30
    # Another run may start from it, though the recipe's stand-in tokenizer has other code vectors.
    assert captioner.encoder.tokenizer.vectors.shape[1] != load_tokenizer(STAND_IN).vectors.shape[1]
    require_fit(resolve(load_recipe("thesis", [*overrides, f"init={tmp_path / 'run'}"])))


def test_the_small_twins_differ_only_in_what_is_hidden_and_how_it_guides():
    masked, free = (load_recipe(name).flat() for name in ("thesis-small", "thesis-small-cfg"))
    different = {key for key in masked if masked[key] != free[key]}
    assert different == {"description", "masking.share", "masking.null", "sampling.guidance"}
    assert captionlab.load("thesis-small").config == captionlab.load("thesis-small-cfg").config


@pytest.mark.parametrize(("every", "attending"), [(1, [0, 1, 2]), (3, [1])])
def test_cross_every_chooses_the_blocks_that_attend_to_the_codes(every, attending):
    build = network_class("diffusion")
    config = build.Config(width=16, blocks=3, heads=2, cross_every=every)
    weights = build(config, ClipVocabulary(), torch.randn(8, 5), 2).state_dict()
    assert [int(key.split(".")[3]) for key in weights if "cross_out.weight" in key] == attending
