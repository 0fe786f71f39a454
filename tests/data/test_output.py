"""A file that a person named is written whole, and only over the same kind of earlier output."""

import os
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import pytest

from captionlab import UserError
from captionlab.data.output import Occupied, Output, overwriting

posix = pytest.mark.skipif(os.name != "posix", reason="needs symlinks and named pipes")


def test_only_an_unedited_output_of_the_same_kind_is_replaced(tmp_path):
    path = tmp_path / "new" / "scores.csv"
    first = Output(path, "a table")
    assert not path.parent.exists()
    first.write("one")
    Output(path, "a table").write("two")
    assert path.read_text() == "two"
    with pytest.raises(UserError, match="is not a plot"):
        Output(path, "a plot")
    path.write_text("two, with my notes")
    with pytest.raises(UserError, match="is not a table"):
        Output(path, "a table")
    with overwriting(True):
        Output(path, "a plot").write("three")
    assert path.read_text() == "three"
    with pytest.raises(Occupied, match="--force"):
        Output(path, "a table")
    assert {file.name for file in path.parent.iterdir()} == {"scores.csv", ".scores.csv.captionlab"}


def test_an_output_is_known_without_the_cache_and_after_its_folder_has_moved(tmp_path, monkeypatch):
    Output(tmp_path / "here" / "scores.csv", "a table").write("one")
    monkeypatch.setenv("CAPTIONLAB_CACHE", str(tmp_path / "empty"))
    moved = shutil.copytree(tmp_path / "here", tmp_path / "there") / "scores.csv"
    Output(moved, "a table").write("two")
    assert moved.read_text() == "two" and not (tmp_path / "empty").exists()


def test_a_folder_that_windows_denies_is_tried_once(tmp_path, monkeypatch):
    """There `os.access` calls every folder writable, and `tempfile` then tries another name."""
    tries = []

    def denied(path, *_, **__):
        tries.append(path)
        assert len(tries) < 5
        raise PermissionError(13, "Permission denied")

    with monkeypatch.context() as patch, pytest.raises(UserError, match="permission denied"):
        patch.setattr("tempfile._os", SimpleNamespace(**vars(os) | {"name": "nt", "open": denied}))
        patch.setattr(os, "open", denied)
        Output(tmp_path / "scores.csv", "a table")
    assert len(tries) == 1


def test_a_file_that_appears_during_the_work_is_kept(tmp_path):
    output = Output(tmp_path / "plot.html", "a plot")
    output.path.write_text("mine")
    with pytest.raises(UserError, match="exists"):
        output.write("theirs")
    assert output.path.read_text() == "mine"


def test_a_failed_write_keeps_the_earlier_output(tmp_path, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    output = Output(tmp_path / "plot.html", "a plot")
    output.write("good")
    monkeypatch.setattr(os, "fsync", full)
    with pytest.raises(UserError, match="no space left"):
        output.write("better")
    assert output.path.read_text() == "good" and not list(tmp_path.glob("*.partial"))


@pytest.mark.parametrize("name, message", [("", "is a folder"), ("file/x", "cannot be written")])
def test_a_bad_path_is_refused_before_the_work(tmp_path, name, message):
    (tmp_path / "file").touch()
    with pytest.raises(UserError, match=message):
        Output(tmp_path / name, "a plot")


def test_a_growing_file_has_one_writer_and_resumes_anywhere(tmp_path, monkeypatch):
    def log():
        return Output(tmp_path / "log", "a log", lambda path: path.read_text().startswith("log"))

    with log().locked() as output:
        output.write("log\n")
        output.append("1")
        monkeypatch.setenv("CAPTIONLAB_CACHE", str(tmp_path / "another cache"))
        with pytest.raises(UserError, match="Another command"), log().locked():
            pass
    with log().locked() as output:
        output.append("2")
    assert output.path.read_text() == "log\n1\n2\n"


def test_a_tilde_is_the_home_folder(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("USERPROFILE", str(tmp_path))
    Output("~/x.csv", "a table").write("γ")
    assert (tmp_path / "x.csv").read_bytes() == "γ".encode()


@posix
def test_a_symlink_a_pipe_and_permissions_stay(tmp_path):
    (tmp_path / "link").symlink_to("target")
    Output(tmp_path / "link", "a table").write("one")
    (tmp_path / "target").chmod(0o600)
    Output(tmp_path / "link", "a table").write("two")
    assert (tmp_path / "link").is_symlink() and (tmp_path / "target").read_text() == "two"
    assert (tmp_path / "target").stat().st_mode & 0o777 == 0o600

    os.mkfifo(pipe := tmp_path / "pipe")
    with ThreadPoolExecutor() as pool:
        heard = pool.submit(pipe.read_text)
        Output(pipe, "a table").write("three")
    assert heard.result() == "three" and pipe.is_fifo()


@posix
def test_redirected_standard_output_keeps_its_order(tmp_path):
    program = (
        "from captionlab.data.output import Output\n"
        "print(1); Output('/dev/stdout', 'a table').write('2\\n'); print(3)"
    )
    with (tmp_path / "out").open("w") as file:
        subprocess.run([sys.executable, "-c", program], stdout=file, check=True)
    assert (tmp_path / "out").read_text() == "1\n2\n3\n"
