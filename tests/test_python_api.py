"""The DataFrames agree with the command line and with one another."""

import json
import shutil

import numpy as np
import pytest
from PIL import Image

import captionlab
from captionlab import UserError
from captionlab.cli import main
from captionlab.evaluation.sweeps.file import SHIPPED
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


@pytest.mark.parametrize(
    ("suffix", "mark"), [("html", b"<html"), ("svg", b"<svg"), ("pdf", b"%PDF")]
)
def test_a_sweep_s_figure_is_written(suffix, mark, tmp_path):
    if suffix != "html":
        pytest.importorskip("kaleido", reason="needs kaleido")
        if not shutil.which("chromium"):
            pytest.skip("needs Chromium")
    path = tmp_path / f"curves.{suffix}"
    assert main(["sweep", "--show", str(SHIPPED), "--plot", str(path)]) == 0
    assert mark in path.read_bytes()[:200]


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
