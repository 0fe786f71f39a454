"""The DataFrames agree with the command line and with one another."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

import captionlab
from captionlab import UserError
from captionlab.cli import main
from captionlab.evaluation.metrics.references import hold_out_person, quick_scores
from captionlab.evaluation.sweeps.file import DEFAULT_SWEEP, Sweep
from captionlab.ui.photos import GALLERY
from tests.made_up import describe_as_birds, make_cub

HOW = {"split": "test", "judge": "none", "steps": 3, "samples": 1}


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    folder = make_cub(tmp_path_factory.mktemp("cub"))
    describe_as_birds(folder)
    return folder


@pytest.fixture(scope="module")
def model():
    return captionlab.load()


def test_evaluate_gives_the_command_s_scores_and_each_photo_s(model, data, capsys):
    scores = captionlab.evaluate(model, data, **HOW).set_index("name")
    flags = [f"--{key}={value}" for key, value in HOW.items()]
    assert main(["evaluate", "--data", str(data), "--json", "--no-java", *flags]) == 0
    report = json.loads(capsys.readouterr().out)
    for key in ("facts", "bleu4", "cider"):
        assert scores[key]["mc-diffusion"] == pytest.approx(report[key], abs=1e-3)
        assert scores[key]["person"] == pytest.approx(report["baselines"]["person"][key], abs=1e-3)
    photos = captionlab.evaluate(model, data, per_photo=True, baselines=False, **HOW)
    assert photos.photo.tolist() == [sample.id for sample in captionlab.load_dataset(data).test]
    assert photos.cider.mean() == pytest.approx(report["cider"], abs=1e-3)
    samples = captionlab.load_dataset(data).test
    settings = model.defaults.replace(steps=3, samples=1)
    results = model.generate(model.encoder.encode_samples(samples, False), settings)
    assert photos.passes.tolist() == [result.passes for result in results]

    equal = captionlab.evaluate(model, data, equal_references=True, **HOW).set_index("name")
    _, others = hold_out_person([sample.captions for sample in samples])
    expected = quick_scores(photos.caption.tolist(), others)["cider"]
    assert equal.cider["mc-diffusion"] == pytest.approx(expected, abs=1e-3)
    assert report["equal_references"]["mc-diffusion"]["cider"] == pytest.approx(expected)
    assert equal.cider["person"] == scores.cider["person"]


def test_a_resumed_sweep_gives_what_was_asked_for_by_the_code_as_it_is_now(
    model, data, tmp_path, own_tables
):
    def sweep(weight, **more):
        captionlab.register("guidance", "mine", lambda a, b, gamma, t: a + weight * (b - a))
        return captionlab.sweep(model, data, guidance="mine", baselines=False, **HOW | more)

    out = tmp_path / "sweep.jsonl"
    first = sweep(0, out=out, gamma=[1, 2], seed=[0, 1])
    assert first.name.tolist() == ["γ 1", "γ 2"] * 2
    edited, fresh = sweep(1, out=out, gamma=2), sweep(1, gamma=2)
    assert edited.result[0].captions == fresh.result[0].captions != first.result[1].captions
    assert len(Sweep.read(out).points) == 1 and out.read_text().count('"superseded"') == 4
    rows = captionlab.table(first, "latex", ["seeds", "length"]).splitlines()[4:-2]
    assert [row.split(" & ")[:2] for row in rows] == [[r"$\gamma$ 1", "2"], [r"$\gamma$ 2", "2"]]
    assert rows[0].split(" & ")[2].startswith(f"{first.length[::2].mean():.1f} {{")


def test_a_function_stands_where_a_model_does(model, data):
    def by_width(photo):
        return f"a bird that is {photo.width} wide"

    alone = captionlab.evaluate(by_width, data, **HOW)
    assert alone.name[0] == "by_width" and "neighbours" in set(alone.name)
    width = captionlab.load_dataset(data).test[0].load().width
    assert alone.result[0].captions == [f"a bird that is {width} wide"] * 4
    both = captionlab.sweep([by_width, model], data, gamma=[1, 2], baselines=False, **HOW)
    assert both.name.tolist() == ["by_width", "mc-diffusion, γ 1", "mc-diffusion, γ 2"]
    assert (captionlab.compare(both.iloc[0], alone).difference == 0).all()
    with pytest.raises(UserError, match=r"captioner function returned \['a bird'\]"):
        captionlab.evaluate(lambda photo: ["a bird"], data, **HOW)


def test_a_sweep_varies_any_setting_and_the_model(model, data):
    how = HOW | {"gamma": [1, 3], "top_p": [0.0, 1.0]}
    scores = captionlab.sweep([model, "autoregressive"], data, **how)
    points = scores[scores.kind == "point"].set_index(["model", "top_p", "gamma"]).sort_index()
    assert len(points) == 8
    for name in ("mc-diffusion", "autoregressive"):
        alone = captionlab.evaluate(name, data, gamma=3, top_p=1, baselines=False, **HOW)
        assert points.result[name, 1, 3].captions == alone.result[0].captions
    same = captionlab.compare(points.loc["autoregressive", 1, 3], alone)
    assert (same.difference == 0).all() and (same.p == 1).all()
    first, second = points.iloc[0], points.iloc[-1]
    gap = captionlab.compare(first, second).loc["length"]
    assert gap.low <= gap.difference <= gap.high
    assert gap.difference == pytest.approx(first.length - second.length, abs=1e-3)
    curves = [t for t in captionlab.plot(scores, "length", "cider").data if "top_p" in t.name]
    assert sorted(x for curve in curves for x in curve.x) == pytest.approx(sorted(points.length))
    with pytest.raises(UserError, match="these hold 8"):
        captionlab.compare(scores, alone)
    with pytest.raises(UserError, match="same photos"):
        captionlab.compare(alone, captionlab.evaluate(model, data, limit=2, **HOW))


@pytest.mark.parametrize(("suffix", "mark"), [("html", b"<html"), ("svg", b"<svg")])
def test_a_sweep_s_figure_is_written(suffix, mark, tmp_path):
    if suffix != "html":
        pytest.importorskip("kaleido", reason="needs kaleido")
        if not shutil.which("chromium"):
            pytest.skip("needs Chromium")
    path = tmp_path / f"curves.{suffix}"
    assert main(["sweep", "--show", str(DEFAULT_SWEEP), "--plot", str(path)]) == 0
    assert mark in path.read_bytes()[:200]


@pytest.mark.parametrize("suffix", ["pdf", "png"])
def test_kaleido_is_asked_for_the_format_of_the_file(suffix, tmp_path, monkeypatch):
    """Each real picture starts Chromium, so only the SVG above is drawn."""
    pytest.importorskip("kaleido", reason="needs kaleido")
    monkeypatch.setattr("plotly.graph_objects.Figure.to_image", lambda _, kind, **__: kind.encode())
    path = tmp_path / f"curves.{suffix}"
    assert main(["sweep", "--show", str(DEFAULT_SWEEP), "--plot", str(path)]) == 0
    assert path.read_text() == suffix


def test_an_array_is_captioned_as_its_picture_is(model):
    picture = Image.open(GALLERY / "lark.jpg").convert("RGB").resize((200, 160))
    expected, pixels = model.encoder.encode(picture), np.asarray(picture)
    for array in (pixels, pixels / 255):
        found = model.encoder.encode(array)
        assert found.key == expected.key and found.codes.equal(expected.codes)


@pytest.mark.parametrize("photo", [None, 7, np.zeros(5), np.zeros((9, 9, 7)), np.zeros((0, 0, 3))])
def test_what_is_no_photo_is_refused(model, photo):
    with pytest.raises(UserError):
        model.caption(photo)
