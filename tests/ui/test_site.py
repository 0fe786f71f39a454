"""`captionlab site`: the live page writes what the app writes, and the precomputed one plays."""

import hashlib
import io
import json
import re
from unittest import mock

import pytest
import torch
from PIL import ExifTags, Image

import captionlab
from captionlab.cli import main, site
from captionlab.data.download import Archive, fetch
from captionlab.data.text import WordVocabulary
from captionlab.errors import UserError
from captionlab.experiments.bench.browser import LivePage, serving
from captionlab.models.captioner import Captioner
from captionlab.models.diffusion import explain
from captionlab.models.diffusion.denoiser import DiffusionConfig
from captionlab.models.diffusion.network import DiffusionNetwork
from captionlab.models.settings import THESIS, Settings
from captionlab.subject import subject_named
from captionlab.subjects.everyday.subject import Everyday
from captionlab.ui.photos import GALLERY
from captionlab.ui.recording import record
from captionlab.vision.encoder import Encoder
from captionlab.vision.tokenizer import load_tokenizer
from tests.ui.explorer_page import Explorer, expect

WORDS = "a the , and red blue black bird dog wings tail with has on grass small".split()
OURS = {"sampler": "surest", "hold_repeats": "on", "guidance": "once", "gamma": 1.5}
OURS |= {"mask": "salient", "mask_rate": 0.8}
MALLARD = GALLERY / "mallard.jpg"
STEERED = {"hidden": list(range(100, 600)), "template": "A ___ ___, ...", "pins": [[6, "tail"]]}
CASES = [
    {},
    {"temperature": 0, "gamma": 4, "steps": 3, "ending": 0.02, "grounding": 3},
    {"guidance": "masked", "mask": "scattered", "gamma": 0, "temperature": 0.7, **STEERED},
    {"guidance": "none", "hold_repeats": "off", "pins": [[4, "[PAD]"]]},
    {"start": [2, 18, 18, 9, 18, 18, 18, 18], "start_step": 3, "mask": "region"},
    THESIS | {"hold_repeats": "off", "steps": 30, "top_p": 0.8},
    THESIS | {"hold_repeats": "on", "steps": 12, "gamma": 2.5, "temperature": 0.8, **STEERED},
    {"sampler": "thesis", "steps": 20, "guidance": "plausible", **STEERED},
    {"sampler": "thesis", "steps": 9, "guidance": "classifier-free", "mix": "posterior"},
]


def tiny_model():
    """Untrained, with the thesis's clock and convolutions. Pixel codes need no backbone."""
    torch.manual_seed(0)
    size = {"length": 8, "width": 16, "blocks": 1, "heads": 2, "convolutions": (4, 4)}
    config, tokenizer = DiffusionConfig(**size, timed=True), load_tokenizer("pixel-tokenizer")
    network = DiffusionNetwork(config, WordVocabulary(WORDS, True), tokenizer.vectors, 32)
    network.eval().requires_grad_(False)
    network.denoiser.read.summarise[-1].weight.mul_(6)
    network.denoiser.read.words.bias.normal_(-3)
    encoder = Encoder(tokenizer, subject_named("everyday"))
    return Captioner("mine", "diffusion", config, network, encoder, Settings(**OURS))


@pytest.fixture(scope="module")
def one_example(tmp_path_factory):
    gallery = tmp_path_factory.mktemp("gallery")
    (gallery / MALLARD.name).write_bytes(MALLARD.read_bytes())
    with mock.patch.object(Everyday, "gallery", gallery):
        yield


@pytest.fixture(scope="module")
def published(tmp_path_factory, one_example):
    """One's own model, its site's address and folder, and what the command said."""
    pytest.importorskip("onnxscript", reason="needs the extra `site`")
    root = tmp_path_factory.mktemp("site")
    tiny_model().save(root / "mine")
    options = ["--model", str(root / "mine"), "--gammas", "1", "--mask-rates", "1"]
    with mock.patch.dict("os.environ"), mock.patch("sys.stderr", io.StringIO()) as said:
        status = main(["site", str(root / "public"), *options])
    assert status == 0, said.getvalue()
    with serving(root / "public") as url:
        yield captionlab.load(root / "mine"), url, root / "public", said.getvalue()


@pytest.fixture(scope="module")
def live(browser, published):
    """The page with its weights loaded. A script error or a request to another host fails."""
    errors, addresses = [], []
    with browser.new_context(reduced_motion="reduce") as context:
        context.on("request", lambda request: addresses.append((request.method, request.url)))
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error))
        page.goto(published[1])
        LivePage(page).ask("run", seed=1)
        yield LivePage(page)
    assert not errors
    own = (published[1], "blob:", "data:")
    assert all(method == "GET" and url.startswith(own) for method, url in addresses)


@pytest.mark.parametrize("seed, settings", list(enumerate(CASES)))
def test_the_page_writes_the_app_s_tokens_at_every_step(live, published, seed, settings):
    trace = published[0].trace(MALLARD, seed, **settings)
    theirs = json.loads(json.dumps(record(trace)))
    ours = live.ask("run", settings=settings, seed=seed)["recording"]
    for key in ("tokens", "image_masks", "caption", "settings", "first_step", "guided", "method"):
        assert ours[key] == theirs[key], key
    assert set(theirs["reads"]) - set(ours["reads"]) <= {
        "order",
        "schedule",
        "tolerance",
        "samples",
    }
    for key in ("confidence", "probabilities"):
        assert (torch.tensor(ours[key]) - torch.tensor(theirs[key])).abs().max() <= 1

    frame = len(theirs["tokens"]) // 2
    rows = live.ask("candidates", settings=settings, seed=seed, frame=frame, position=2)
    words, *columns = explain.candidates(trace, frame, 2)
    assert {word: chances for word, *chances in rows["candidates"]} == {
        word: pytest.approx(chances, abs=1e-4)
        for word, *chances in zip(words, *columns, strict=True)
    }


def test_the_forward_process_is_the_app_s(live, published):
    text = "A small bird, with red wings."
    theirs = explain.forward_process(published[0], text, 25, 3)
    ours = live.ask("forward", text=text, settings={"steps": 25}, seed=3)
    assert ours["tokens"] == theirs.tokens.tolist()
    assert torch.allclose(torch.tensor(ours["masses"]), torch.stack(theirs[1:], 1), atol=1e-5)


@pytest.mark.parametrize(
    "settings, line",
    [
        ({"template": "a zebra ___"}, "does not know the word “zebra”"),
        ({"template": "a ___", "pins": [[5, "dog"]]}, "Position 6 is after the end"),
        ({"gamma": 11}, "gamma should be a number from 0 to 10, not 11"),
        ({"sampler": "maskgit"}, "sampler should be surest or thesis on this page"),
        ({"hidden": [1024]}, "Hidden positions should be below 1024"),
    ],
)
def test_what_it_cannot_follow_gets_a_line(live, settings, line):
    with pytest.raises(Exception, match=line):
        live.ask("run", settings=settings)


def test_an_upload_gets_the_app_s_codes_even_if_it_was_stored_on_its_side(
    live, published, tmp_path
):
    exif, path = Image.Exif(), tmp_path / "turned.jpg"
    exif[ExifTags.Base.Orientation] = 6
    Image.open(MALLARD).transpose(Image.Transpose.ROTATE_90).save(path, exif=exif, quality=95)
    theirs = published[0].encoder.encode(path)
    scene = live.upload(live.file(path.read_bytes(), path.name))["recording"]["scene"]
    assert (torch.tensor(scene["codes"]) == theirs.codes).float().mean() > 0.95
    assert scene["box"] == pytest.approx(theirs.box)
    with pytest.raises(Exception, match="notes.jpg is not a photo"):
        live.upload(live.file(b"Buy milk.", "notes.jpg"))


def test_it_opens_before_its_weights_and_recovers_from_a_failed_download(browser, published):
    model, url, folder, _ = published
    weights = folder / "live" / "model0-0.bin"
    with browser.new_context(reduced_motion="reduce") as context:
        page, away = context.new_page(), weights.rename(folder / "away")
        try:
            page.goto(url)
            explorer = Explorer(page)
            assert explorer.caption == model.caption(MALLARD)
            explorer.slider("Guidance γ").fill("4")
            expect(explorer.alert).to_contain_text("could not download model0-0.bin (HTTP 404)")
        finally:
            away.rename(weights)
        explorer.slider("Guidance γ").fill("6")
        expect(page).to_have_url(re.compile(r"example=.*mallard&gamma=6$"))
        assert explorer.caption == model.caption(MALLARD, gamma=6)
        expect(explorer.button("Codes")).to_have_count(0)


def test_what_cannot_be_exported_is_named_and_no_path_is_published(published):
    _, _, folder, said = published
    assert "The page has no guidance rule interval." in said
    for path in (folder / "live").glob("*.bin"):
        assert b"model_graphs.py" not in path.read_bytes()


def test_from_a_file_it_plays_precomputed_runs(browser, published):
    model, _, folder, _ = published
    with browser.new_context(offline=True, reduced_motion="reduce") as context:
        page = context.new_page()
        page.goto((folder / "index.html").as_uri())
        expect(page.get_by_text("These 4 runs are precomputed")).to_contain_text("http.server")
        expect(page.get_by_label("Finished caption")).to_have_text(model.caption(MALLARD))


def test_without_the_extra_each_photo_opens_on_its_model_s_defaults(
    browser, one_example, tmp_path, monkeypatch
):
    monkeypatch.setattr(site, "find_spec", lambda name: None)
    monkeypatch.setattr(type(subject_named("birds")), "gallery", Everyday.gallery)
    assert main(["site", str(tmp_path), *"--gammas 1 --mask-rates 1 --steps 4".split()]) == 0
    assert [path.name for path in tmp_path.glob("[!.]*")] == ["index.html"]
    with browser.new_context(offline=True, reduced_motion="reduce") as context:
        page = context.new_page()
        page.goto((tmp_path / "index.html").as_uri())
        expect(page.get_by_text("runs are precomputed")).to_contain_text("captionlab[site]")
        caption = page.get_by_label("Finished caption")
        for index, name in enumerate(("mc-diffusion", "everyday")):
            model = captionlab.load(name)
            page.get_by_role("button", name="mallard").nth(index).click()
            expect(page.get_by_text(f"captionlab · {name}")).to_contain_text("steps 4")
            expect(caption).to_have_text(model.caption(MALLARD, steps=4))
            page.get_by_role("slider", name="Guidance γ").press("Home")
            lowest = min(model.defaults.gamma, 1)
            expect(caption).to_have_text(model.caption(MALLARD, steps=4, gamma=lowest))


def test_a_download_with_another_sha256_is_refused(tmp_path):
    (path := tmp_path / "runtime.tgz").write_bytes(b"code")
    archive = Archive(path.name, str(path), sha256=hashlib.sha256(b"code").hexdigest())
    assert fetch(archive, tmp_path) == path
    path.write_bytes(b"other code")
    with pytest.raises(UserError, match="wrong SHA-256 sum"):
        fetch(archive, tmp_path)


def test_if_the_runtime_cannot_be_had_the_precomputed_runs_are_kept(
    one_example, tmp_path, monkeypatch, capsys
):
    pytest.importorskip("onnxscript", reason="needs the extra `site`")
    monkeypatch.setenv("CAPTIONLAB_CACHE", str(tmp_path / "cache"))
    monkeypatch.setenv("CAPTIONLAB_DEVICE", "cpu")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    options = "--model everyday --gammas 1 --mask-rates 1 --steps 2".split()
    with serving(tmp_path) as empty_registry:
        monkeypatch.setenv("npm_config_registry", empty_registry)
        assert main(["site", str(tmp_path / "public"), *options]) == 1
    assert "could not be downloaded (HTTP 404)" in capsys.readouterr().err
    assert "run captionlab app" in (tmp_path / "public" / "index.html").read_text("utf-8")
