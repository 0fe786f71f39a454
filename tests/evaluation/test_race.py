import hashlib
import json
import random
import shutil
from pathlib import Path
from types import SimpleNamespace

import pytest

import captionlab
from captionlab.cli import main
from captionlab.data.layouts import load_dataset
from captionlab.data.store import bundled, find_checkpoint
from captionlab.evaluation.metrics.references import quick_scores
from captionlab.evaluation.models import weights_digest
from captionlab.evaluation.sweeps.file import Sweep
from captionlab.evaluation.testbed import Testbed
from captionlab.experiments import latency, race
from captionlab.subject import subject_named
from tests.made_up import make_cub

FIXTURES = Path(__file__).with_name("fixtures")


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return make_cub(tmp_path_factory.mktemp("cub"))


@pytest.fixture
def run(data, tmp_path, monkeypatch):
    """Runs the command, and returns its points. The n-th latency measured is n."""
    clock = iter(range(1, 100))
    monkeypatch.setattr(race, "racing_ms", lambda runs: [next(clock) for _ in runs])

    def race_command(*arguments):
        out = tmp_path / "race.json"
        assert main(["race", "--data", str(data), "--out", str(out), *map(str, arguments)]) == 0
        return Sweep.read(out).points

    return race_command


def times(points):
    return [(point["other_model"], point["latency_ms"]) for point in points]


def scores_of(row):
    keys = filter(row.__contains__, race.race_metrics())
    return {key: [row[key], row[f"{key}_low"], row[f"{key}_high"]] for key in keys}


def constant_of(path):
    return scores_of(next((b for b in Sweep.read(path).baselines if b["name"] == "constant"), {}))


def test_a_point_scores_the_captions_that_the_model_writes(run, data):
    points = {point["label"]: point for point in run("--model", "autoregressive")}
    model, photos = captionlab.load("autoregressive"), load_dataset(data).test
    beam = model.defaults.replace(search="beam", beams=3, samples=1)
    results = model.generate(model.encoder.encode_samples(photos, False), beam)
    expected = quick_scores(
        [r.caption for r in results], [s.captions for s in photos], subject_named("birds")
    )
    assert list(points)[:2] == ["beam 1", "beam 3"]
    assert points["beam 3"]["passes"] == sum(r.passes for r in results) / 4
    assert {key: points["beam 3"][key] for key in expected} == pytest.approx(expected, abs=1e-3)


def test_only_what_is_missing_changed_or_asked_for_is_measured_again(run, tmp_path):
    mine = shutil.copytree(find_checkpoint("captionant"), tmp_path / "mine")

    def latencies(*arguments):
        return times(run(*arguments))

    assert latencies("--model", mine) == [("mine", 1)]
    for _ in range(2):  # A new point has the others timed with it, once.
        both = latencies("--model", mine, "--model", "captionant")
        assert both == [("mine", 2), ("captionant", 3)]
    assert latencies("--model", "captionant", "--retime") == [("mine", 2), ("captionant", 4)]
    config = json.loads((mine / "config.json").read_text())
    config["defaults"]["truncation"] = 2.5
    (mine / "config.json").write_text(json.dumps(config))
    assert latencies("--model", mine) == [("captionant", 4), ("mine", 5)]


def test_models_of_one_name_all_keep_their_points(run, tmp_path):
    folders = [tmp_path / name for name in ("a/best", "b/best", "x/model", "y/model")]
    for number, folder in enumerate(folders):
        model = captionlab.load("captionant")
        next(iter(model.network.captioning_parameters())).data.add_(number / 100)
        model.save(folder)
    run("--model", folders[0], "--model", folders[1], "--model", folders[2])
    for _ in range(2):
        found = times(run("--model", folders[3]))
        assert found == [("a/best", 1), ("b/best", 2), ("model", 3), ("model+", 4)]


def test_a_judges_score_is_added_to_stored_points_which_keep_their_times(run, data, tmp_path):
    (before,) = run("--model", "captionant")
    (after,) = run("--model", "captionant", "--judge", "matcher")
    scores = scores_of(after)
    judged, *_ = scores.pop("match_score")
    assert (scores, after["latency_ms"]) == (scores_of(before), before["latency_ms"])
    testbed, model = Testbed.choose(load_dataset(data)), captionlab.load("captionant")
    captions = [result.caption for result in model.generate(testbed.encode(model.encoder))]
    expected = testbed.scorer("matcher", False).measure(captions)["match_score"].value
    assert judged == pytest.approx(expected, abs=1e-3)
    assert "match_score" in constant_of(tmp_path / "race.json")


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        ({"sample": "other"}, "differs in its photos"),
        ({"format": 2}, "Upgrade captionlab"),
        ({"points": [{}]}, "is not a sweep"),
    ],
)
def test_a_file_that_does_not_fit_is_refused_and_kept(edit, message, data, tmp_path, capsys):
    out = tmp_path / "race.json"
    text = json.dumps(json.loads((FIXTURES / "race-0.2.0.json").read_text()) | edit)
    out.write_text(text)
    assert main(["race", "--data", str(data), "--out", str(out)]) == 1
    assert message in capsys.readouterr().err
    assert out.read_text() == text


@pytest.mark.parametrize("release", ["0.1.0", "0.2.0"])
def test_an_earlier_releases_race_opens_whole(release, capsys):
    path = FIXTURES / f"race-{release}.json"
    stored, found = json.loads(path.read_text()), Sweep.read(path)
    assert all(found.header[key] == stored[key] for key in ("dataset", "split"))
    assert len(found.header["photos"]) == stored["photos"]
    assert constant_of(path) == stored["constant"]
    for old, new in zip(stored["points"], found.points, strict=True):
        assert (new["other_model"], scores_of(new)) == (old["model"], old["scores"])
        assert all(new[key] == old[key] for key in ("label", "passes", "latency_ms", "machine"))
    assert main(["sweep", "--show", str(path)]) == 0
    (row,) = (line for line in capsys.readouterr().out.splitlines() if "diffusion, 1 step" in line)
    assert " 1.0 |" in row  # its passes, for which no interval was kept


def test_an_earlier_releases_race_resumes_and_keeps_the_other_models_points(run, data, tmp_path):
    named = repr([(sample.id, sample.captions) for sample in load_dataset(data).test])
    stored = json.loads((FIXTURES / "race-0.2.0.json").read_text())
    stored |= {"photos": 4, "sample": hashlib.blake2b(named.encode(), digest_size=6).hexdigest()}
    (path := tmp_path / "race.json").write_text(json.dumps(stored, indent=1))
    before = Sweep.read(path)
    assert [point["other_model"] for point in before.points] == ["mc-diffusion", "captionant"]
    for _ in range(2):
        kept, fresh = run("--model", "captionant", "--judge", "matcher")
        assert kept | {"offset": 0} == before.points[0] | {"offset": 0}
        assert times([fresh]) == [("captionant", 1)]
    assert "match_score" in constant_of(path)


def test_the_shipped_file_describes_the_shipped_weights():
    (path,) = bundled("checkpoints").glob("race.json*")
    points = Sweep.read(path).points
    expected = {
        (name, label, weights_digest(captionlab.load(name)))
        for name in subject_named("birds").models[:3]
        for label in race.variants(captionlab.load(name))
    }
    found = {(row["other_model"], row["label"], row["weights"]) for row in points}
    assert found == expected, "run `captionlab race`"
    assert all({"facts", "clipscore"} <= row.keys() for row in points)


def test_a_time_is_the_median_of_its_repeats(monkeypatch):
    ticks = iter([0, 0.05, 0, 0.001, 0, 0.003, 0, 0.002, 0, 0.004])
    monkeypatch.setattr(latency, "perf_counter", lambda: next(ticks))
    assert latency.milliseconds(lambda: None, 5) == pytest.approx(3)


@pytest.mark.parametrize("seed", range(5))
def test_a_busy_spell_does_not_change_a_races_times(seed, monkeypatch):
    """The machine is three times slower for a long while, from any moment."""
    costs, photos, now = [2, 4, 16, 17], [1, 2, 3], [0.0]
    whole = latency.RACE_ROUNDS * sum(costs) * sum(photos)
    busy_from = random.Random(seed).uniform(0, whole)

    def generate(batch, cost):
        now[0] += cost * batch[0] * (3 if busy_from <= now[0] < busy_from + whole / 2 else 1)

    monkeypatch.setattr(latency, "perf_counter", lambda: now[0] / 1000)
    runs = [(SimpleNamespace(generate=generate), cost, photos) for cost in costs]
    assert latency.racing_ms(runs) == pytest.approx([2 * cost for cost in costs])
