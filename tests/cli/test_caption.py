import json
import os
import shutil
import subprocess
import sys

import pytest

import captionlab
from captionlab.cli import COMMANDS, main
from captionlab.subject import subject_named
from captionlab.ui.photos import GALLERY
from tests.made_up import draw_shape, png_header


def test_a_bad_file_does_not_stop_the_others(tmp_path, capsys):
    shutil.copy(GALLERY / "lark.jpg", tmp_path / "a é #1.JPG")
    (tmp_path / "b.jpg").write_text("not a photo")
    draw_shape(1)[0].save(tmp_path / "c.png")
    (tmp_path / ".DS_Store").write_bytes(b"\0")
    assert main(["caption", str(tmp_path), "--json", "--steps", "10", "--seed", "5"]) == 1
    bird, bad, shape = map(json.loads, capsys.readouterr().out.splitlines())
    assert bird["image"] == str(tmp_path / "a é #1.JPG")
    assert bird["caption"] == captionlab.load().caption(GALLERY / "lark.jpg", seed=5, steps=10)
    assert bad.keys() == {"image", "error"}
    assert "b.jpg is not a photo" in bad["error"]
    assert (bird["model"], shape["model"]) == ("mc-diffusion", "everyday")
    assert "notice" not in bird | shape and "bird" not in shape["caption"]


def test_a_chosen_model_stays_chosen_and_any_other_is_named(capsys):
    dog = str(subject_named("everyday").gallery / "dog.jpg")
    assert main(["caption", dog]) == 0
    said = capsys.readouterr()
    assert "dog" in said.out and "Using everyday;" in said.err
    assert main(["caption", dog, "--model=mc-diffusion", "--steps=10"]) == 0
    said = capsys.readouterr()
    assert "dog" not in said.out and "only birds" in said.err and "Using" not in said.err


def test_a_setting_that_one_model_refuses_fails_only_its_photos(capsys):
    photos = [str(subject_named("everyday").gallery / "dog.jpg"), str(GALLERY / "lark.jpg")]
    assert main(["caption", *photos, "--style", "detailed", "--steps", "4", "--json"]) == 1
    dog, lark = map(json.loads, capsys.readouterr().out.splitlines())
    assert "dog.jpg goes to everyday." in dog["error"] and "detailed" in dog["error"]
    assert lark["caption"] and "error" not in lark


def test_a_template_is_filled_in(capsys):
    template = "this bird has a ___ crown and ___ wings"
    assert main(["caption", str(GALLERY / "blackbird.jpg"), "--template", template]) == 0
    assert capsys.readouterr().out == template.replace("___", "black") + "\n"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--gamma", "nan"], "gamma should be a finite number"),
        (["--mask-rate", "2"], "mask_rate should be less than or equal to 1"),
        (["--template", "a ___ crwn"], "Near matches: crown"),
    ],
)
def test_a_bad_option_gets_one_line(arguments, message, capsys, monkeypatch):
    monkeypatch.setattr("captionlab.progress.QUIET_SECONDS", 3600)  # no bar on a slow machine
    assert main(["caption", str(GALLERY / "lark.jpg"), *arguments]) == 1
    (line,) = capsys.readouterr().err.splitlines()
    assert message in line


@pytest.mark.parametrize(
    ("arguments", "message"),
    [([], "limit of 200 megapixels"), (["--seed=-1"], "seed should"), (["--model=x"], "neither")],
)
def test_a_refusal_does_not_wait_for_torch(tmp_path, arguments, message):
    (tmp_path / "huge.png").write_bytes(png_header(20000, 10001))
    command = [sys.executable, "-X", "importtime", "-m", "captionlab", "caption", "huge.png"]
    done = subprocess.run([*command, *arguments], capture_output=True, text=True, cwd=tmp_path)
    imported = {line.rpartition("|")[2].strip() for line in done.stderr.splitlines()}
    assert done.returncode == 1 and message in done.stderr
    assert "argparse" in imported and "torch" not in imported


def test_help_imports_nothing_heavy_and_fits_an_ascii_terminal():
    script = f"""
import contextlib, sys
from captionlab.cli import main
for command in [[], *([name] for name in {list(COMMANDS)})]:
    with contextlib.suppress(SystemExit):
        main([*command, "--help"])
    assert not {{"torch", "gradio", "pandas"}} & sys.modules.keys(), command
"""
    env = os.environ | {"PYTHONIOENCODING": "ascii"}
    done = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, env=env)
    assert done.returncode == 0, done.stderr
    assert done.stdout.count("usage: captionlab") == len(COMMANDS) + 1
