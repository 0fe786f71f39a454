"""Which settings act on a model, and those that a model carries."""

import random

import pytest

import captionlab
from captionlab.cli import main
from captionlab.data.store import bundled, read_config, shipped_names
from captionlab.models.captioner import NETWORKS
from captionlab.models.settings import FAST, Settings
from captionlab.train.loop import train
from captionlab.train.recipe import load_recipe
from tests.made_up import make_dataset
from tests.models.test_format_2 import PHOTOS, load
from tests.tiny import QUICK

VALUES = {
    "guidance": ["none", "classifier-free", "masked", "masked-contrast", "once"],
    "gamma": [0, 1, 3],
    "mask_rate": [0, 0.5, 1],
    "mask": ["scattered", "salient", "region"],
    "top_p": [0, 0.5, 1],
    "temperature": [0, 1],
    "sampler": ["thesis", "surest", "threshold", "block", "maskgit"],
    "steps": [3, 5],
    "order": ["random", "confidence"],
    "mix": ["x0", "posterior"],
    "redraw": ["on-change", "every-step"],
    "search": ["greedy", "nucleus", "beam"],
    "beams": [1, 3],
    "seed": [0, 1],
}


@pytest.mark.parametrize("name", ["untimed", "autoregressive"])
def test_a_setting_that_is_not_said_to_act_changes_no_caption(name):
    model, chooser = load(name), random.Random(0)

    def captions(seed, **values):
        return [result.caption for result in model.generate(PHOTOS[:1], Settings(**values), seed)]

    for _ in range(30):
        values = {key: chooser.choice(choices) for key, choices in VALUES.items()}
        acting = Settings(**{k: v for k, v in values.items() if k != "seed"}).acting(model.kind)
        idle = chooser.choice([key for key in VALUES if key not in acting])
        for key in {idle, "seed"} - set(acting):
            other = chooser.choice([value for value in VALUES[key] if value != values[key]])
            assert captions(**values | {key: other}) == captions(**values), (key, values)


def test_the_seed_acts_on_a_beam_under_a_random_mask_and_not_under_the_salient_one():
    beam = Settings(search="beam", guidance="masked-contrast", gamma=3, mask_rate=0.5)
    assert "seed" in beam.acting("autoregressive")
    assert "seed" not in beam.replace(mask="salient").acting("autoregressive")
    assert "seed" not in beam.replace(gamma=1).acting("autoregressive")


def test_a_model_s_settings_show_only_what_acts():
    """The first has an `order` in its checkpoint, which its sampler ignores."""
    diffusion, autoregressive = load("untimed").defaults, load("autoregressive").defaults
    assert "sampler='surest'" in repr(diffusion) and "beams=3" in repr(autoregressive)
    assert not any(name in str(diffusion) for name in ("order", "beams", "pins", "redraw"))
    assert not any(name in repr(autoregressive) for name in ("sampler", "steps", "top_p", "hold"))
    changed = repr(diffusion.replace(sampler="thesis", template="a ___"))
    assert "order='remask'" in changed and "template='a ___'" in changed


@pytest.mark.parametrize("name", shipped_names(NETWORKS))
def test_a_shipped_model_has_the_settings_of_its_recipe(name):
    stored, recipe = read_config(bundled("checkpoints") / name), load_recipe(name)
    defaults = Settings.parse(stored["defaults"])
    # Where a recipe names no style, training takes one of those that the dataset has.
    assert defaults == Settings.parse({"style": defaults.style} | recipe.sampling)
    assert stored.get("fast", FAST) == FAST | recipe.fast
    assert defaults.order == "random"  # so that `--sampler thesis` is Algorithm 2


def test_a_model_s_fast_settings_go_from_its_recipe_to_the_flag(tmp_path, capsys):
    data, run = make_dataset(tmp_path / "data"), tmp_path / "run"
    own = ["train.steps=1", "fast.sampler=maskgit", "fast.steps=2", "fast.temperature=3"]
    train(load_recipe("smoke", [*QUICK, *own]), data, run)
    model, photo = captionlab.load(run), next(data.rglob("*.jpg"))
    expected = model.caption(photo, sampler="maskgit", steps=2, temperature=3, top_p=1)
    assert expected == model.caption(photo, fast=True, top_p=1)
    assert expected != model.caption(photo, top_p=1, **FAST)
    capsys.readouterr()
    assert main(["caption", str(photo), f"--model={run}", "--fast", "--top-p=1"]) == 0
    assert capsys.readouterr().out.strip() == expected
    with pytest.raises(captionlab.UserError, match=r"no setting fast\.stps"):
        train(load_recipe("smoke", [*QUICK, "fast.stps=2"]), data, tmp_path / "other")


def test_a_checkpoint_without_fast_settings_gets_those_of_its_release():
    defaults = load("untimed").defaults
    then = defaults.replace(sampler="surest", steps=4, ending=0.3, temperature=0)
    assert defaults.replace(fast=True) == then
