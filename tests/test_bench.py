"""The benchmarks and studies do their sums right. No time is asserted."""

import json
from itertools import count

import pytest
from torch.nn.modules.module import register_module_forward_hook

import captionlab
from captionlab.cli import main
from captionlab.experiments import latency
from captionlab.experiments.bench import gallery, inference, training
from tests.made_up import describe_as_birds, make_cub


@pytest.fixture
def work_as_time(monkeypatch):
    """A clock that ticks when it is read and when a layer runs, so that a time counts real work."""
    ticks = count()
    monkeypatch.setattr(latency, "perf_counter", lambda: next(ticks))

    def tick(*_):
        next(ticks)

    with register_module_forward_hook(tick):
        yield


def test_the_sampler_benchmark_finds_the_work_that_reuse_saves(work_as_time, capsys, monkeypatch):
    pytest.importorskip("diffusers", reason="needs diffusers")
    monkeypatch.setattr(inference, "ROUNDS", 1)
    monkeypatch.setattr(inference, "milliseconds", lambda call, _: latency.milliseconds(call, 1))
    assert main(["bench", "sampler", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)["sampler"]
    assert 2 < found["sampler_speedup"] < 100  # A caption changes in few of its 100 steps.
    assert found["denoiser_batch32_gflops"] == pytest.approx(32 * found["denoiser_batch1_gflops"])


def test_the_speedup_benchmark_finds_one_pass_cheaper_than_a_beam(work_as_time, monkeypatch):
    monkeypatch.setattr(inference, "gallery", lambda: gallery()[:1])
    monkeypatch.setattr(latency, "RACE_ROUNDS", 1)
    found = inference.speedup()
    for models in ("", "everyday_"):
        assert 1 < found[f"{models}speedup_with_encoding"] < found[f"{models}speedup"]


def test_the_training_benchmark_takes_real_steps_of_its_fixed_model(monkeypatch):
    losses = []

    def timed_steps(step, steps):
        losses.extend(float(step()["loss"]) for _ in range(steps))
        return 1.0

    monkeypatch.setattr(training, "milliseconds", timed_steps)
    monkeypatch.setattr(training, "gallery", lambda: gallery()[:1])
    assert training.measure(steps=1)["parameters"] == pytest.approx(2.6e6, rel=0.05)
    assert len(losses) == 1 and losses[0] > 0


def test_the_sliders_study_finds_which_slider_acts(tmp_path, capsys):
    """Classifier-free guidance has no mask rate, and at γ 0 it ignores the photo."""
    command = ["study", "sliders", "--data", str(make_cub(tmp_path)), "--limit=2", "--json"]
    command += ["--guidance=classifier-free", "--steps=4", "--samples=1", "--judge=none"]
    assert main(command) == 0
    found = json.loads(capsys.readouterr().out)
    assert (found["photos"], found["gamma_changed"], found["mask_rate_changed"]) == (2, 1, 0)
    assert found["rate_0.1_to_0.5_bleu4"] == 0


def test_the_deletion_study_gives_every_map_the_same_drop_when_all_is_hidden(
    tmp_path, capsys, monkeypatch
):
    monkeypatch.setattr("captionlab.experiments.study.DELETED_SHARE", 1)
    assert main(["study", "regions", "--data", str(make_cub(tmp_path)), "--limit=1", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    drops = [found[f"other_words_{name}"] for name in ("attention", "occlusion", "scattered")]
    assert drops == pytest.approx([found["other_words_square"]] * 3) and drops[0] != 0


def test_the_masks_study_starts_from_the_unpainted_score(tmp_path, capsys):
    data = make_cub(tmp_path)
    describe_as_birds(data)
    assert main(["study", "masks", "--data", str(data), "--limit=2", "--json"]) == 0
    found = json.loads(capsys.readouterr().out)
    how = {"limit": 2, "judge": "none", "baselines": False, "steps": 25, "samples": 1}
    plain = captionlab.evaluate("mc-diffusion", data, **how)
    assert found["nothing_hidden_f1"] == pytest.approx(plain.colour_f1[0], abs=1e-3)
    assert 0 <= found["share_hidden"] <= 0.5
