"""What differs on an accelerator, a hosted notebook or Windows, checked without one."""

import subprocess
import sys
from contextlib import contextmanager
from pathlib import Path
from unittest import mock

import gradio as gr
import pytest
import torch

import captionlab
from captionlab import hardware
from captionlab.data.store import write_text
from captionlab.ui import shell
from captionlab.ui.admin import process
from captionlab.ui.shared import Shared


def test_every_model_runs_on_a_pretend_accelerator():
    command = [sys.executable, "-m", "tests.pretend_accelerator"]
    done = subprocess.run(command, cwd=Path(__file__).parents[1], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-4000:]


@pytest.mark.parametrize("asked", [(), (True,)])
def test_a_public_link_is_made_only_on_request(monkeypatch, tmp_path, asked):
    monkeypatch.setattr(hardware, "_turn", hardware._turn)  # `serve` sets it.
    with (
        mock.patch.object(shell, "build", return_value=mock.create_autospec(gr.Blocks)()) as build,
        mock.patch.object(shell, "Routes"),
        mock.patch.object(shell.upkeep, "keep_releasing"),
    ):
        build.return_value.launch.return_value = (None, "local", None)
        shell.serve(Shared(), None, None, None, tmp_path, *asked)
    assert build.return_value.launch.call_args.kwargs["share"] is bool(asked)


def test_a_model_is_moved_to_the_device_only_in_its_turn(monkeypatch):
    turns, real = [], torch.nn.Module.to

    @contextmanager
    def turn():
        turns.append("begun")
        yield
        turns.append("ended")

    monkeypatch.setattr(hardware, "_turn", turn)
    monkeypatch.setattr(torch.nn.Module, "to", lambda *a: turns.append("moved") or real(*a))
    captionlab.load("autoregressive")
    assert turns == ["begun", "moved", "ended"]


def test_on_windows_a_job_has_its_own_console_and_a_command_has_double_quotes(monkeypatch):
    monkeypatch.setattr(process.sys, "platform", "win32")
    for flag, value in {"CREATE_NEW_PROCESS_GROUP": 0x200, "CREATE_NO_WINDOW": 0x8000000}.items():
        monkeypatch.setattr(subprocess, flag, value, raising=False)
    assert process._detached() == {"creationflags": 0x8000200}
    monkeypatch.setattr(process.psutil, "BELOW_NORMAL_PRIORITY_CLASS", 0x4000, raising=False)
    with mock.patch.object(process.psutil, "Process") as child:
        child.return_value.nice.side_effect = OSError("The parameter is incorrect")
        process._lower_priority(1)
    child.return_value.nice.assert_called_once_with(0x4000)
    assert process.shell_command(["check", r"C:\my birds"]) == r'captionlab check "C:\my birds"'


def test_line_ends_are_never_translated(tmp_path):
    with mock.patch.object(Path, "write_text", autospec=True, side_effect=Path.write_text) as wrote:
        write_text(tmp_path / "scores.csv", "a\r\nb\r\n")
    assert wrote.call_args.kwargs["newline"] == ""  # Windows would write \r\r\n.
