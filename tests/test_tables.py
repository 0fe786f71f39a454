"""What a researcher registers is used everywhere, and nothing passes for something else."""

import json
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import torch

import captionlab
from captionlab import UserError
from captionlab.cli import main
from captionlab.evaluation.judges import Judge
from captionlab.evaluation.metrics.subjects import own_metrics
from captionlab.models.diffusion.schedules import SCHEDULES
from captionlab.models.masks import apply_mask
from captionlab.models.noise import Noise
from captionlab.models.settings import Settings
from captionlab.ui.photos import GALLERY
from captionlab.vision.encoder import Encoded
from tests.made_up import make_cub, make_dataset
from tests.tiny import QUICK, tiny_network

pytestmark = pytest.mark.usefixtures("own_tables")
EXAMPLES = Path(__file__).parents[1] / "examples"
CODES = torch.tensor([[1, 4, 6, 3]])
PHOTO = Encoded(torch.arange(256), key=1)


def frames(network=None, **changes):
    network = network or tiny_network(length=6)
    return network.sample(CODES, Settings(**changes), Noise([(0,)]), True)[0].frames


def only(token):
    return lambda full, masked, gamma, t: full - 1e3 * (torch.arange(full.shape[-1]) != token)


@pytest.mark.parametrize("name", ["mc-diffusion", "autoregressive"])
def test_a_rule_decides_the_words(name):
    model = captionlab.load(name)
    captionlab.register("guidance", "red", only(model.vocabulary.pieces("red")[0]))
    (result,) = model.generate([PHOTO], model.defaults.replace(guidance="red", samples=1))
    assert set(result.caption.split()) == {"red"}


def test_a_rule_is_applied_at_every_step_though_the_network_is_not_run():
    captionlab.register("guidance", "turn", lambda f, m, g, t: only(2 + (t < 0.505))(f, m, g, t))
    run = frames(guidance="turn", steps=100)
    assert run.alternatives[1:, -1, 0].tolist() == [2] * 50 + [3] * 50
    assert (run.tokens[1:] == run.tokens[:-1]).all(1).sum() > 80


def test_a_copy_of_a_built_in_rule_writes_what_that_does():
    captionlab.register("guidance", "mine", lambda f, m, gamma, t: gamma * f + (1 - gamma) * m)
    mine, theirs = (frames(guidance=g, gamma=3, mask_rate=0.5) for g in ("mine", "masked-contrast"))
    assert torch.equal(mine.tokens, theirs.tokens)


def test_a_mask_and_an_order_show_in_the_frames():
    captionlab.register("mask", "even", lambda codes, rate, uniform: codes % 2 == 0)
    captionlab.register("order", "backwards", lambda p: torch.ones(p.shape[:2]).cumsum(-1))
    network = tiny_network(length=6, final_mask=1.0, final_replace=0.0)
    run = frames(network, guidance="masked-contrast", gamma=2, mask="even", order="backwards")
    assert (run.image_mask[1:] == torch.tensor([False, True, True, False])).all()
    assert ((run.tokens == network.vocabulary.mask_id).int().diff(dim=1) <= 0).all()


@pytest.mark.parametrize("rate", [0, 0.1, 0.5, 1])
def test_the_salient_and_the_region_mask_hide_their_share(rate):
    codes, uniform = torch.zeros(1, 256).long(), torch.full((1, 256), 0.01)
    salient, region = (
        apply_mask(name, codes, rate, uniform, lambda: torch.arange(256.0)[None])[0]
        for name in ("salient", "region")
    )
    count = round(256 * rate)
    assert salient.nonzero()[:, 0].tolist() == list(range(256 - count, 256))
    assert region.sum() == count and region[0] == (rate > 0) and region[-1] == (rate == 1)


def endless(run):
    while True:
        yield run.start


@pytest.mark.parametrize(
    ("table", "function", "message"),
    [
        ("guidance", lambda full, *_: full[0], r"returned a float32 tensor of the shape \(6, 5\)"),
        ("guidance", lambda full, *_: full * torch.nan, "returned .* that holds NaN"),
        ("guidance", lambda full, *_: full.numpy(), "returned a float32 NumPy array"),
        ("guidance", lambda full: full, "raised TypeError"),
        ("mask", lambda codes, rate, uniform: uniform, "returned a float32 .* return a bool"),
        ("mask", lambda *_: 1 / 0, r"\(test_tables.py, line \d+\) raised ZeroDivisionError"),
        ("order", lambda p: p, "returned a float32 tensor"),
        ("order", lambda p: (p * p.log()).sum(-1), "returned .* that holds NaN"),
        ("schedule", lambda t: 1 - t, "returned .* rises steadily"),
        ("schedule", lambda t: None, "returned None"),
        ("sampler", lambda run: run.start, "returned an int64 tensor .* use yield"),
        ("sampler", lambda run: iter([run.start]), r"returned a caption that still holds \[MASK"),
        ("sampler", lambda run: iter([run.start + 1]), "yielded .* from 6 to 6"),
        ("sampler", lambda run: iter([run.denoise(run.start)]), "yielded a float32 tensor"),
        ("sampler", lambda run: (run.nothing for _ in "a"), ".* raised AttributeError"),
        ("sampler", endless, "had not ended after 1000 steps"),
        ("sampler", lambda run, stps: None, "asks for stps, which is no setting"),
        ("sampler", lambda run, steps=8: None, "has an option steps, which is a setting already"),
    ],
)
def test_a_faulty_entry_gets_one_line_that_names_it(table, function, message):
    captionlab.register(table, "bad", function)
    with pytest.raises(UserError, match=f"^The [a-z ]+ bad {message}[^\\n]*$"):
        frames(**{"guidance": "masked-contrast", "gamma": 2, table: "bad"})


def test_an_order_may_put_a_position_off_for_ever():
    captionlab.register("order", "never", lambda p: torch.full(p.shape[:2], -torch.inf))
    assert (frames(order="never", steps=4).tokens[-1] < 5).all()


def test_bad_registrations_are_refused():
    for arguments, message in {
        ("rule", "a", max): "tables are guidance",
        ("guidance", "masked", max): "built in",
        ("mask", "<b>", max): "letters, digits and hyphens",
        ("mask", "a", 3): "should be a function",
    }.items():
        with pytest.raises(UserError, match=message):
            captionlab.register(*arguments)


def test_a_sweep_samples_a_new_rule_and_never_copies_a_twin(tmp_path):
    model = captionlab.load()
    captionlab.register("guidance", "red", only(model.vocabulary.pieces("red")[0]))
    rules, path = ["none", "masked-contrast", "red"], tmp_path / "sweep.jsonl"
    how = {"gamma": 1, "steps": 2, "samples": 1, "judge": "none", "out": path, "per_photo": True}
    rows = captionlab.sweep(model, make_cub(tmp_path / "cub"), guidance=rules, **how)
    all_red = rows.caption.str.fullmatch("[red ]+").groupby(rows.guidance).all()
    assert all_red.to_dict() == {"none": False, "masked-contrast": False, "red": True}
    assert any("red" in (trace.name or "") for trace in captionlab.plot(path).data)


def test_a_new_judge_gets_columns_of_its_own(tmp_path):
    class Agreeable(Judge):
        def embed_photos(self, photos):
            return np.tile([1.0, 0.0], (len(photos), 1))

        def embed_texts(self, texts):
            return np.tile([0.6, 0.8], (len(texts), 1))

    captionlab.register("judge", "kind", Agreeable)
    scores = captionlab.evaluate("captionant", make_cub(tmp_path), judge="kind", baselines=False)
    assert scores.kind_score[0] == pytest.approx(60) and "clipscore" not in scores


def test_a_plugin_adds_its_names_to_a_command(tmp_path, capsys):
    command = ["caption", str(GALLERY / "lark.jpg"), "--guidance=late", "--steps=4", "--json"]
    assert main(command) == 1
    assert "late" in capsys.readouterr().err
    assert main([*command, "--plugin", str(EXAMPLES / "guidance_rule.py")]) == 0
    written = json.loads(capsys.readouterr().out)["caption"]
    assert written == captionlab.load().caption(GALLERY / "lark.jpg", guidance="late", steps=4)
    (tmp_path / "broken.py").write_text("\n1 / 0")
    assert main([*command, "--plugin", str(tmp_path / "broken.py")]) == 1
    assert "(broken.py, line 2) raised ZeroDivisionError" in capsys.readouterr().err
    (tmp_path / "broken.py").write_text("\n\ndef (")
    assert main([*command, "--plugin", str(tmp_path / "broken.py")]) == 1
    assert "raised SyntaxError: invalid syntax (broken.py, line 3)" in capsys.readouterr().err


def test_a_plugin_s_options_are_flags(tmp_path, capsys):
    plugin = tmp_path / "plugin.py"
    source = """
import captionlab
def same(run, word_id=2):
    yield run.start.fill_(word_id)
captionlab.register("sampler", "same", same, ranges={"word_id": (2, 9)})
"""
    plugin.write_text(source)
    command = ["caption", str(GALLERY / "lark.jpg"), "--sampler=same", f"--plugin={plugin}"]
    command += ["--model=mc-diffusion"]
    assert main([*command, "--word-id=4"]) == 0
    assert captionlab.load("mc-diffusion").vocabulary.decode([4] * 9) in capsys.readouterr().out
    assert main([*command, "--word-id=10"]) == 1
    assert "word_id should be less than or equal to 9" in capsys.readouterr().err
    plugin.write_text(source.replace("word_id", "cropped"))
    assert main(command) == 1
    assert "has an option --cropped, and so has caption" in capsys.readouterr().err


def test_a_faulty_network_subject_tokenizer_or_layout_is_named(tmp_path, monkeypatch):
    model, photo = captionlab.load("autoregressive"), np.zeros((8, 8, 3), np.uint8)
    for owner, method, value, message in [
        (model.network, "sample", [None], r"network autoregressive returned \[None\]"),
        (model.encoder.tokenizer, "encode", torch.zeros(1, 256), "tokenizer .* returned a float32"),
        (model.subject, "frame", (0, 0, 1), r"subject birds returned \(0, 0, 1\)"),
    ]:
        monkeypatch.setattr(owner, method, lambda *_, value=value: value)
        with pytest.raises(UserError, match=message):
            model.caption(photo)
    captionlab.register("layout", "mine", lambda folder, encoding: ["a.jpg"])
    with pytest.raises(UserError, match=r"layout mine returned \['a.jpg'\]"):
        captionlab.load_dataset(tmp_path)


@pytest.mark.parametrize(
    ("score", "message"),
    [
        (lambda captions: [1.0], "a dict of its metrics"),
        (lambda captions: {"hue": [1.0, np.nan]}, "a number for each photo as its hue"),
        (lambda captions: 1 / 0, "raised ZeroDivisionError"),
    ],
)
def test_a_subject_s_faulty_metric_is_named(score, message):
    subject = SimpleNamespace(name="kites", scorer=lambda *_: score)
    with pytest.raises(UserError, match=f"^The subject kites .*{message}"):
        own_metrics(subject, [["a"], ["b"]], [], None)(["a", "b"])


def test_whatever_a_plugin_raises_in_a_command_is_one_line(tmp_path, capsys):
    plugin = tmp_path / "plugin.py"
    plugin.write_text(
        "import captionlab\n"
        "captionlab.register('guidance', 'bad', max, weight=lambda gamma: {}['w'])"
    )
    command = ["caption", str(GALLERY / "lark.jpg"), "--model=mc-diffusion", "--guidance=bad"]
    assert main([*command, f"--plugin={plugin}"]) == 1
    assert "The plugin (plugin.py, line 2) raised KeyError: 'w'\n" in capsys.readouterr().err


def example(name, monkeypatch, folder, *arguments):
    monkeypatch.chdir(folder)
    monkeypatch.setattr(sys, "argv", [name, *map(str, arguments)])
    return runpy.run_path(str(EXAMPLES / name), run_name="__main__")


def test_the_example_of_a_rule(tmp_path, monkeypatch):
    scores = example("guidance_rule.py", monkeypatch, tmp_path, make_cub(tmp_path / "cub"))[
        "scores"
    ]
    assert (scores.guidance == "late").sum() == 2
    assert "late" in (tmp_path / "late.html").read_text("utf-8")


def test_the_example_of_a_sampler(tmp_path, monkeypatch):
    found = example("new_sampler.py", monkeypatch, tmp_path, "--photos=3")
    passes = found["scores"].groupby("reach").passes.mean()
    assert passes[1] < passes[2] < passes[4] and len(found["ours"]) == 3
    assert found["test"].index[0] == "passes"
    assert "peaks" in (tmp_path / "peaks.html").read_text("utf-8")
    assert (tmp_path / "peaks.tex").read_text("utf-8").count("peaks") == 3


def test_the_example_that_mends_a_draft(tmp_path, monkeypatch):
    found = example("mending_sampler.py", monkeypatch, tmp_path, GALLERY / "lark.jpg")
    model, frames = found["model"], found["trace"].frames.tokens
    assert model.vocabulary.decode(frames[1]) == model.caption(
        GALLERY / "lark.jpg", sampler="surest", steps=4
    )
    assert (frames[1:] == model.vocabulary.mask_id).sum(1).tolist() == [0, 1, 0, 1, 0]


def test_the_example_of_a_mask(tmp_path, monkeypatch):
    scores = example("image_mask.py", monkeypatch, tmp_path, make_cub(tmp_path / "cub"))["scores"]
    assert scores["mask"].dropna().tolist() == ["from-the-top", "scattered"]


def test_the_example_of_a_schedule_and_its_checkpoint_without_it(tmp_path, monkeypatch):
    example("noise_schedule.py", monkeypatch, tmp_path, make_dataset(tmp_path / "shapes"), *QUICK)
    schedule = captionlab.load("runs/square").network.schedule
    assert schedule.masses(torch.tensor(0.5)).mask == pytest.approx(0.9 * 0.25)
    del SCHEDULES.entries["square"]
    with pytest.raises(UserError, match="square"):
        captionlab.load("runs/square")
