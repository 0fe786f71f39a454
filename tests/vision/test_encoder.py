import subprocess
import sys

import numpy as np
import pytest
import torch
from PIL import Image

from captionlab import UserError
from captionlab.data.dataset import Sample
from captionlab.data.layouts import load_dataset
from captionlab.data.photos import load_photo
from captionlab.evaluation.testbed import Testbed
from captionlab.experiments import study as studies
from captionlab.subject import model_for, subject_named
from captionlab.subjects.birds.locator import iou, load_locator
from captionlab.ui.photos import GALLERY
from captionlab.vision import backbone
from captionlab.vision.dino_vq import nearest
from captionlab.vision.encoder import Encoder
from captionlab.vision.tokenizer import load_tokenizer
from tests.made_up import draw_shape


@pytest.fixture(scope="module")
def encoder():
    return Encoder(load_tokenizer(), subject_named("birds"))


@pytest.fixture(scope="module")
def scene():
    """A bird in the right half of a wide, plain picture."""
    canvas = Image.new("RGB", (600, 300), "white")
    canvas.paste(load_photo(GALLERY / "blackbird.jpg").resize((300, 300)), (300, 0))
    return canvas


def test_iou_of_known_boxes():
    assert iou((0, 0, 2, 2), (1, 1, 3, 3)) == pytest.approx(1 / 7)
    assert iou((0, 0, 1, 1), (2, 2, 3, 3)) == 0


def test_the_locator_finds_the_dark_bird(encoder, scene):
    rows, columns = np.nonzero(np.asarray(scene.convert("L")) < 60)
    dark = (columns.min() / 600, rows.min() / 300, columns.max() / 600, rows.max() / 300)
    assert iou(encoder.encode(scene).box, dark) > 0.6
    foreground = load_locator().foreground(scene)
    assert foreground[:, :7].mean() < 0.1 < 0.9 < foreground[:, 8:].max()
    assert encoder.encode(scene, cropped=True).box == (0, 0, 1, 1)


def test_the_locator_on_real_photos(birds_whole):
    testbed = Testbed.choose(load_dataset(birds_whole), "val", 16)
    found = studies.locator(studies.Study(None, testbed))
    assert found["iou"] > 0.75 > found["whole_photo_iou"]


def test_only_a_photo_without_a_bird_gets_the_notice(encoder, scene):
    assert encoder.encode(scene).notice == ""
    assert "only birds" in encoder.encode(draw_shape(1)[0]).notice


@pytest.mark.parametrize("name", ["birds", "everyday"])
def test_a_gallery_s_photos_belong_to_its_subject(name):
    photos = sorted(subject_named(name).gallery.glob("*.jpg"))
    assert set(map(model_for, photos)) == {subject_named(name).models[0]}


def test_dataset_photos_get_the_codes_that_uploads_get(encoder):
    path = GALLERY / "lark.jpg"
    for cropped in (True, False):
        (stored,) = encoder.encode_samples([Sample("lark", path, ())], cropped)
        fresh = encoder.encode(path, cropped)
        assert torch.equal(stored.codes, fresh.codes)
        assert stored.key == fresh.key


def test_the_decoded_picture_is_nearer_its_own_photo_than_any_other(encoder):
    photos = [load_photo(path) for path in sorted(GALLERY.glob("*.jpg"))]
    small = np.stack([backbone.squash(photo, 16) for photo in photos]).astype(float)
    for index, codes in enumerate(encoder.tokenizer.encode(photos)):
        decoded = backbone.squash(encoder.tokenizer.decode(codes), 16)
        assert np.abs(small - decoded).mean((1, 2, 3)).argmin() == index


def test_nearest_is_the_smallest_distance():
    torch.manual_seed(0)
    latents, codebook = torch.randn(50, 6), torch.randn(20, 6)
    assert torch.equal(nearest(latents, codebook), torch.cdist(latents, codebook).argmin(1))


def test_a_missing_backbone_says_how_to_use_a_local_copy(tmp_path, monkeypatch):
    monkeypatch.setenv("CAPTIONLAB_BACKBONE", str(tmp_path))
    with pytest.raises(UserError, match="set CAPTIONLAB_BACKBONE to that folder"):
        backbone.load_backbone.__wrapped__()


@torch.no_grad()
def test_the_backbone_gives_transformers_float32_features_even_where_bfloat16_is_fast(monkeypatch):
    from transformers import Dinov2Model

    monkeypatch.setattr(torch.cpu, "_is_avx512_bf16_supported", lambda: True)
    monkeypatch.setattr(backbone, "load_backbone", backbone.load_backbone.__wrapped__)
    photo, model = load_photo(GALLERY / "lark.jpg"), Dinov2Model.from_pretrained(backbone.NAME)
    theirs = model(backbone.imagenet_pixels([photo])).last_hidden_state[:, 1:]
    ours = torch.from_numpy(backbone.describe([photo])["features"].copy()).float()
    close = {"rtol": 1e-3, "atol": 1e-3}  # The features are stored in float16.
    assert torch.allclose(ours, theirs, **close)
    assert not torch.allclose(ours, theirs.bfloat16().float(), **close)


def test_a_caption_imports_none_of_the_slow_packages():
    slow = {"transformers", "torchvision", "pytorch_lightning", "gradio", "pandas", "torch._dynamo"}
    code = "import sys, captionlab.cli; captionlab.cli.main()"
    code += f"; sys.exit(str({slow} & set(sys.modules)))"
    command = [sys.executable, "-c", code, "caption", GALLERY / "lark.jpg", "--steps=2"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.stdout and done.stderr.endswith("set()\n")
