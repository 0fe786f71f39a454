import random
import re

import pandas as pd
import pytest
from scipy import stats

import captionlab
from captionlab.cli import main
from captionlab.experiments.ablate import table
from captionlab.experiments.ablate.runs import ABLATIONS, SAME_WEIGHTS
from captionlab.subjects.birds import drawn
from captionlab.subjects.birds.drawn.bird import design
from captionlab.subjects.birds.drawn.captions import describe, shape_of
from captionlab.train.recipe import load_recipe
from tests.made_up import unpadded

TRUE = [caption for number in range(200) for caption in describe(design(number), number)]


def test_every_true_caption_is_whole_and_all_six_wordings_occur():
    assert len({shape_of(caption).wording for caption in TRUE}) == 6
    shape = shape_of("a red and white bird with a red cap, striped blue wings and an orange beak")
    assert shape == ("{body} bird with {0}, {1} and {2}", ("crown", "wing", "beak"))


@pytest.mark.parametrize(
    "caption",
    [
        "this bird with a red cap, blue wings and a black beak",
        "this bird has a red cap and blue wings and a black beak",
        "this bird has a red cap, a blue wings and a black beak",
        "this bird has a red cap, blue wings and a orange beak",
        "this bird has a red cap, blue wings and a black crown",
        "this bird has a hooked red cap, blue wings and a black beak",
        "a red and red bird with a red cap, blue wings and a black beak",
        "this bird has a red cap, blue wings and a black",
        "",
    ],
)
def test_a_mixed_sentence_is_not_whole(caption):
    assert shape_of(caption) is None


def test_a_doubled_word_always_breaks_a_sentence():
    rng = random.Random(0)
    for caption in TRUE[:300]:
        words = caption.split()
        at = rng.randrange(len(words))
        assert shape_of(" ".join(words[: at + 1] + words[at:])) is None


@pytest.mark.parametrize("seed", range(5))
def test_intervals_over_seeds_are_scipys(seed):
    rng = random.Random(seed)
    first, second = ([rng.gauss(50, 9) for _ in range(count)] for count in (3, 4))
    assert table.over_seeds(first)[1:3] == pytest.approx(
        stats.ttest_1samp(first, 0).confidence_interval()
    )
    welch = stats.ttest_ind(first, second, equal_var=False).confidence_interval()
    assert table.gain(first, second)[1:3] == pytest.approx(welch)


def test_only_a_clear_gain_is_called_beyond_noise():
    runs = {"slides": ([60, 61, 62], [50, 70, 90]), "likelihood": ([0, 0, 0], [60, 61, 62])}
    rows = [
        {"name": name, **dict.fromkeys(table.COLUMNS, 5), "whole": w, "right": r}
        for name, columns in runs.items()
        for w, r in zip(*columns, strict=True)
    ]
    last = unpadded(table.markdown(pd.DataFrame(rows))).splitlines()[-1]
    assert "likelihood | 61.0 (58.5, 63.5) | 0.0 (0.0, 0.0) | 9.0 (-40.5, 58.5) |" in last
    assert last.endswith("| Whole sentences up |")


def test_shared_weights_differ_in_sampling_alone_and_every_finding_has_its_runs():
    for names in SAME_WEIGHTS.items():
        one, other = (load_recipe(f"ablations/{name}").flat() for name in names)
        assert {k for k in one if one[k] != other[k]} == {"description", "sampling.truncation"}
    assert {name for _, *names in table.FINDINGS for name in names} == set(ABLATIONS)


def test_the_command_scores_each_seeds_own_run_and_resumes(tmp_path, monkeypatch, capsys):
    for split, numbers in {"TRAIN": range(4), "VAL": range(4, 6), "TEST": range(6, 9)}.items():
        monkeypatch.setattr(drawn, split, numbers)
    command = ["ablate", "--out", str(tmp_path), "--seeds", "2", "--only", "slides"]
    command += ["no-truncation", "--set", "train.steps=4", "train.batch_size=2"]
    assert main(command) == 0
    printed, scores = capsys.readouterr().out, pd.read_csv(tmp_path / "scores.csv")
    assert printed.strip() == (tmp_path / "table.md").read_text(encoding="utf-8").strip()
    assert re.search(r"\| A true caption \| 100.0 \| [\d.]+ \| 100.0 \|", unpadded(printed))
    assert sorted(run.name for run in tmp_path.iterdir() if run.is_dir()) == [
        "slides-0",
        "slides-1",
    ]

    model = captionlab.load(tmp_path / "slides-1/last")
    photo = captionlab.load_dataset("drawn-birds").test[:1]
    loose = model.defaults.replace(truncation=10)
    (result,) = model.generate(model.encoder.encode_samples(photo, True), loose, 1)
    assert scores.query("name == 'no-truncation' and seed == 1").example.item() == result.caption

    weights = tmp_path / "slides-1/last/model.safetensors"
    written = weights.stat().st_mtime_ns
    command.remove("no-truncation")  # Its rows stay in the table.
    assert main(command) == 0
    assert (capsys.readouterr().out, weights.stat().st_mtime_ns) == (printed, written)
    (tmp_path / "sweep.jsonl").unlink()  # Release 0.2.0 kept only scores.csv.
    scores.drop(columns="photo_contents").to_csv(tmp_path / "scores.csv", index=False)
    assert main(command) == 0
    assert sorted(capsys.readouterr().out.splitlines()) == sorted(printed.splitlines())

    monkeypatch.setattr(drawn, "TRAIN", range(10, 14))
    assert main(command) == 1 and "differs in its dataset contents" in capsys.readouterr().err
    (tmp_path / "sweep.jsonl").unlink()
    assert main(command) == 1 and "is of other photos" in capsys.readouterr().err
    assert not (tmp_path / "sweep.jsonl").exists()


@pytest.mark.parametrize(
    ("flags", "message"), [(["--seeds", "1"], "at least 2"), (["--only", "slide"], "Did you mean")]
)
def test_bad_arguments_are_refused_before_any_training(flags, message, tmp_path, capsys):
    assert main(["ablate", "--out", str(tmp_path), *flags]) == 1
    assert message in capsys.readouterr().err
    assert not any(tmp_path.iterdir())
