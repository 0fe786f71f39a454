import os
import pickle
from pathlib import Path

import numpy as np
import pytest
import torch
from PIL import Image, ImageOps

from captionlab.data.layouts import load_dataset
from captionlab.data.photos import Box, load_photo
from captionlab.errors import UserError
from captionlab.ui.photos import GALLERY
from captionlab.vision.tokenizer import load_tokenizer
from captionlab.vision.vqgan import VqganConfig, VqganTokenizer, square_pixels
from tests.made_up import draw_shape, make_dataset
from tests.vision.seeded_vqgan import PUBLISHED, seeded_modules, write_seeded_vqgan

pytest.importorskip("taming", reason="needs taming-transformers")


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    return write_seeded_vqgan(tmp_path_factory.mktemp("vqgan"))


@pytest.fixture(scope="module")
def tokenizer(files):
    return VqganTokenizer.from_weights(*files, [])


@torch.no_grad()
def test_codes_and_picture_are_those_of_tamings_modules(files, tokenizer):
    with pytest.raises(pickle.UnpicklingError):  # The seeded file is as awkward as the real one.
        torch.load(files[0], weights_only=True)
    square, wide = draw_shape(1, (256, 256))[0], Image.new("RGB", (400, 256), "red")
    wide.paste(square, (72, 0))
    modules, table = seeded_modules(), torch.load(files[1])
    pixels = torch.tensor(np.array(square)).permute(2, 0, 1)[None] / 127.5 - 1
    logits = modules.quantize.proj(modules.quant_conv(modules.encoder(pixels)))
    best = logits.masked_fill(table[:, None, None] == 0, -torch.inf).argmax(1)  # (1, 32, 32)
    codes = tokenizer.encode([wide])[0]
    assert (tokenizer.grid, len(tokenizer.vectors)) == (32, 2886)
    assert torch.equal(codes, table[best].flatten() - 1) and len(codes.unique()) > 20
    assert tokenizer.framed(wide, Box()) == pytest.approx((72 / 400, 0, 328 / 400, 1))

    latent = modules.post_quant_conv(modules.quantize.embed(best).permute(0, 3, 1, 2))
    picture = (modules.decoder(latent)[0].permute(1, 2, 0).clamp(-1, 1) + 1) * 127.5
    assert np.abs(np.array(tokenizer.decode(codes)) - picture.numpy()).max() <= 1


def test_a_saved_tokenizer_is_the_same_and_loads_silently(tokenizer, tmp_path, capsys):
    tokenizer.save(tmp_path)
    again, photos = load_tokenizer(tmp_path), [draw_shape(2)[0]]
    assert again.fingerprint == tokenizer.fingerprint
    assert torch.equal(again.encode(photos), tokenizer.encode(photos))
    assert capsys.readouterr().out == ""


def test_without_a_table_usage_is_counted_once(files, tokenizer, tmp_path, monkeypatch):
    samples = load_dataset(make_dataset(tmp_path, photos=4)).train
    counted = VqganTokenizer.from_weights(files[0], "", samples)
    codes = counted.encode([sample.load() for sample in samples])
    assert codes.unique().tolist() == list(range(len(counted.vectors)))
    assert counted.fingerprint != tokenizer.fingerprint
    assert torch.equal(tokenizer.encode_samples(samples[:1]), tokenizer.encode([samples[0].load()]))
    monkeypatch.setattr(VqganTokenizer, "encode", None)
    resumed = VqganTokenizer.from_weights(files[0], "", samples)
    assert torch.equal(resumed.encode_samples(samples), codes)


def test_the_published_shape_is_inferred():
    with torch.device("meta"):
        assert VqganConfig.of(seeded_modules(PUBLISHED).state_dict()) == VqganConfig()


@pytest.mark.parametrize("zipped", [True, False])
@pytest.mark.parametrize("function", [os.mkdir, os.makedirs, Path.mkdir])
def test_a_checkpoint_never_runs_code(tmp_path, function, zipped):
    class Trap:
        def __reduce__(self):
            return function, (tmp_path / "ran",)

    torch.save({"state_dict": Trap()}, tmp_path / "a", _use_new_zipfile_serialization=zipped)
    with pytest.raises(UserError):
        VqganTokenizer.from_weights(str(tmp_path / "a"), "", [])
    assert not (tmp_path / "ran").exists()


def test_wrong_or_missing_files_are_explained(files, tmp_path):
    weights, table = files
    (tmp_path / "cut").write_bytes(Path(weights).read_bytes()[:100_000])
    torch.save({"quantize.proj.weight": torch.ones(1)}, tmp_path / "partial")
    for arguments, message in [
        (("", table), "heibox.uni-heidelberg.de.*data.vqgan_weights"),
        (("nowhere.ckpt", table), "not at nowhere.ckpt.*heibox"),
        ((table, table), "not a Gumbel VQGAN's checkpoint"),
        ((str(tmp_path / "cut"), table), "cut off"),
        ((str(tmp_path / "partial"), table), "lacks some"),
        ((weights, "nowhere.pt"), "taming_vqvae_2887.pt"),
        ((weights, weights), "not a table that renumbers 8192 codes"),
    ]:
        with pytest.raises(UserError, match=message):
            VqganTokenizer.from_weights(*arguments, [])


def test_the_pixel_tokenizer_keeps_more_than_a_thumbnail_and_its_codes_are_local():
    tokenizer = load_tokenizer("pixel-tokenizer")
    photo = ImageOps.fit(load_photo(GALLERY / "nuthatch.jpg"), (256, 256))
    (codes,) = tokenizer.encode([photo])
    pictures = (tokenizer.decode(codes), photo.resize((32, 32)).resize((256, 256)))
    ours, thumbnails = ((square_pixels(p) - square_pixels(photo)).square().mean() for p in pictures)
    assert ours < 0.7 * thumbnails
    photo.paste("red", (0, 0, 32, 32))
    changed = (tokenizer.encode([photo])[0] != codes).view(32, 32)
    assert changed[:4, :4].all() and not changed[12:].any() and not changed[:, 12:].any()
