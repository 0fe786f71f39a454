"""No command writes over anything but its own earlier output."""

import os
import shutil
from pathlib import Path

import pytest
from filelock import FileLock

from captionlab.cli import main
from tests.made_up import make_dataset

FIXTURES = Path(__file__).parents[1] / "fixtures"
QUICK = "--data data --model model --judge none --no-java"


@pytest.fixture
def folder(tmp_path, monkeypatch):
    make_dataset(tmp_path / "data", photos=6)
    shutil.copy(FIXTURES / "run-format-1-sweep.jsonl", tmp_path / "sweep.jsonl")
    shutil.copytree(FIXTURES / "run-format-1" / "last", tmp_path / "model")
    theirs = (f"theirs/{name}" for name in "index.html run.json metrics.jsonl best/a.bin".split())
    for name in ("mine.html", "mine.csv", "mine.json", "report/table.md", *theirs):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("my own work")
    (tmp_path / "link.csv").symlink_to("sweep.jsonl")
    monkeypatch.chdir(tmp_path)
    return tmp_path


@pytest.mark.parametrize(
    "command, message",
    [
        ("sweep --show sweep.jsonl --csv ./sweep.jsonl", "is not a table"),
        ("sweep --show sweep.jsonl --csv link.csv", "is not a table"),
        ("sweep --show sweep.jsonl --csv mine.csv", "is not a table"),
        ("sweep --show sweep.jsonl --plot mine.html", "is not a plot"),
        ("sweep --show sweep.jsonl --out copy.jsonl", "--table FILE"),
        ("sweep --data data --out new --csv data/../new", "--out and --csv are both"),
        ("sweep --data data --out new --csv data/metadata.csv", "is not a table"),
        ("sweep --data data --out mine.json", "is not a sweep"),
        (f"sweep {QUICK} --out new.jsonl --plot new.html --axes bleu4 clipscore", "no clipscore"),
        ("evaluate --data data --save sweep.jsonl", "is not a file of captions"),
        ("evaluate --data data --save a.jsonl --compare a.jsonl", "--save and --compare are both"),
        ("evaluate --data data --save data/shape-1.jpg", "is not a file of captions"),
        ("evaluate --data data --model model --save model/config.json", "is not a file of"),
        ("race --data data --out mine.json", "is not a sweep"),
        ("race --data data --out model/config.json", "is not a sweep"),
        ("ablate --out report", "is not an ablation's table"),
        ("train smoke --data data --out theirs", "holds best, run.json, metrics.jsonl"),
        ("site theirs", "is not a static page"),
    ],
)
def test_it_is_refused_and_nothing_changes(folder, capsys, command, message):
    before = {path: path.read_bytes() for path in folder.rglob("*.*")}
    assert main(command.split()) == 1
    assert message in capsys.readouterr().err
    assert {path: path.read_bytes() for path in folder.rglob("*.*")} == before


@pytest.mark.parametrize(
    "command",
    [
        f"sweep {QUICK} --out new",
        f"sweep {QUICK} --rescore sweep.jsonl --out new",
        "race --data data --model model --split val --out new",
    ],
)
def test_a_file_that_grows_has_one_writer(folder, capsys, command):
    make_dataset(folder / "data", photos=24)
    with FileLock(folder / ".new.lock"):
        assert main(command.split()) == 1
    assert "Another command is writing" in capsys.readouterr().err


def test_its_own_tables_are_replaced_through_a_link_and_a_failed_plot_costs_nothing(
    folder, monkeypatch
):
    (folder / "latest.csv").symlink_to("scores.csv")
    command = "sweep --show sweep.jsonl --csv latest.csv --table t.tex --plot plot.html".split()
    assert main(command) == main(command) == 0
    assert (folder / "latest.csv").is_symlink() and "cider_low" in Path("scores.csv").read_text()
    assert Path("t.tex").read_text().startswith(r"\begin{tabular}")
    plot = Path("plot.html").read_bytes()

    def fail(*_):
        raise OSError(28, os.strerror(28))

    monkeypatch.setattr("captionlab.evaluation.sweeps.figure.figure_bytes", fail)
    assert main(command) == 1 and Path("plot.html").read_bytes() == plot


@pytest.mark.parametrize(
    "command",
    [
        "sweep --show sweep.jsonl --csv mine.csv",
        f"evaluate {QUICK} --steps 1 --no-baselines --save mine.json",
        f"sweep {QUICK} --steps 1 --no-baselines --modes none --out mine.json",
        f"sweep {QUICK} --steps 1 --no-baselines --modes none --out sweep.jsonl",
    ],
)
def test_force_replaces_what_was_refused_and_is_needed_once(folder, capsys, command):
    path = Path(command.split()[-1])
    before = path.read_bytes()
    assert main(command.split()) == 1 and "--force" in capsys.readouterr().err
    assert main([*command.split(), "--force"]) == main(command.split()) == 0
    assert before not in path.read_bytes()


@pytest.mark.parametrize("command", ["reproduce --data data", "ablate"])
def test_an_experiment_loads_plugins(folder, capsys, command):
    Path("plugin.py").write_text("raise ValueError('it was run')")
    assert main([*command.split(), "--out", "new", "--plugin", "plugin.py"]) == 1
    assert "it was run" in capsys.readouterr().err
