"""A model that is handed on: as a zip, or through the Hub."""

import shutil
from pathlib import Path
from unittest.mock import Mock

import huggingface_hub
import pytest
import torch

import captionlab
from captionlab import UserError
from captionlab.cli import main
from captionlab.data.store import bundled, find_checkpoint
from captionlab.ui.admin.workspace import Workspace
from captionlab.vision.encoder import Encoded
from tests.made_up import make_cub

RUN = Path(__file__).parents[1] / "fixtures" / "run-format-1"


def written(name):
    photo = Encoded(torch.arange(256), key=1)
    return captionlab.load(name).generate([photo], seed=1)[0].caption


def zipped(tmp_path, *folders):
    for folder in folders:
        shutil.copytree(RUN / "last", tmp_path / "packed" / folder, dirs_exist_ok=True)
    return Path(shutil.make_archive(tmp_path / "my model", "zip", tmp_path / "packed"))


@pytest.mark.parametrize("folders", [["."], ["my run"], ["run/best", "run/last"]])
def test_a_zip_loads_and_imports_as_its_folder_does(tmp_path, folders):
    archive = zipped(tmp_path, *folders)
    (tmp_path / "runs").mkdir()
    job = Workspace(tmp_path / "runs").add_model(archive)
    assert (job.name, job.status().state) == ("my-model", "imported")
    assert written(str(archive)) == written(job.folder) == written(RUN / "last")


def test_a_zip_of_two_models_or_none_is_named(tmp_path):
    with pytest.raises(UserError, match="my model.zip holds both one and two"):
        captionlab.load(zipped(tmp_path, "one", "two"))
    for weights in tmp_path.rglob("*.safetensors"):
        weights.unlink()
    with pytest.raises(UserError, match="my model.zip holds no model"):
        captionlab.load(zipped(tmp_path))


def test_a_hub_id_fetches_only_a_checkpoints_files(monkeypatch):
    def snapshot(repository, revision, allow_patterns, local_files_only):
        if (repository, revision) != ("someone/birds", "v2"):
            raise OSError("404")
        assert {Path(name).suffix for name in allow_patterns} == {".json", ".safetensors", ".md"}
        return str(RUN / "last")

    monkeypatch.setattr(huggingface_hub, "snapshot_download", snapshot)
    assert written("someone/birds@v2") == written(RUN / "last")
    with pytest.raises(UserError, match="Hub cannot be reached, or shows no model") as fault:
        captionlab.load("someone/else")
    assert "captionant" in str(fault.value) and "locator" not in str(fault.value)


@pytest.fixture
def desk(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    monkeypatch.setenv("USERPROFILE", str(tmp_path / "home"))
    return tmp_path


def files_in(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_a_typed_name_means_ones_own_folder_and_a_default_never_does(desk, monkeypatch):
    for name in ("mc-diffusion", "tokenizer"):
        shutil.copytree(RUN, desk / name)
    own = captionlab.load(RUN).parameter_count
    assert (
        captionlab.load("mc-diffusion").parameter_count == own != captionlab.load().parameter_count
    )
    find = Mock(side_effect=UserError("It has been chosen."))
    monkeypatch.setattr("captionlab.models.captioner.find_checkpoint", find)
    study = ["study", "masks", f"--data={make_cub(desk / 'cub')}"]
    assert main([*study, "--model=mc-diffusion"]) == main(study) == 1
    typed, default = (call.args[0] for call in find.call_args_list)
    assert find_checkpoint(typed).resolve().parent == desk / "mc-diffusion"
    assert find_checkpoint(default) == bundled("checkpoints") / "mc-diffusion"


def test_a_run_outranks_the_model_that_was_saved_in_its_folder_before(desk):
    captionlab.load().save("mine")
    shutil.copytree(RUN, desk / "mine", dirs_exist_ok=True)
    archive = shutil.make_archive("mine", "zip", desk / "mine")
    assert written("mine") == written(archive) == written(RUN)


def test_save_replaces_no_other_model_unless_it_is_told_to(desk):
    model, other = captionlab.load(RUN), captionlab.load("autoregressive")
    shutil.copytree(RUN, desk / "run")
    other.save("saved")
    (desk / "config.json").write_text('{"mine": true}')
    before = files_in(desk)
    for folder in (".", "run", "run/last", "saved", "config.json"):
        with pytest.raises(UserError, match="overwrite=True|training run|cannot be written"):
            model.save(folder)
    assert files_in(desk) == before
    model.save("saved", overwrite=True)
    assert written("saved") == written(RUN) and captionlab.load("saved").card != other.card


def test_a_model_is_saved_over_itself_and_notes_on_it_stay(desk):
    model = captionlab.load(RUN)
    model.save("~/copy")
    notes = captionlab.load("~/copy").card + "My notes"
    (desk / "home/copy/README.md").write_text(notes, "utf-8")
    model.defaults = model.defaults.replace(gamma=7)
    model.save("~/copy")
    again = captionlab.load(desk / "home/copy")
    assert (again.defaults.gamma, again.card) == (7, notes) and not (desk / "~").exists()
