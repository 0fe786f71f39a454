"""A photo is known by its content: in splits, verdicts, and all that is stored and resumed."""

import json
import random
import shutil
from dataclasses import replace
from pathlib import Path

import pytest

from captionlab.cli import main
from captionlab.data.check import check_dataset
from captionlab.data.dataset import Dataset, Sample
from captionlab.data.digests import contents_digest
from captionlab.data.layouts import load_dataset, splits
from captionlab.data.photos import Box
from captionlab.experiments import race
from captionlab.subject import Subject
from captionlab.train.scorecard import Scorecard
from captionlab.train.verdict import with_verdict_warning
from tests.made_up import draw_shape, make_dataset
from tests.tiny import QUICK

MODEL = Path(__file__).parents[1] / "fixtures" / "run-format-1" / "last"
SWEEP = f"sweep --model {MODEL} --steps 1 --judge none --no-java --no-baselines --modes none"
COMMANDS = {
    "run/run.json": f"train smoke --out run --set {' '.join(QUICK)} train.steps=1 sampling.steps=1",
    "sweep.jsonl": f"{SWEEP} --out sweep.jsonl",
    "race.jsonl": f"race --model {MODEL} --out race.jsonl",
}


def photo(path, number):
    """Photos of one number are copies of each other. All have one size on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draw_shape(0, (8, 8))[0].point(lambda value: (value + number) % 256).save(path, "BMP")
    path.with_suffix(".txt").write_text(caption := f"the thing {number} and its {number} parts")
    return Sample(path.name, path, (caption,))


@pytest.mark.parametrize("seed", range(3))
def test_a_drawn_split_keeps_copies_together_and_counts_them_once(tmp_path, seed):
    rng = random.Random(seed)
    for number in range(30):
        for _ in range(rng.randint(1, 4)):
            photo(tmp_path / f"{rng.getrandbits(32)}.bmp", number)
    dataset = load_dataset(tmp_path)
    found = [{s.path.read_bytes() for s in x} for x in (dataset.train, dataset.val, dataset.test)]
    assert list(map(len, found)) == [24, 3, 3] and len(set.union(*found)) == 30
    assert len(dataset.by_id()) == len(list(tmp_path.glob("*.bmp")))
    assert f"copies of others: {len(dataset.by_id()) - 30} " in check_dataset(dataset, 0).text()


def test_named_splits_stay_and_their_copies_are_counted(tmp_path):
    for split, numbers in {"train": range(12), "val": range(3, 15), "test": [0, 20]}.items():
        for number in numbers:
            photo(tmp_path / split / f"{number}.bmp", number)
    report = with_verdict_warning(check_dataset(load_dataset(tmp_path), 0))
    assert [count["photos"] for count in report.counts().values()] == [12, 12, 2]
    assert "Validation photos that are copies of training photos: 9," in report.text()
    assert "training photos: 1, as test/0.bmp is of train/0.bmp" in report.text()
    assert "this has 3, not counting copies" in report.text()


@pytest.mark.parametrize(
    "numbers, answer, reason",
    [
        (range(20, 32), "better", "on 12 validation photos"),
        (range(14, 32), "better", "on 12 validation photos"),
        (range(12), "too few photos to tell", "this has 0"),
        ([20, 21, 22, 23] * 3, "too few photos to tell", "this has 4"),
    ],
)
def test_captions_learnt_by_heart_earn_no_verdict(tmp_path, numbers, answer, reason):
    train = [photo(tmp_path / f"train-{number}.bmp", number) for number in range(20)]
    val = [photo(tmp_path / f"val-{i}.bmp", number) for i, number in enumerate(numbers)]
    card = Scorecard(Subject(), Dataset(tmp_path, "", train, val, [], True))
    verdict = card.verdict(card.validation([sample.captions[0] for sample in val]), None, 1)
    assert verdict.answer == answer and reason in verdict.reason


def test_the_digest_follows_bytes_order_and_framing_and_not_the_place(tmp_path):
    one, two, copy = (photo(tmp_path / f"{i}.bmp", number) for i, number in enumerate([1, 2, 1]))
    digest = contents_digest([one, two], False)
    assert contents_digest([copy, two], False) == digest
    boxed = replace(one, box=Box(0, 0, 0.5, 1))
    others = [([two, one], False), ([one, one], False), ([boxed, two], False), ([one, two], True)]
    assert digest not in [contents_digest(*other) for other in others]


@pytest.fixture
def command(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(race.VARIANTS, "diffusion", {"1 step": {"steps": 1}})
    monkeypatch.setattr(race, "racing_ms", lambda runs: [1.0] * len(runs))
    make_dataset(tmp_path / "data", photos=20)
    return lambda line, data="data": main([*line.split(), "--data", data])


def as_of_the_last_release(path):
    text = path.read_text()
    first, rest = text.split("\n", 1) if path.suffix == ".jsonl" else (text, "")
    stored = json.loads(first)
    del stored["photo_contents"]
    stored.pop("copies_together", None)
    path.write_text(json.dumps(stored) + "\n" + rest)


@pytest.mark.parametrize("stored", COMMANDS)
def test_it_resumes_on_a_copy_of_its_photos_and_not_on_others_of_their_names(
    command, stored, capsys
):
    assert command(COMMANDS[stored]) == 0
    as_of_the_last_release(Path(stored))
    shutil.copytree("data", "moved")
    assert command(COMMANDS[stored]) == command(COMMANDS[stored], "moved") == 0
    before, dataset = Path(stored).read_bytes(), load_dataset("data")
    for number, sample in enumerate((dataset.val[0], dataset.test[0]), 100):
        draw_shape(number)[0].save(sample.path)
    capsys.readouterr()
    assert command(COMMANDS[stored]) == 1
    if stored.endswith(".jsonl"):
        assert "differs in its photo contents" in capsys.readouterr().err
        assert command(f"{SWEEP} --out {stored} --rescore {stored}") == 1
    assert "other photos" in capsys.readouterr().err and Path(stored).read_bytes() == before


@pytest.mark.parametrize("stored", ["run/run.json", "sweep.jsonl"])
def test_what_was_begun_on_a_split_that_parted_copies_still_resumes(command, stored, monkeypatch):
    first = load_dataset("data")
    for sample in (first.val[0], first.test[0]):
        shutil.copy(first.train[0].path, sample.path)
    assert load_dataset("data").val != first.val and load_dataset("data").test != first.test
    with monkeypatch.context() as patch:
        patch.setattr(splits, "originals", lambda samples: {})
        assert command(COMMANDS[stored]) == 0
    as_of_the_last_release(Path(stored))
    assert command(COMMANDS[stored]) == command(COMMANDS[stored]) == 0
