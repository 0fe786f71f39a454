"""The illustrated text below the explorer, on the static page and in the app.

Its words are in `lesson.html`. Every caption and figure in it is computed, from the shipped models
and the shipped sweep of the thesis's twins.
"""

from functools import cache
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from captionlab.ui.assets import bundle
from captionlab.ui.lesson.chart import trade_off
from captionlab.ui.lesson.example import worked_example


@cache
def lesson_html() -> str:
    """One `<article id="lesson">`, with its own pictures, styles and script."""
    loader = FileSystemLoader(Path(__file__).parent)
    templates = Environment(loader=loader, autoescape=True, undefined=StrictUndefined)
    return templates.get_template("lesson.html").render(
        example=worked_example(), trade_off=trade_off(), script=bundle("lesson/lesson.js")
    )
