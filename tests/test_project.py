"""The README's examples run, the docs' links lead somewhere, and the packaging agrees."""

import os
import re
import shlex
import shutil
import subprocess
import tomllib
from pathlib import Path

import pytest

from captionlab import __version__
from captionlab.cli import COMMANDS, main
from captionlab.ui.photos import GALLERY
from tests.made_up import make_cub, make_dataset

ROOT = Path(__file__).parents[1]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("checkpoints/*/README.md")]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / page).read_text("utf-8"), re.S)


@pytest.fixture
def desk(tmp_path, monkeypatch):
    shutil.copy(GALLERY / "blackbird.jpg", tmp_path / "bird.jpg")
    monkeypatch.chdir(tmp_path)
    return tmp_path


def test_the_readme_s_commands_run(desk, capsys):
    make_dataset(desk / "my-photos")
    lines = [line for block in blocks("README.md", "sh") for line in block.splitlines()]
    commands = [shlex.split(line)[1:] for line in lines if line.startswith("captionlab ")]
    assert {"caption", "train", "evaluate"} <= {command[0] for command in commands}
    shorter = {"train": ["--set", "train.steps=2"], "evaluate": ["--judge=matcher", "--no-java"]}
    for command in commands:
        assert main([*command, *shorter.get(command[0], [])]) == 0, command
    assert "black" in capsys.readouterr().out.splitlines()[0]


@pytest.mark.parametrize("page", ["README.md", "docs/reference.md", "docs/extending.md"])
def test_the_python_examples_run(page, desk, capsys, own_tables):
    make_cub(desk / "CUB")
    exec("\n".join(blocks(page, "python")), {})
    assert "black" in capsys.readouterr().out


def test_the_example_of_a_sweep_runs(desk, capsys):
    make_cub(desk / "CUB")
    exec("\n".join(blocks("docs/sweeps.md", "python")), {})
    assert "maskgit, steps 8 & " in capsys.readouterr().out and (desk / "curves.html").is_file()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_to_files_and_headings(page):
    for target, heading in re.findall(r"]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        path = page.parent / target if target else page
        assert path.exists(), target
        if heading:
            titles = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.M)
            assert heading in [re.sub(r"[^\w -]", "", t).replace(" ", "-") for t in titles]


def test_requirements_agree_with_pyproject():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    listed = (ROOT / "requirements.txt").read_text().splitlines()[1:]
    assert listed == project["dependencies"]


def test_the_citation_and_the_changelog_agree_with_the_version():
    assert f"\nversion: {__version__}\n" in (ROOT / "CITATION.cff").read_text()
    upgrades = re.findall(r"^## From (.*)", (ROOT / "CHANGELOG.md").read_text("utf-8"), re.M)
    releases = [tuple(map(int, version.split("."))) for version in (__version__, *upgrades)]
    assert releases == sorted(set(releases), reverse=True)


def test_the_manual_groups_the_commands_as_help_does(capsys):
    with pytest.raises(SystemExit):
        main(["--help"])
    listed = re.findall(r"^([A-Z].*):\n((?:  .*\n)+)", capsys.readouterr().out, re.M)
    by_help = {title: re.findall(r"^  (\w+)", lines, re.M) for title, lines in listed}
    page = (ROOT / "docs/reference.md").read_text("utf-8")
    tables = re.findall(r"^\| ([A-Z].*?) \|.*\n\|-.*\n((?:\| `.*\n)+)", page, re.M)
    by_manual = {title: re.findall(r"^\| `(\w+)", rows, re.M) for title, rows in tables}
    assert [name for names in by_help.values() for name in names] == list(COMMANDS)
    assert by_help.items() <= by_manual.items()


@pytest.mark.skipif(os.name == "nt", reason="a shell script")
def test_a_rebuild_leaves_the_shipped_tokenizer_alone(tmp_path):
    """The stand-in for the command writes a checkpoint where `--out`, its sixth word, says."""
    shutil.copytree(ROOT / "training", tmp_path / "training")
    (shipped := tmp_path / "checkpoints" / "tokenizer").mkdir(parents=True)
    command = tmp_path / "captionlab"
    command.write_text(
        '#!/bin/sh\ntest -f "training/$2.toml" && mkdir -p "$6/best" && cd "$6/best" && '
        "touch config.json model.safetensors"
    )
    command.chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}{os.pathsep}{os.environ['PATH']}"}
    subprocess.run(
        ["bash", "training/rebuild.sh", "CUB"], cwd=tmp_path, env=environment, check=True
    )
    assert (tmp_path / "runs/rebuild/tokenizer/best/config.json").exists()
    assert list(shipped.parent.rglob("*")) == [shipped]
