"""The class notebook runs from top to bottom, and shows what its text promises."""

import ast
import json
import re
from pathlib import Path
from urllib.parse import parse_qsl

import captionlab
from captionlab.ui.photos import Photos

NOTEBOOK = Path(__file__).parents[1] / "examples" / "class.ipynb"


def test_every_cell_runs(own_tables, capsys):
    names, players = {}, 0
    for cell in json.loads(NOTEBOOK.read_text("utf-8"))["cells"]:
        if cell["cell_type"] == "code":
            *body, last = ast.parse("".join(cell["source"])).body
            shown = isinstance(last, ast.Expr)  # A notebook shows a cell's last value.
            exec(compile(ast.Module(body + [last] * (not shown), []), "cell", "exec"), names)
            value = shown and eval(compile(ast.Expression(last.value), "cell", "eval"), names)
            players += hasattr(value, "_repr_html_") and "<iframe" in value._repr_html_()
    printed = capsys.readouterr().out
    assert players == 2 and "Over 100 seeds it is 0.3" in printed
    # Exercise 3's answer: the thesis's rule at γ 1 is the reversed one at γ 0.
    by_gamma = [line[8:] for line in printed.splitlines() if line.startswith("  γ ")]
    reversed_sign, as_printed = by_gamma[:4], by_gamma[4:8]
    assert reversed_sign[:2] == as_printed[1::-1] and reversed_sign[3] != as_printed[3]
    flawed = {line.split()[0]: int(line.split()[1]) for line in printed.splitlines()[-3:]}
    assert flawed["mine"] == flawed["masked-contrast"] > flawed["none"]


def test_the_addresses_for_the_page_name_examples_and_settings():
    model, examples = captionlab.load(), Photos(None).examples
    queries = re.findall(r"`\?(\S+?)`", NOTEBOOK.read_text("utf-8"))
    assert queries
    for query in queries:
        settings = {key: int(text) if text.isdigit() else text for key, text in parse_qsl(query)}
        assert settings.pop("example") in examples
        model.check(model.defaults.replace(**settings))
