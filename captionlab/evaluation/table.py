"""The one writer of score tables: text, Markdown, CSV, HTML and LaTeX, from a DataFrame.

The DataFrame has a row a system. A column `cider` that has `cider_low` and `cider_high` beside it
is shown with that interval. A metric gets its label and its digits from `METRICS`, and the column
`name` has no heading.
"""

import html
import re
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from numbers import Real
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd

from captionlab.data.output import Output
from captionlab.errors import UserError
from captionlab.evaluation.metrics.names import METRICS, Metric

ENDS = ("_low", "_high")
SUFFIXES = {".txt": "text", ".md": "markdown", ".csv": "csv", ".html": "html", ".tex": "latex"}
_LATEX = str.maketrans(
    {sign: f"\\{sign}" for sign in "&%$#_{}"}
    | {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}"}
    | {"<": "$<$", ">": "$>$", "|": "$|$", "[": "{[}", "*": "{*}", "“": "``", "”": "''"}
    | {"γ": r"$\gamma$", "η": r"$\eta$", "±": r"$\pm$", "×": r"$\times$", "−": "$-$"}
)


class Cell(NamedTuple):
    text: str
    interval: str = ""
    is_number: bool = False

    def __str__(self) -> str:
        return f"{self.text} {self.interval}" if self.interval else self.text


Cells = list[list[Cell]]  # the first row is the header


def render(
    scores: pd.DataFrame,
    format: str = "text",
    columns: Sequence[str] | None = None,
    *,
    across: bool = False,
    labels: Mapping[str, str] | None = None,
    digits: Mapping[str, int] | None = None,
) -> str:
    """`columns` picks and orders the columns, and `across` gives each system a column, not a row.

    `labels` and `digits` are for columns that are not in `METRICS`, or overrule it. CSV is for
    programs, and so keeps the keys, every digit, and the interval's ends as columns of their own.
    """
    if format not in SUFFIXES.values():
        raise UserError(f"A table's format is {', '.join(SUFFIXES.values())}, not {format!r:.40}.")
    keys = list(columns) if columns is not None else shown_columns(scores)
    if lacking := [key for key in keys if key not in scores]:
        known = ", ".join(map(str, shown_columns(scores)))
        raise UserError(f"These scores have no {lacking[0]}; they have {known}.")
    if format == "csv":
        return _csv(scores[[k for key in keys for k in (key, *_ends_of(key, scores))]])
    metrics = {key: _metric(key, {"name": "", **(labels or {})}, digits or {}) for key in keys}
    cells = [[Cell(metric.label) for metric in metrics.values()]]
    cells += [[_cell(row, *column) for column in metrics.items()] for row in _records(scores)]
    return _WRITERS[format]([list(row) for row in zip(*cells, strict=True)] if across else cells)


def shown_columns(scores: pd.DataFrame) -> list[str]:
    """All but the ends of intervals, what is kept for paired tests, and columns that are empty."""
    hidden = {"result", "resamples", *(end for key in scores for end in _ends_of(str(key), scores))}
    return [key for key in scores.columns if key not in hidden and scores[key].notna().any()]


def figure_list(title: str, figures: Mapping[str, float]) -> str:
    """Figures of different kinds, such as a benchmark's, one to a line."""
    return render(pd.DataFrame({title: list(figures), "value": list(figures.values())}))


class TableFile:
    """A table that a person asked for by its file's name. Make it before the work."""

    def __init__(self, path: str | Path, format: str = "") -> None:
        self.format = format or SUFFIXES.get(Path(path).suffix.lower(), "")
        if not self.format:
            raise UserError(f"A table's file ends in {', '.join(SUFFIXES)}, unlike {path}.")
        self.output = Output(path, "a table")

    def write(self, scores: pd.DataFrame, columns: Sequence[str] | None = None) -> None:
        # Excel and browsers need the mark to read UTF-8.
        mark = "\ufeff" if self.format in ("csv", "html") else ""
        self.output.write(mark + render(scores, self.format, columns).rstrip("\n") + "\n")


def _ends_of(key: str, scores: pd.DataFrame) -> list[str]:
    ends = [f"{key}{end}" for end in ENDS]
    return ends if all(end in scores for end in ends) else []


def _records(scores: pd.DataFrame) -> list[dict[Any, Any]]:
    """Each row, without its missing values."""
    rows = scores.astype(object).where(scores.notna(), None).to_dict("records")
    return [{key: value for key, value in row.items() if value is not None} for row in rows]


def _metric(key: str, labels: Mapping[str, str], digits: Mapping[str, int]) -> Metric:
    """Digits below 0 stand for a column that is no score, whose numbers keep their own form."""
    known = METRICS.get(key, Metric(str(key), -1))
    return Metric(labels.get(key, known.label), digits.get(key, known.digits))


def _cell(row: Mapping[str, Any], key: str, metric: Metric) -> Cell:
    value = row.get(key, "")
    if isinstance(value, bool) or not isinstance(value, Real):
        return Cell(" ".join(str(value).split()))
    show = metric.show if metric.digits >= 0 else _plain_number
    ends = [show(row[f"{key}{end}"]) for end in ENDS if f"{key}{end}" in row]
    return Cell(show(float(value)), f"({', '.join(ends)})" if ends else "", is_number=True)


def _plain_number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:z.3g}"


def _right_aligned(cells: Cells) -> list[bool]:
    return [any(cell.is_number for cell in column) for column in zip(*cells, strict=True)]


def _csv(scores: pd.DataFrame) -> str:
    return scores.map(csv_cell).rename(columns=csv_cell).to_csv(index=False, lineterminator="\n")


def csv_cell(value: object) -> object:
    """`value`, with an apostrophe before text that a spreadsheet would run as a formula."""
    if isinstance(value, str) and re.match(r"[\t\r\n]|\s*[=+\-@＝＋－＠]", value):
        return f"'{value}"
    return value


def _text(cells: Cells) -> str:
    longest = [max(len(cell.interval) for cell in column) for column in zip(*cells, strict=True)]

    def padded(cell: Cell, width: int) -> Cell:
        """Intervals of one width line the scores up."""
        return cell._replace(interval=cell.interval.ljust(width)) if cell.is_number else cell

    table = _tabulated([list(map(padded, row, longest)) for row in cells], "plain", str)
    return "\n".join(line.rstrip() for line in table.splitlines())


def _markdown(cells: Cells) -> str:
    """Pandas escapes nothing in Markdown."""
    return _tabulated(cells, "pipe", partial(re.sub, r"[\\|`*<\[&]|\b_|_\b", r"\\\g<0>"))


def _tabulated(cells: Cells, style: str, escape: Callable[[str], str]) -> str:
    return _marked_up(cells, lambda cell, right: escape(str(cell))).to_markdown(
        index=False,
        tablefmt=style,
        colalign=["right" if right else "left" for right in _right_aligned(cells)],
        disable_numparse=True,
        preserve_whitespace=True,
    )


def _html(cells: Cells) -> str:
    def markup(cell: Cell, right: bool) -> str:
        text = html.escape(cell.text) + (cell.interval and f" <small>{cell.interval}</small>")
        return f'<div class="number">{text}</div>' if right else text

    return _marked_up(cells, markup).to_html(
        index=False, escape=False, border=0, justify="left", classes="scores"
    )


def _latex(cells: Cells) -> str:
    """A `tabular` for the booktabs package. Pandas' own escaping leaves out <, | and Greek."""

    def markup(cell: Cell, right: bool) -> str:
        if not cell.is_number:
            return cell.text.translate(_LATEX)
        interval = f" {{\\scriptsize {cell.interval}}}" if cell.interval else ""
        return re.sub(r"(?<!e)-", "$-$", cell.text + interval)

    layout = "".join("r" if right else "l" for right in _right_aligned(cells))
    return _marked_up(cells, markup).to_latex(index=False, column_format=layout).rstrip()


def _marked_up(cells: Cells, markup: Callable[[Cell, bool], str]) -> pd.DataFrame:
    """`markup` escapes a cell, given whether its column is right-aligned."""
    aligned = _right_aligned(cells)
    head, *rows = (list(map(markup, row, aligned)) for row in cells)
    return pd.DataFrame(rows, columns=head)


_WRITERS: dict[str, Callable[[Cells], str]] = {
    "text": _text,
    "markdown": _markdown,
    "html": _html,
    "latex": _latex,
}
