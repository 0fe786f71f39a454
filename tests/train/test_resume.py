"""Runs that earlier releases began, under shipped recipes that have changed since."""

import zipfile
from pathlib import Path

import pytest

import captionlab
from captionlab.cli import main
from captionlab.train.run import RunFolder
from tests.made_up import add_part_points, describe_as_birds, make_cub

# Each was stopped after step 9 of the command that `resume` gives. Never remake them.
STOPPED = Path(__file__).parents[1] / "fixtures" / "stopped-runs.zip"
SMALL = (
    "data.min_count=1 train.steps=12 train.batch_size=4 train.warmup=2 train.validate_every=4 "
    "model.length=10 model.blocks=1 model.width=8"
)
SMALL_CAPTIONANT = (
    "model.word_size=4 model.feature_size=8 model.mapper_width=8 model.discriminator_width=8 "
    "model.discriminator_blocks=1 model.memory=16"
)


@pytest.fixture(scope="module")
def cub(tmp_path_factory):
    folder = make_cub(tmp_path_factory.mktemp("cub"))
    add_part_points(folder)
    describe_as_birds(folder)
    return folder


def stopped(name, folder):
    with zipfile.ZipFile(STOPPED) as runs:
        runs.extractall(folder, [file for file in runs.namelist() if file.startswith(name)])
    return RunFolder(folder / name)


def resume(recipe, cub, run, *changes):
    own = SMALL_CAPTIONANT.split() if recipe == "captionant" else []
    places = ["--data", str(cub), "--out", str(run.folder)]
    return main(["train", recipe, *places, "--set", *SMALL.split(), *own, *changes])


@pytest.mark.parametrize("recipe", ["mc-diffusion", "captionant"])
@pytest.mark.parametrize("release", ["1defe1b", "11f23b8"])
def test_the_same_command_resumes_under_the_stored_recipe(release, recipe, cub, tmp_path):
    run = stopped(f"{release}-{recipe}", tmp_path)
    records, stored, model = run.metrics(), run.recipe(), captionlab.load(run.folder / "last")
    assert resume(recipe, cub, run) == 0
    assert run.metrics()[:9] == records and run.metrics()[-1]["step"] == 12
    assert run.metrics()[-1]["lr"] == pytest.approx(stored.train.final_learning_rate)
    after = captionlab.load(run.folder / "last")
    assert (after.config, after.defaults) == (model.config, model.defaults)
    assert after.vocabulary.to_config() == model.vocabulary.to_config()
    assert [record["step"] for record in run.scores()] == [12]  # The formula has changed.


def test_only_what_the_command_sets_is_compared(cub, tmp_path, capsys):
    run = stopped("1defe1b-mc-diffusion", tmp_path)
    for recipe, changes, cause in [
        ("mc-diffusion", ["data.consensus=0.18"], "data.consensus = 0.7, not 0.18"),
        ("mc-diffusion", ["model.dropout=0.2"], "model.dropout = 0.0, not 0.2"),
        ("captionant", [], "kind = 'diffusion', not 'captionant'"),
    ]:
        assert resume(recipe, cub, run, *changes) == 1
        assert cause in capsys.readouterr().err
    assert main(["train", "mc-diffusion", "--data", str(cub), "--out", str(run.folder)]) == 0
    assert len(run.metrics()) == 12
