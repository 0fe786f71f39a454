"""No output overwrites an input, or another output."""

import shutil
from pathlib import Path

import pytest
from filelock import FileLock

from captionlab.cli import main
from tests.made_up import make_dataset

FIXTURES = Path(__file__).parents[1] / "fixtures"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    make_dataset(tmp_path / "data", photos=6)
    shutil.copy(FIXTURES / "run-format-1-sweep.jsonl", tmp_path / "sweep.jsonl")
    shutil.copytree(FIXTURES / "run-format-1" / "last", tmp_path / "model")
    (tmp_path / "link.csv").symlink_to("sweep.jsonl")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "command, message",
    [
        ("sweep --show sweep.jsonl --csv ./sweep.jsonl", "which --show reads"),
        ("sweep --show sweep.jsonl --csv link.csv", "which --show reads"),
        ("sweep --data data --out new --csv data/../new", "--out and --csv are both"),
        ("sweep --data data --out new --csv data/metadata.csv", "part of the dataset"),
        ("evaluate --data data --save sweep.jsonl --compare sweep.jsonl", "which --compare reads"),
        ("evaluate --data data --save data/shape-1.jpg", "part of the dataset"),
        ("evaluate --data data --model model --save model/config.json", "part of a model"),
        ("race --data data/metadata.csv --out data/metadata.csv", "which --data reads"),
    ],
)
def test_it_is_refused_and_nothing_changes(folder, capsys, command, message):
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    assert main(command.split()) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before


def test_a_sweeps_lock_lies_beside_it_whatever_the_cache(folder, capsys):
    with FileLock(folder / ".new.lock"):
        assert main("sweep --data data --model model --out new --judge none".split()) == 1
    assert "Another sweep is writing" in capsys.readouterr().err
