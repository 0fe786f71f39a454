from contextlib import suppress

import pytest

from captionlab import UserError
from captionlab.train.recipe import load_recipe, recipe_names
from captionlab.train.tasks import resolve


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
        ("train.betas=[0.9,1.0]", "train.betas.1 should be less than 1"),
        (f"train.seed={10**19}", "train.seed should be less than"),
        ("train.batch_size=1000000000", "train.batch_size should be less than"),
        ("data={consensus=0.6,detailed=0.5}", r"^data.consensus \(0.6\) \+ .* at most 1.$"),
        ("format=9", "Upgrade captionlab"),
        ("kind=gan", "kind is one of"),
        ("steps", "looks like train.steps=500"),
    ],
)
def test_a_mistake_is_named(override, message):
    with pytest.raises(UserError, match=message):
        resolve(load_recipe("smoke", [override]))


@pytest.mark.parametrize(
    ("override", "shares"),
    [
        ("data.consensus=0.5", [0.5, 0.5, 0.1, 0.5, 0.3]),
        ("data.consensus=0.1", [0.1, 0.7, 0.1, 0.5, 0.3]),
        ("masking.blocks=0.6", [0.2, 0.7, 0.6, 0.25, 0.15]),
        ("masking.masks.salient=0.8", [0.2, 0.7, 0.05, 0.8, 0.15]),
    ],
)
def test_a_share_that_is_set_is_obeyed_and_the_others_shrink(tmp_path, override, shares):
    (tmp_path / "base.toml").write_text(
        'kind = "diffusion"\ndata = {consensus = 0.2, detailed = 0.7}\n'
        "masking = {blocks = 0.1, masks = {salient = 0.5, scattered = 0.3}}"
    )
    (tmp_path / "mine.toml").write_text(f'extends = "base.toml"\n{override}')
    for recipe in (
        load_recipe(tmp_path / "base.toml", [override]),
        load_recipe(tmp_path / "mine.toml"),
    ):
        assert list(recipe.shares().values()) == pytest.approx(shares)


def test_a_mistyped_recipe_gets_a_suggestion():
    with pytest.raises(UserError, match="Did you mean smoke"):
        load_recipe("smok")


@pytest.mark.parametrize("deep", ["a = " + "[" * 2000 + "]" * 2000, "model" + ".a" * 2000 + " = 1"])
def test_a_recipe_nested_too_deeply_is_named(tmp_path, deep):
    (tmp_path / "deep.toml").write_text(f'kind = "diffusion"\n{deep}')
    with pytest.raises(UserError, match="nests its tables or lists too deeply"):
        load_recipe(tmp_path / "deep.toml")


def test_every_key_of_free_text_is_known_as_a_path_or_as_none():
    texts = [key for key, value in load_recipe("finetune").flat().items() if isinstance(value, str)]
    no_paths = {"kind", "description", "data.subject"}
    taken = set()
    for key in set(texts) - no_paths:
        with suppress(UserError):  # It is one of a few words.
            recipe = load_recipe("finetune", [f"{key}=/home/me/thing"])
            assert recipe.paths() == {key: "/home/me/thing"}
            assert recipe.without_folders().flat()[key] == "thing"
            taken.add(key)
    assert taken >= {"init", "data.teacher", "data.vqgan_table"}
    assert not load_recipe("finetune", ["data.tokenizer=vqgan", "data.teacher=everyday"]).paths()


def test_a_recipe_of_the_first_release_counts_its_styles(tmp_path):
    (path := tmp_path / "recipe.toml").write_text('kind = "diffusion"\nmodel = {styles = 2}')
    assert resolve(load_recipe(path)).model["styles"] == ["human", "consensus"]
