import pytest

from captionlab import UserError
from captionlab.train.recipe import load_recipe, recipe_names
from captionlab.train.task import resolve


@pytest.mark.parametrize("name", recipe_names())
def test_a_shipped_recipe_resolves_and_survives_being_stored(name, tmp_path):
    recipe = resolve(load_recipe(name))
    (tmp_path / "recipe.toml").write_text(recipe.to_toml(), encoding="utf-8")
    assert resolve(load_recipe(tmp_path / "recipe.toml")) == recipe


def test_overrides_win_over_a_file_which_wins_over_its_base(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text('extends = "smoke"\n[train]\nsteps = 7\nseed = 1\n')
    recipe = load_recipe(path, ["train.seed=2", "data.tokenizer=my runs/vq"])
    assert (recipe.train.steps, recipe.train.seed) == (7, 2)
    assert recipe.data.tokenizer == "my runs/vq"
    assert recipe.model == load_recipe("smoke").model


@pytest.mark.parametrize(
    ("override", "message"),
    [
        ("train.stpes=5", "Did you mean train.steps"),
        ("learning_rate=0.1", "Did you mean train.learning_rate"),
        ("model.widht=8", "Did you mean model.width"),
        ("sampling.gama=2", "Did you mean sampling.gamma"),
        ("train.steps=0", "train.steps should be greater than or equal to 1"),
        ("model.heads=5", "multiple of 4 and of model.heads"),
        ("masking.min_rate=nan", "finite"),
        ("format=9", "Upgrade captionlab"),
        ("kind=gan", "kind is one of"),
        ("steps", "looks like train.steps=500"),
    ],
)
def test_a_mistake_is_named(override, message):
    with pytest.raises(UserError, match=message):
        resolve(load_recipe("smoke", [override]))


def test_a_mistyped_recipe_gets_a_suggestion():
    with pytest.raises(UserError, match="Did you mean smoke"):
        load_recipe("smok")


@pytest.mark.parametrize("deep", ["a = " + "[" * 2000 + "]" * 2000, "model" + ".a" * 2000 + " = 1"])
def test_a_recipe_nested_too_deeply_is_named(tmp_path, deep):
    (tmp_path / "deep.toml").write_text(f'kind = "diffusion"\n{deep}')
    with pytest.raises(UserError, match="nests its tables or lists too deeply"):
        load_recipe(tmp_path / "deep.toml")
