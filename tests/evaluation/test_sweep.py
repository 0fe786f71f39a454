import csv
import io
import json
import shutil
from dataclasses import replace
from pathlib import Path

import pandas as pd
import pytest

import captionlab
from captionlab.cli import main
from captionlab.data.layouts import load_dataset
from captionlab.errors import UserError
from captionlab.evaluation import baselines
from captionlab.evaluation.metrics.references import quick_scores
from captionlab.evaluation.models import weights_digest
from captionlab.evaluation.sweeps.curves import curves_of, point_rows
from captionlab.evaluation.sweeps.file import DEFAULT_SWEEP, Sweep
from captionlab.evaluation.sweeps.grid import Grid, Point
from captionlab.evaluation.sweeps.table import csv_frame, to_markdown
from captionlab.evaluation.table import render
from captionlab.evaluation.testbed import Testbed
from captionlab.models.captioner import Captioner
from captionlab.vision.encoder import Encoder
from tests.made_up import describe_as_birds, make_cub, unpadded
from tests.seeded_clip import use_seeded_clip

FIXTURE = Path(__file__).with_name("fixtures") / "sweep-format-1.jsonl"
GRID = ["--gammas", "1", "3", "--mask-rates", "0.5", "--seeds", "0", "1"]
GRID += ["--modes", "none", "classifier-free", "masked", "masked-contrast"]


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return make_cub(tmp_path_factory.mktemp("cub"))


def run(command, data, *options):
    quick = ["--steps", "3", "--samples", "1", "--no-java", "--judge", "matcher"]
    return main([command, "--data", str(data), *quick, *map(str, options)])


@pytest.fixture(scope="module")
def finished(data, tmp_path_factory):
    path = tmp_path_factory.mktemp("sweep") / "sweep.jsonl"
    assert run("sweep", data, "--out", path, *GRID) == 0
    return path


def spy(monkeypatch, owner, name):
    calls, real = [], getattr(owner, name)
    monkeypatch.setattr(owner, name, lambda *args: calls.append(args) or real(*args))
    return calls


def test_a_grid_has_each_point_once():
    points = Grid(mask_rates=(0.1, 0.8, 0.1)).points()
    assert len(points) == 1 + 5 + 10 + 10 and len({p.effect for p in points}) == len(points) - 3
    with pytest.raises(UserError, match="gamma"):
        Grid(gammas=[float("nan")]).points()


def test_every_point_holds_what_its_settings_give_and_is_scored_on_it(data, finished):
    table = pd.read_json(finished, lines=True).query("kind == 'point'")
    assert len(table) == 14 and set(table.judge) == {"matcher"} and "clipscore" not in table
    captioner, samples = captionlab.load(), load_dataset(data).test
    photos = captioner.encoder.encode_samples(samples, cropped=False)
    for row in table.itertuples():
        point = Point(row.guidance, row.gamma, row.mask_rate, int(row.seed))
        settings = point.over(captioner.defaults.replace(steps=3, samples=1))
        assert row.captions == [r.caption for r in captioner.generate(photos, settings, point.seed)]
        scores = quick_scores(row.captions, [sample.captions for sample in samples])
        assert (row.cider, row.length) == pytest.approx(
            (scores["cider"], scores["length"]), abs=1e-4
        )


def test_a_killed_sweep_resumes_and_samples_only_what_is_new(data, finished, tmp_path, monkeypatch):
    lines = finished.read_bytes().splitlines(keepends=True)
    path = tmp_path / "killed.jsonl"
    path.write_bytes(b"".join(lines[:8]) + lines[8][:50])  # within the second seed's first point
    assert len(Sweep.read(path).points) == 7
    sampled, encoded = spy(monkeypatch, Captioner, "generate"), spy(monkeypatch, Encoder, "encode")
    assert run("sweep", data, "--out", path, *GRID) == 0
    assert path.read_bytes() == finished.read_bytes()
    assert len(sampled) == 5 and not encoded  # 7 points, of which 3 are unguided


def test_another_sweep_or_file_is_never_written_over(data, finished, tmp_path, capsys):
    (tmp_path / "notes.txt").write_text("my notes")
    for path, message in ((finished, "in its settings"), (tmp_path / "notes.txt", "not a sweep")):
        before = path.read_bytes()
        assert run("sweep", data, "--out", path, "--steps", "4") == 1
        assert message in capsys.readouterr().err and path.read_bytes() == before


def test_clip_scores_a_finished_sweep_without_sampling(data, finished, tmp_path, monkeypatch):
    use_seeded_clip(tmp_path, monkeypatch)
    sampled, path = spy(monkeypatch, Captioner, "generate"), tmp_path / "clip.jsonl"
    assert run("sweep", data, "--rescore", finished, "--out", path, "--judge", "clip") == 0
    before, after = Sweep.read(finished), Sweep.read(path)
    assert not sampled and after.header["judge"] == "clip"
    rows = zip((*before.points, *before.baselines), (*after.points, *after.baselines), strict=True)
    for old, new in rows:
        assert (new["cider"], new["match_score"]) == (old["cider"], old["match_score"])
        assert "clipscore" in new and new["judge"] == "clip"


def test_scores_of_changed_references_are_not_kept(data, finished, tmp_path):
    changed = shutil.copytree(data, tmp_path / "changed")
    describe_as_birds(changed)
    path = shutil.copy(finished, tmp_path / "sweep.jsonl")
    assert run("sweep", changed, "--rescore", path, "--out", path, "--judge", "none") == 0
    before, after = Sweep.read(finished), Sweep.read(path)
    for old, new in zip(before.points, after.points, strict=True):
        assert (new["match_score"], new["passes"]) == (old["match_score"], old["passes"])
        assert new["bleu1"] != old["bleu1"]
    assert '"ref_match_score' not in path.read_text()
    # Its training captions are gone too, so this baseline cannot be scored again.
    assert "cider" not in next(row for row in after.baselines if row["name"] == "constant")


def test_a_judge_and_the_baselines_can_join_later(data, finished, tmp_path, monkeypatch):
    grid = ("--modes", "none", "--vary", "steps", "1", "2", "--vary", "steps", "3")
    paths = tmp_path / "bare.jsonl", tmp_path / "judged.jsonl"
    assert run("sweep", data, *grid, "--out", paths[0], "--judge=none", "--no-baselines") == 0
    bare = Sweep.read(paths[0])
    assert [point["changes"]["steps"] for point in bare.points] == [1, 2, 3] and not bare.baselines
    sampled = spy(monkeypatch, Captioner, "generate")
    assert run("sweep", data, "--rescore", paths[0], "--out", paths[1]) == 0
    assert run("sweep", data, *grid, "--out", paths[0]) == 0
    assert not sampled
    whole = Sweep.read(finished)
    for sweep in map(Sweep.read, paths):
        rows = zip(
            (sweep.points[2], *sweep.baselines), (whole.points[0], *whole.baselines), strict=True
        )
        assert all(a["match_score"] == b["match_score"] for a, b in rows)
    assert run("sweep", data, "--rescore", finished, "--out", paths[1]) == 1  # It is another sweep.


def test_each_sampler_is_varied_only_in_what_it_has():
    vary = {"sampler": ["threshold", "maskgit"], "confidence": ["0.5", 0.9], "steps": [4]}
    assert [dict(point.changes) for point in Grid(["none"], vary=vary).points()] == [
        {"sampler": "threshold", "confidence": 0.5},
        {"sampler": "threshold", "confidence": 0.9},
        {"sampler": "maskgit", "steps": 4},
    ]


def test_evaluate_agrees_with_the_sweep_and_with_score(data, finished, tmp_path, capsys):
    saved = tmp_path / "captions.jsonl"
    assert run("evaluate", data, "--guidance", "none", "--save", saved, "--json") == 0
    report = json.loads(capsys.readouterr().out)
    assert set(report["baselines"]) >= {"constant", "random", "neighbours", "person"}
    unguided = Sweep.read(finished).points[0]
    assert report["match_score"] == pytest.approx(unguided["match_score"], abs=1e-4)
    main(["score", str(saved), "--references", str(data), "--judge=matcher", "--no-java", "--json"])
    assert report["intervals"].pop("passes") and report["passes"] == unguided["passes"]
    assert json.loads(capsys.readouterr().out)["intervals"] == report["intervals"]
    options = ("--guidance", "none", "--compare", saved, "--no-baselines", "--json")
    assert run("evaluate", data, *options) == 0
    gaps = json.loads(capsys.readouterr().out)["comparison"]["differences"]
    assert gaps["length"] == {"value": 0, "low": 0, "high": 0, "p": 1}


def test_ignoring_boxes_sends_whole_photos_to_the_encoder(data, monkeypatch):
    seen = []
    monkeypatch.setattr(
        Encoder, "encode_samples", lambda _, batch, cropped: seen.extend(batch) or []
    )
    for ignore in (False, True):
        Testbed.choose(load_dataset(data), limit=1, ignore_boxes=ignore).encode(Encoder(None))
    assert [sample.box is None for sample in seen] == [False, True]


def test_the_constant_is_chosen_on_validation_and_neighbours_by_looks(data):
    dataset = load_dataset(data)
    texts = ("a yellow square", "a yellow square", "no words in common")
    val = [replace(dataset.val[0], captions=(text,)) for text in texts]
    pool = baselines.training_captions(dataset)
    assert baselines.best_constant(pool, replace(dataset, val=val)) == "a yellow square"
    seen_before = Testbed.choose(replace(dataset, test=dataset.train))
    (copied,) = baselines.neighbours(seen_before, captionlab.load().encoder)
    assert all(c in s.captions for c, s in zip(copied.captions, dataset.train, strict=True))
    alone = Testbed.choose(seen_before.dataset, limit=1)
    (limited,) = baselines.neighbours(alone, captionlab.load().encoder)
    assert limited.note == copied.note and "among 10 training" in limited.note
    assert limited.captions[0] == copied.captions[seen_before.ids.index(alone.ids[0])]


def test_a_sweep_of_format_1_still_opens(capsys):
    sweep = Sweep.read(FIXTURE)
    assert sweep.describe().startswith(
        "mc-diffusion on 4 test photos, 3 steps, one draw a photo, 2 seeds"
    )
    assert len(sweep.whole(sweep.points[-1])["captions"]) == 4
    seeds = [point["length"] for point in sweep.points if point["guidance"] == "none"]
    assert curves_of(point_rows(sweep))[0].start["length"] == pytest.approx(sum(seeds) / 2)
    assert main(["sweep", "--show", str(FIXTURE)]) == 0
    shown = unpadded(capsys.readouterr().out)
    row = next(line for line in shown.split("\n") if "free, γ 3 |" in line)
    assert row.endswith("| 21.9 | 83 | 69.7 |")


def test_a_newer_or_damaged_sweep_is_refused(tmp_path):
    text = FIXTURE.read_text()
    for broken, message in (
        (text.replace('"format": 1', '"format": 2'), "Upgrade"),
        (text.replace('"gamma":', '"gamma"', 1), "damaged at line 5"),
    ):
        (tmp_path / "sweep.jsonl").write_text(broken)
        with pytest.raises(UserError, match=message):
            Sweep.read(tmp_path / "sweep.jsonl")


def test_csv_keeps_a_formula_as_text():
    sweep = Sweep.read(FIXTURE)
    sweep.header["model"] = "=1+1"
    rows = list(csv.DictReader(io.StringIO(render(csv_frame(sweep), "csv"))))
    assert rows[0]["model"] == "'=1+1" and float(rows[0]["length"]) == sweep.points[0]["length"]
    assert len(rows) == len(sweep.points) + 4


@pytest.mark.parametrize("name", ["mc-diffusion", "everyday"])
def test_a_shipped_sweep_is_of_the_shipped_weights_and_covers_the_thesis(name):
    sweep = Sweep.read(DEFAULT_SWEEP.parents[1] / name / "sweep.jsonl")
    captioner = captionlab.load(name)
    assert sweep.header["weights"] == weights_digest(captioner)
    assert len(sweep.header["photos"]) >= 1000 and len(sweep.baselines) >= 4
    own = captioner.defaults
    wanted = {(own.guidance, own.mask_rate), ("classifier-free", 1.0), ("masked", 0.1)}
    assert wanted <= {(point["guidance"], point["mask_rate"]) for point in sweep.points}
    assert " 21.9 |" in to_markdown(sweep)  # Table 5.3's BLEU-4 at γ 3
