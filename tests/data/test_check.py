import json

import pytest

from captionlab.cli import main
from captionlab.data import check
from captionlab.data.check import check_dataset
from captionlab.data.layouts import load_dataset
from tests.made_up import make_dataset


@pytest.fixture
def faulty(tmp_path):
    make_dataset(tmp_path)
    (tmp_path / "shape-0.jpg").unlink()
    cut = tmp_path / "shape-1.jpg"
    cut.write_bytes(cut.read_bytes()[:-200])
    (tmp_path / "bare.jpg").write_bytes((tmp_path / "shape-2.jpg").read_bytes())
    with (tmp_path / "metadata.csv").open("a", encoding="utf-8") as table:
        table.write(f"shape-2.jpg,\nshape-3.jpg,🐦\nshape-4.jpg,{'word ' * 200}\n")
    return tmp_path


def test_every_fault_is_reported_by_file_and_only_the_unusable_is_left_out(faulty):
    report = check_dataset(load_dataset(faulty), 24)
    assert {problem.file: problem.kind for problem in report.problems} == {
        "shape-0.jpg": "missing",
        "shape-1.jpg": "broken",
        "shape-2.jpg": "empty",
        "shape-3.jpg": "empty",
        "shape-4.jpg": "overlong",
        "bare.jpg": "uncaptioned",
    }
    totals = [
        sum(c[key] for c in report.counts().values()) for key in ("found", "photos", "captions")
    ]
    assert totals == [25, 22, 22 * 5 + 1]
    assert "shape-1.jpg: cut off or damaged" in report.text()
    assert "shape-4.jpg: 200 words" in report.text()
    assert "and 1 more" in report.text(most=1)


def test_a_second_check_decodes_only_what_changed_or_failed(faulty, monkeypatch):
    check_dataset(load_dataset(faulty), 24)
    (faulty / "shape-5.jpg").write_text("no longer a photo")
    decoded, verify = set(), check.verify_photo
    monkeypatch.setattr(check, "verify_photo", lambda path: decoded.add(path.name) or verify(path))
    report = check_dataset(load_dataset(faulty), 24)
    assert decoded == {"shape-1.jpg", "shape-5.jpg"}
    assert {p.file for p in report.problems if p.kind == "broken"} == decoded


def test_the_command_fails_only_when_nothing_can_be_trained(faulty, capsys):
    assert main(["check", str(faulty), "--json"]) == 0
    assert len(json.loads(capsys.readouterr().out)["problems"]) == 6
    for photo in faulty.glob("shape-*"):
        photo.unlink()
    assert main(["check", "--data", str(faulty), "--all"]) == 1
    out, err = capsys.readouterr()
    assert "shape-23.jpg" in out and "no usable training photo" in err
