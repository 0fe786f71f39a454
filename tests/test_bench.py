"""The benchmarks and studies do their sums right. No time is asserted."""

import json

import pytest

import captionlab
from captionlab.cli import main
from captionlab.experiments.bench import machine, sampler, training
from tests.made_up import describe_as_birds, make_cub


def test_the_sampler_benchmark_times_each_side_once_a_round(capsys, monkeypatch):
    """The clock says 60 ms for a run that reuses nothing, 9 for diffusers', and 3 for the rest."""
    pytest.importorskip("diffusers", reason="needs diffusers")

    def clock(call, repeats):
        call()
        function = getattr(call, "func", call)
        if any(getattr(x, "redraw", "") == "every-step" for x in getattr(call, "args", ())):
            return 60.0
        return 9.0 if function.__module__.startswith("diffusers") else 3.0

    monkeypatch.setattr(sampler, "ROUNDS", 1)
    monkeypatch.setattr(sampler, "milliseconds", clock)
    monkeypatch.setattr(machine, "milliseconds", lambda call, repeats: 800.0)
    assert main(["bench", "sampler", "--json"]) == 0
    host, found = json.loads(capsys.readouterr().out).values()
    assert (host["backbone_pass_ms"], host["slowdown"]) == (100, 2)  # a batch of eight
    assert host["matmul_gflops"] == pytest.approx(9.06, abs=0.01)
    assert (found["sampler_speedup"], found["posterior_batch32_speedup"]) == (20, 3)
    assert found["denoiser_batch32_gflops"] == pytest.approx(32 * found["denoiser_batch1_gflops"])


def test_the_training_benchmark_takes_real_steps_of_its_fixed_model(monkeypatch):
    losses = []
    monkeypatch.setattr(training, "milliseconds", lambda step, _: losses.append(step()) or 250.0)
    monkeypatch.setattr(training, "gallery", lambda every=training.gallery: every()[:1])
    found = training.measure()
    assert found["captions_per_s"] == 256 and losses[0]["loss"] > 0
    assert found["parameters"] == pytest.approx(2.6e6, rel=0.05)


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
    monkeypatch.setattr("captionlab.experiments.study.explanations.DELETED_SHARE", 1)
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
