"""A fault in the machine's set-up ends in one line, as one in the input does."""

import os
import subprocess
import sys

import pytest
import torch

from captionlab import UserError
from captionlab.cli import main
from captionlab.hardware import best_device
from tests.made_up import make_dataset


def test_a_cache_that_cannot_be_written_is_named(tmp_path, monkeypatch, capsys):
    (tmp_path / "file").touch()
    monkeypatch.setenv("CAPTIONLAB_CACHE", str(tmp_path / "file" / "cache"))
    assert main(["check", str(make_dataset(tmp_path / "shapes", photos=3))]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "not a directory" in line and "Set CAPTIONLAB_CACHE" in line


def test_any_other_refusal_of_the_system_names_its_file(capsys):
    assert main(["check", "x" * 300]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert "x" * 300 in line


def test_a_reader_that_has_left_is_no_fault():
    reader, writer = os.pipe()
    os.close(reader)
    command = [sys.executable, "-m", "captionlab", "sweep", "--show"]
    done = subprocess.run(command, stdout=writer, stderr=subprocess.PIPE)
    os.close(writer)
    assert (done.returncode, done.stderr) == (141, b"")


@pytest.mark.parametrize("chosen", ["gpu", "cuda"])
def test_a_device_that_is_not_here_is_named(chosen, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    monkeypatch.setenv("CAPTIONLAB_DEVICE", chosen)
    with pytest.raises(UserError, match=f"CAPTIONLAB_DEVICE is {chosen}, and here it can be .*cpu"):
        best_device.__wrapped__()


@pytest.mark.parametrize(("chosen", "used"), [("", "cuda"), ("CPU", "cpu")])
def test_a_gpu_is_used_unless_the_cpu_is_asked_for(chosen, used, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setenv("CAPTIONLAB_DEVICE", chosen)
    assert best_device.__wrapped__().type == used
