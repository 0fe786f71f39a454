"""The class notebook runs from top to bottom, and shows what its text promises."""

import ast
import json
from pathlib import Path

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
    flawed = {line.split()[0]: int(line.split()[1]) for line in printed.splitlines()[-3:]}
    assert flawed["mine"] == flawed["masked-contrast"] > flawed["none"]
