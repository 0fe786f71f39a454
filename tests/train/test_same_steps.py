"""Processes, memory and precision change how a step is taken, and not what it learns."""

import subprocess
import sys

import pytest
import torch

from captionlab import UserError
from captionlab.data.store import bundled
from captionlab.train.run import RunFolder
from captionlab.train.tasks.captioner import CaptionerTask
from tests.quick_runs import arguments, losses, quick, weights


def test_two_processes_and_accumulation_match_one_process(shapes, tmp_path):
    # Adam turns the rounding noise of a zero gradient into whole steps, so losses are compared.
    odd = "train.batch_size=7"
    one = quick(shapes, tmp_path / "one", odd)
    command = [sys.executable, bundled("training") / "launch.py", "--processes=2"]
    command += arguments(shapes, tmp_path / "two", odd)
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0 and done.stderr.count("Finished") == 1, done.stderr
    assert "Effective batch size: 7 photos, over 2 process" in done.stderr, done.stderr
    accumulated = quick(shapes, tmp_path / "accumulated", odd, "train.accumulation=3")
    for other in (RunFolder(tmp_path / "two"), accumulated):
        assert dict(losses(other)) == pytest.approx(dict(losses(one)), rel=1e-3)
        assert (weights(other) - weights(one)).abs().quantile(0.95) < 1e-4


def run_out_of_memory(monkeypatch, when, module):
    """Raise CUDA's error in the passes that `when(call, size)` picks. Returns their sizes."""
    real, sizes = CaptionerTask.losses, []

    def losses(task, indices, *rest):
        sizes.append(len(indices))
        if when(len(sizes), len(indices)):
            raise torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB")
        return real(task, indices, *rest)

    losses.__module__ = module  # A plugin's errors are wrapped.
    monkeypatch.setattr(CaptionerTask, "losses", losses)
    return sizes


@pytest.mark.parametrize("module", ["captionlab.own", "plugin"])
def test_a_batch_that_does_not_fit_is_split_with_the_same_result(
    shapes, unbroken, tmp_path, monkeypatch, capsys, module
):
    """The first step fits two photos. The second runs out half way, with a gradient in hand."""
    sizes = run_out_of_memory(monkeypatch, lambda call, size: size > 2 or call in (5, 7), module)
    split = quick(shapes, tmp_path)
    assert sizes == [4, *[2] * 6, *[1] * 44]
    assert "now takes 4 passes of up to 1 photos. Its batch is still 4." in capsys.readouterr().err
    assert dict(losses(split)) == pytest.approx(dict(losses(unbroken)), rel=1e-3)
    assert (weights(split) - weights(unbroken)).abs().quantile(0.95) < 1e-4


def test_a_model_that_does_not_fit_one_photo_is_named(shapes, tmp_path, monkeypatch):
    run_out_of_memory(monkeypatch, lambda *_: True, "captionlab.own")
    with pytest.raises(UserError, match="even one photo"):
        quick(shapes, tmp_path)


def test_bf16_stays_near_float32(shapes, unbroken, tmp_path):
    mixed = quick(shapes, tmp_path, "train.precision=bf16")
    assert losses(mixed) != losses(unbroken)
    assert dict(losses(mixed)) == pytest.approx(dict(losses(unbroken)), rel=0.05)
