"""A sweep knows a plugin by its file, and reuses nothing of code that no file shows."""

import os
import runpy
from functools import partial
from pathlib import Path

import pytest

from captionlab.cli import main
from captionlab.evaluation.models import files_digest
from captionlab.evaluation.sweeps.file import Sweep
from tests.made_up import make_dataset

MODEL = Path(__file__).parents[1] / "fixtures" / "run-format-1" / "last"
PLUGIN = """
import captionlab
def scaled(weight):
    return lambda full, masked, gamma, t: weight * full
captionlab.register("guidance", "mine", scaled({}))
"""


def saved_long_ago(path, text):
    path.write_text(text)
    os.utime(path, (0, 0))
    return path


def test_a_sweep_resumes_until_its_plugin_is_edited(tmp_path, own_tables):
    out, plugin = tmp_path / "sweep.jsonl", tmp_path / "plugin.py"
    command = f"sweep --data {make_dataset(tmp_path / 'data', photos=20)} --model {MODEL} --steps 2"
    command += f" --modes none mine --gammas 2 --mask-rates 0.5 --out {out} --plugin {plugin}"

    def lines(weight):
        saved_long_ago(plugin, PLUGIN.format(weight))
        assert main([*command.split(), "--judge=none", "--no-java", "--no-baselines"]) == 0
        return out.read_text().splitlines()

    first = lines(1)
    assert lines(1) == first
    edited = lines(-1)
    assert len(edited) == len(first) + 1 and edited[1] == first[1]  # The unguided point stays.
    sweep = Sweep.read(out)
    (mine,) = (sweep.whole(row) for row in sweep.points if row["guidance"] == "mine")
    assert mine["captions"][0] not in "".join(first)


def test_a_scripts_function_counts_by_its_file_unless_that_changed_while_it_ran(tmp_path):
    script = saved_long_ago(tmp_path / "script.py", "def rule(x): return 2 * x")
    rule = runpy.run_path(str(script))["rule"]
    before = files_digest([rule])
    script.write_text("def rule(x): return 3 * x")
    assert files_digest([rule]) is None
    os.utime(script, (0, 0))
    assert before and files_digest([rule]) not in (None, before)


@pytest.mark.parametrize("function", [eval("lambda x: x"), partial(max, 1), [].append])
def test_code_without_a_file_has_no_identity(function):
    assert files_digest([function]) is None


def test_a_closure_has_none_since_its_file_does_not_show_its_values(tmp_path):
    script = saved_long_ago(tmp_path / "script.py", "def make(k): return lambda x: k * x")
    assert files_digest([runpy.run_path(str(script))["make"](2)]) is None
