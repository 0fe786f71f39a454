import csv
import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from captionlab.data.csv_rows import csv_rows
from captionlab.data.textfile import read_and_guess, read_text
from captionlab.errors import UserError
from captionlab.evaluation.table import csv_cell

WESTERN = "un oiseau très élégant\nit’s a “grey” bird – größer"


@pytest.mark.parametrize(
    "text, encoding",
    [(WESTERN, name) for name in ("utf-8-sig", "utf-16", "utf-16-be", "utf-32", "cp1252")]
    + [("a bird 🐦", "utf-16-le")]
    + [("маленькая серая птица сидит на ветке дерева и поёт свою песню", "cp1251")],
)
@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"])
def test_encodings_and_line_ends(tmp_path, text, encoding, newline):
    (tmp_path / "a").write_bytes(text.replace("\n", newline).encode(encoding))
    assert read_text(tmp_path / "a") == text


@pytest.mark.parametrize(
    "content, message",
    [(b"PK\x03\x04", "Excel workbook"), (b"x" * 101, "the limit is"), (b"\xff\xfea", "cut off")],
)
def test_what_is_not_text_is_named(tmp_path, content, message):
    (tmp_path / "a").write_bytes(content)
    with pytest.raises(UserError, match=message):
        read_text(tmp_path / "a", max_bytes=100)


def test_formulas_stay_text():
    cells = ["=1+1", " @x", "-2", "a=b", -2]
    assert list(map(csv_cell, cells)) == ["'=1+1", "' @x", "'-2", "a=b", -2]


@settings(max_examples=60, derandomize=True, deadline=None)
@given(
    st.lists(st.text('ab ,;|\t"\n’é🐦\u2028'), min_size=1, max_size=5),
    st.sampled_from(",;\t|"),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
)
def test_any_table_that_the_csv_module_writes_reads_back(tmp_path_factory, texts, sep, encoding):
    buffer, path = io.StringIO(), tmp_path_factory.getbasetemp() / "table.csv"
    csv.writer(buffer, delimiter=sep).writerows([("Image", "Caption"), *enumerate(texts)])
    path.write_bytes(buffer.getvalue().encode(encoding))
    rows = [cells for _, cells in csv_rows(read_text(path), path, ["image", "caption"])]
    assert rows == [{"Image": str(i), "Caption": text.strip()} for i, text in enumerate(texts)]


@pytest.mark.parametrize("line", ["it’s a small bird", "a blue café bird", "a “small” bird"])
def test_one_windows_line_among_many_is_read_and_told(tmp_path, line):
    text = "this bird is red\n" * 20_000 + line
    (tmp_path / "a").write_bytes(text.encode("cp1252"))
    assert read_and_guess(tmp_path / "a") == (text, "cp1252")
    assert read_and_guess(tmp_path / "a", encoding="cp1252") == (text, "")


@pytest.mark.parametrize("newline", [b"\n", b"\r\n", b"\r"])
@pytest.mark.parametrize("start, encoding", [(b"", "utf-8"), (b"\xef\xbb\xbf", "utf-8-sig")])
def test_a_stray_byte_is_named_by_its_line(tmp_path, newline, start, encoding):
    lines = [start + "größer".encode(), b"", b"the gull\x92s bill", b"a tern"]
    (tmp_path / "a").write_bytes(newline.join(lines))
    with pytest.raises(UserError, match=f"line 3, has a .* not {encoding}, after 'the gull'"):
        read_text(tmp_path / "a", encoding=encoding)
