import json
import shutil

import numpy as np
import pytest
from PIL import Image

import captionlab
from captionlab import UserError
from captionlab.data.colours import COLOURS, colours_of
from captionlab.data.store import bundled
from captionlab.data.text import WordVocabulary
from captionlab.models.choice import choose, expected_colours
from captionlab.subjects.birds.part_reader import choose_truest
from captionlab.subjects.birds.parts import PARTS
from captionlab.ui.photos import GALLERY

BIRDS = sorted(GALLERY.glob("*.jpg"))


@pytest.fixture(scope="module")
def captioner():
    return captionlab.load()


@pytest.fixture(scope="module")
def photos(captioner):
    return [captioner.encoder.encode(path) for path in BIRDS]


@pytest.fixture
def copy(tmp_path):
    return shutil.copytree(bundled("checkpoints") / "mc-diffusion", tmp_path / "model")


def edit_config(folder, **changes):
    path = folder / "config.json"
    path.write_text(json.dumps(json.loads(path.read_text()) | changes))


@pytest.mark.parametrize("name", ["mc-diffusion", "autoregressive", "captionant"])
def test_every_shipped_model_sees_that_a_blackbird_is_black(name, photos):
    blackbird = photos[BIRDS.index(GALLERY / "blackbird.jpg")]
    assert "black" in colours_of(captionlab.load(name).generate([blackbird])[0].caption)


def test_a_caption_does_not_depend_on_its_batch(captioner, photos):
    settings = captioner.defaults.replace(top_p=0.95, style="human", steps=20)
    together = [result.caption for result in captioner.generate(photos, settings, seed=3)]
    assert together == [captioner.generate([p], settings, seed=3)[0].caption for p in photos]
    assert together != [result.caption for result in captioner.generate(photos, settings, seed=4)]


def test_the_trace_ends_on_the_caption_that_is_scored(captioner, photos):
    settings = captioner.defaults.replace(samples=3, top_p=0.9, steps=10)
    (plain,), (traced,) = (captioner.generate(photos[:1], settings, trace=t) for t in (False, True))
    assert plain.caption == traced.caption == traced.trace.caption
    assert len(traced.others) == 2
    assert "<" in traced.trace._repr_html_()


def test_a_file_and_its_pixels_get_one_caption(captioner):
    with Image.open(BIRDS[0]) as image:
        assert captioner.caption(image) == captioner.caption(str(BIRDS[0]))


def test_the_pick_agrees_with_the_other_draws_and_with_the_expected_colours():
    drawn = ["a grey bird", "a red bird sits", "a red bird", "the red bird"]
    assert choose(drawn, {}) == 2
    shares = [0, 0, 0.02, 0.2, 0.2]
    assert choose(drawn, expected_colours(shares, WordVocabulary(["red", "grey", "gray"]))) == 0


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"gamma": float("nan")}, "gamma should be a finite number"),
        ({"steps": 0}, "steps should be greater"),
        ({"gama": 2}, "Did you mean gamma"),
        ({"seed": -1}, "seed should be a whole number"),
        ({"seed": 1.5}, "seed should be a whole number"),
        ({"seed": float("nan")}, "seed should be a whole number"),
        ({"seed": True}, "seed should be a whole number"),
        ({"hidden": [256]}, "below 256"),
    ],
)
def test_bad_settings_are_named(captioner, arguments, message):
    with pytest.raises(UserError, match=message):
        captioner.caption(BIRDS[0], **arguments)


@pytest.mark.parametrize("file", ["model.safetensors", "config.json"])
def test_a_cut_off_checkpoint_is_named(copy, file):
    (copy / file).write_bytes((copy / file).read_bytes()[:-100])
    with pytest.raises(UserError, match=f"{file} is .*cut off or damaged"):
        captionlab.load(copy)


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"format": 99}, "format 99.*Upgrade captionlab"),
        ({"tokenizer": "0123456789ab"}, "trained with another tokenizer"),
        ({"model": {"width": 64}}, "does not fit"),
        ({"kind": "locator"}, "not a captioner"),
        ({"vocabulary": {}}, "vocabulary"),
    ],
)
def test_a_wrong_checkpoint_is_named(copy, changes, message):
    edit_config(copy, **changes)
    with pytest.raises(UserError, match=message):
        captionlab.load(copy)


def test_a_config_that_notepad_saved_again_loads(copy, captioner):
    config = (copy / "config.json").read_text()
    (copy / "config.json").write_text(config, encoding="utf-16", newline="\r\n")
    assert captionlab.load(copy).defaults == captioner.defaults


def test_numpys_integers_are_seeds(captioner):
    first, second = (captioner.trace(BIRDS[0], seed, steps=5) for seed in (np.int64(3), 3))
    assert first.frames.tokens.equal(second.frames.tokens) and type(first.seed) is int


def test_an_unknown_model_lists_the_shipped_ones():
    with pytest.raises(UserError, match="neither a folder nor a shipped model.*mc-diffusion"):
        captionlab.load("diffusion")


def test_remasking_goes_first_for_the_word_that_does_not_fit():
    model = captionlab.load()
    photo = model.encoder.encode(GALLERY / "blackbird.jpg")
    slip = "this black bird has black wings and a short a beak"
    start = model.vocabulary.encode(slip, model.network.length)
    settings = model.defaults.replace(start=start, start_step=70, order="remask", samples=1)
    runs = (model.generate([photo], settings, seed, trace=True)[0] for seed in range(8))
    masks = (run.trace.frames.tokens == model.vocabulary.mask_id for run in runs)
    first = [int(mask.nonzero()[0, 1]) for mask in masks if mask.any()]
    assert len(first) > 3 and sum(place in (8, 9) for place in first) > len(first) / 2


def test_the_truest_draw_makes_likely_claims_and_names_no_part_twice():
    believed = {("crown", "red"): 0.9, ("belly", "white"): 0.8}
    table = {(part, colour): 0.1 for colour in COLOURS for part in PARTS} | believed
    draws = [
        "a red crown, a white belly and a red head",
        "a red crown, a white belly and blue wings",
        "a red crown and a white belly",
        "a red crown",
    ]
    assert choose_truest(draws, table) == 2
