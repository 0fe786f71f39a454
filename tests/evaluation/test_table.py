"""Each format is read back by a parser of its own."""

import csv
import io
from xml.etree import ElementTree

import pandas as pd
import pytest
from markdown_it import MarkdownIt

from captionlab.errors import UserError
from captionlab.evaluation.table import TableFile, render

ODD = r"=1|<b>&*x*_[y](z) 5% \ γ"
SCORES = pd.DataFrame(
    [
        {"name": ODD, "gamma": 1.5, "cider": 84.449, "cider_low": -0.26, "cider_high": 90.0},
        {"name": "person", "cider": 9.0, "flawed": 0.01234},
    ]
)
CELLS = [
    ["", "gamma", "CIDEr", "Flawed share"],
    [ODD, "1.5", "84.4 (-0.3, 90.0)", ""],
    ["person", "", "9.0", "0.012"],
]


def cells_of(page):
    return [["".join(c.itertext()) for c in row] for row in ElementTree.fromstring(page).iter("tr")]


def test_html_and_markdown_show_the_same_cells_and_keep_text_as_text():
    assert cells_of(render(SCORES, "html")) == CELLS
    assert cells_of(MarkdownIt().enable("table").render(render(SCORES, "markdown"))) == CELLS
    assert cells_of(render(SCORES, "html", across=True)) == [
        list(column) for column in zip(*CELLS, strict=True)
    ]


def test_text_lines_the_scores_up():
    assert render(SCORES, columns=["cider"], labels={"cider": "C"}).splitlines() == [
        "                C",
        "84.4 (-0.3, 90.0)",
        " 9.0",
    ]


def test_csv_keeps_every_digit_and_runs_no_formula():
    first, second = csv.DictReader(io.StringIO(render(SCORES, "csv")))
    assert (first["name"], first["cider"], first["cider_low"]) == (f"'{ODD}", "84.449", "-0.26")
    assert (second["gamma"], second["flawed"]) == ("", "0.01234")


def test_latex_is_a_booktabs_table():
    assert render(SCORES, "latex", ["name", "cider"]).splitlines() == [
        r"\begin{tabular}{lr}",
        r"\toprule",
        r" & CIDEr \\",
        r"\midrule",
        r"=1$|$$<$b$>$\&{*}x{*}\_{[}y](z) 5\% \textbackslash{} $\gamma$"
        r" & 84.4 {\scriptsize ($-$0.3, 90.0)} \\",
        r"person & 9.0 \\",
        r"\bottomrule",
        r"\end{tabular}",
    ]


@pytest.mark.parametrize("format", ["html", "latex", "markdown", "csv"])
def test_long_text_and_equal_headings_are_kept_whole(format):
    scores = pd.DataFrame({"a": ["word " * 60 + "end"], "b": ["007"], "c": ["NaN"]})
    written = render(scores, format, labels={"a": "", "b": ""})
    assert all(text in written for text in scores.iloc[0])


def test_what_cannot_be_written_is_named(tmp_path):
    with pytest.raises(UserError, match="no bleu4; they have name, gamma, cider, flawed"):
        render(SCORES, columns=["bleu4"])
    with pytest.raises(UserError, match="ends in"):
        TableFile(tmp_path / "scores.docx")
