"""The advice in a message can be followed on the Admin page."""

import ast
import re
from pathlib import Path

import pytest

import captionlab
from captionlab.data.output import Occupied
from captionlab.ui.admin.words import in_page_words

SOURCE = Path(captionlab.__file__).parent
# What training, checking and downloading run.
REACHED = ("data", "train", "vision", "models", "subjects", "tables.py", "subject.py")
NEEDS_A_SHELL = re.compile(
    r"(?<![\w-])--[a-z]{2}|`captionlab |same command|dataset\.toml\b|[Ss]et CAPTIONLAB_|\[model\]"
)
NEVER_ON_THE_PAGE = ("train/keeper.py",)  # It writes a model's card.


def messages(path):
    """Its strings of several words, with the source of each formatted value. No docstrings."""
    inner = set()
    for node in ast.walk(ast.parse(path.read_text("utf-8"))):
        if isinstance(node, ast.Expr):
            inner.add(node.value)
        if node in inner or not isinstance(node, ast.JoinedStr | ast.Constant):
            continue
        parts = node.values if isinstance(node, ast.JoinedStr) else [node]
        inner.update(parts)
        words = (p.value if isinstance(p, ast.Constant) else ast.unparse(p.value) for p in parts)
        text = "".join(map(str, words)).replace("--what-", "--photo-").replace("toml'", "toml")
        if text.count(" ") > 2:
            yield text


def test_no_message_in_the_source_asks_the_page_for_a_shell():
    files = {path.relative_to(SOURCE).as_posix(): path for path in SOURCE.rglob("*.py")}
    said = [
        text
        for name, path in files.items()
        if name.startswith(REACHED) and name not in NEVER_ON_THE_PAGE
        for text in messages(path)
        if NEEDS_A_SHELL.search(text)
    ]
    assert len(said) > 20  # The command line keeps its own advice.
    assert [text for text in map(in_page_words, said) if NEEDS_A_SHELL.search(text)] == []


@pytest.mark.parametrize(
    "said, shown",
    [
        ("train.steps should be at least 1.", "“Steps” should be at least 1."),
        ("Try a lower train.learning_rate.", "Try a lower “Learning rate”."),
        (
            "Save it in UTF-8, or name its --encoding.",
            "Save it in UTF-8, or name its encoding with “Text encoding” (under “More settings”).",
        ),
        (
            "Lower data.min_count.",
            "Lower data.min_count. Type such a setting under “More settings”, "
            "in “Any other settings”.",
        ),
        (
            str(Occupied("It is damaged. Start anew, with --set init=a.b/last.")),
            "It is damaged. Start anew, under “Start from”. Start a new run instead.",
        ),
        ("Did you mean train.steps?", None),
        ("A setting looks like train.steps=500.", None),
    ],
)
def test_a_message_names_the_fields_of_the_page(said, shown):
    assert in_page_words(said) == in_page_words(in_page_words(said)) == (shown or said)
