"""A run that is stopped, killed or begun again loses nothing, and ends as an unbroken one does."""

import errno
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
import torch

import captionlab
from captionlab import UserError
from captionlab.train.loop import train
from captionlab.train.recipe import load_recipe
from captionlab.train.run import RunFolder
from tests.made_up import make_dataset
from tests.quick_runs import arguments, break_at, losses, quick, weights
from tests.tiny import QUICK


def test_after_sigkill_the_same_command_ends_on_the_same_weights(shapes, tmp_path):
    longer = ["train.steps=60", "train.validate_every=30"]
    command = [sys.executable, "-m", "captionlab", "train"]
    run = RunFolder(tmp_path / "killed")
    with subprocess.Popen([*command, *arguments(shapes, run.folder, *longer)]) as child:
        while len(run.metrics()) < 8:
            assert child.poll() is None
            time.sleep(0.005)
        child.send_signal(signal.SIGSTOP)
        with pytest.raises(UserError, match="Another trainer"):
            quick(shapes, run.folder, *longer)
        assert run.is_training()
        child.kill()
    assert len(run.metrics()) < 60
    assert not run.is_training()
    with (run.folder / "metrics.jsonl").open("a") as file:
        file.write('{"step": 9')
    quick(shapes, run.folder, *longer)
    whole = quick(shapes, tmp_path / "whole", *longer)
    assert torch.equal(weights(run), weights(whole))
    assert losses(run) == losses(whole)


def test_sigterm_saves_the_step_in_hand(shapes, unbroken, tmp_path, monkeypatch):
    break_at(monkeypatch, 5, lambda found: signal.raise_signal(signal.SIGTERM) or found)
    assert not train(load_recipe("smoke", QUICK), shapes, tmp_path)
    assert RunFolder(tmp_path).load_state()["step"] == 5
    assert torch.equal(weights(quick(shapes, tmp_path)), weights(unbroken))


def test_nan_stops_and_keeps_the_last_good_checkpoint(shapes, tmp_path, monkeypatch):
    break_at(monkeypatch, 8, lambda found: {"loss": found["loss"] * torch.nan})
    with pytest.raises(UserError, match="NaN or infinite at step 8"):
        quick(shapes, tmp_path)
    assert RunFolder(tmp_path).load_state()["step"] == 6
    assert all(p.isfinite().all() for p in captionlab.load(tmp_path / "last").network.parameters())


def test_a_full_disk_stops_and_resumes(shapes, unbroken, tmp_path, monkeypatch):
    real = Path.write_bytes

    def filling(path, data):
        if "state" in path.name and len(RunFolder(tmp_path).metrics()) > 6:
            real(path, data[:100])
            raise OSError(errno.ENOSPC, "No space left on device")
        return real(path, data)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "write_bytes", filling)
        with pytest.raises(UserError, match="The disk is full"):
            quick(shapes, tmp_path)
    assert RunFolder(tmp_path).load_state()["step"] == 6
    assert not list(tmp_path.rglob("*.partial"))
    assert torch.equal(weights(quick(shapes, tmp_path)), weights(unbroken))


def test_a_resume_with_another_recipe_or_dataset_is_refused(shapes, unbroken, tmp_path):
    before = losses(unbroken)
    with pytest.raises(UserError, match="begun with train.seed = 0, not 1"):
        quick(shapes, unbroken.folder, "train.seed=1")
    with pytest.raises(UserError, match="begun with the recipe = 'smoke', not 'quickstart'"):
        train(load_recipe("quickstart", QUICK), shapes, unbroken.folder)
    with pytest.raises(UserError, match="begun with data.captions = 2, not 4"):
        train(load_recipe("smoke", QUICK[:2]).pinned(), shapes, unbroken.folder)
    with pytest.raises(UserError, match="begun on other photos or captions"):
        quick(make_dataset(tmp_path, photos=12), unbroken.folder)
    assert losses(unbroken) == before


def test_a_finished_run_without_its_state_is_never_trained_over(shapes, unbroken, tmp_path):
    folder = shutil.copytree(unbroken.folder, tmp_path / "run")
    (folder / "state.pt").write_bytes(b"cut")
    with pytest.raises(UserError, match=r"damaged.*init=.*last.*--force"):
        quick(shapes, folder)
    (folder / "state.pt").unlink()
    before = {path: path.read_bytes() for path in folder.rglob("*.*") if path.suffix != ".lock"}
    with pytest.raises(UserError, match="cannot be resumed, and holds best, last"):
        quick(shapes, folder)
    assert all(path.read_bytes() == held for path, held in before.items())


def test_overwrite_resumes_what_it_can_and_otherwise_begins_again(
    shapes, unbroken, tmp_path, monkeypatch
):
    def forced(*changes, data=shapes):
        return train(load_recipe("smoke", [*QUICK, *changes]), data, run.folder, overwrite=True)

    run = RunFolder(shutil.copytree(unbroken.folder, tmp_path / "run"))
    (run.folder / "notes.txt").write_text("mine")
    assert forced()
    for changes, data, cause in [
        ([f"init={run.folder}"], shapes, "would delete its own init"),
        (["train.seed=1"], tmp_path / "mistyped", "does not exist"),
    ]:
        with pytest.raises(UserError, match=cause):
            forced(*changes, data=data)
    assert run.metrics() == unbroken.metrics()  # Even the times are those of the first start.
    assert forced("train.steps=2") and len(run.metrics()) == 2
    assert forced("train.steps=2", data=make_dataset(tmp_path / "fewer", photos=12))
    assert run.info()["photos"]["train"] == 10 and (run.folder / "notes.txt").read_text() == "mine"


def test_a_run_that_ended_before_its_first_state_starts_again(shapes, tmp_path, monkeypatch):
    with monkeypatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(RunFolder, "save_state", lambda *_: 1 / 0)
        quick(shapes, tmp_path)
    assert RunFolder(tmp_path).checkpoints() == ["last"]
    assert len(quick(shapes, tmp_path).metrics()) == 12


@pytest.mark.parametrize("line", ["{garbled", "[1]", '{"loss": 1}', "[" * 2000])
def test_a_garbled_metrics_line_is_named(tmp_path, line):
    (tmp_path / "metrics.jsonl").write_text(f'{{"step": 1}}\n{line}\n')
    with pytest.raises(UserError, match="Line 2 of .*metrics.jsonl is garbled"):
        RunFolder(tmp_path).metrics()
