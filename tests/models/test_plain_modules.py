"""Layers are ordinary modules, and a checkpoint holds all that its weights depend on."""

import json
import shutil
from pathlib import Path

import pytest
import torch
from torch import nn

import captionlab
from captionlab import hardware
from captionlab.data.store import bundled, shipped_names
from captionlab.hardware import build_to_train
from captionlab.models.captioner import NETWORKS
from captionlab.models.network import Batch
from captionlab.models.noise import Noise
from captionlab.subjects.birds.part_reader import LISTS
from captionlab.vision.encoder import Encoded

FOLDER = Path(__file__).parents[1] / "fixtures" / "bird-models-format-1"
PHOTO = Encoded(torch.arange(256) * 7 % 2886, key=7)
TOP_HALF = tuple(range(128))


def chances(model, **changes):
    settings = model.defaults.replace(**changes)
    return model.generate([PHOTO], settings, trace=True)[0].trace.frames.probabilities[1]


def batch_for(model, **more):
    codes, tokens = PHOTO.codes[None], torch.arange(2, 12).view(1, 1, 10)
    shares = torch.zeros(1, len(model.vocabulary))
    return Batch(codes, codes < 0, tokens, torch.zeros(1, 1).long(), shares, **more)


def edited(tmp_path, change):
    """A copy of the diffusion model in today's format, after `change` to its config."""
    captionlab.load(FOLDER / "diffusion").save(tmp_path / "saved")
    folder = shutil.copytree(tmp_path / "saved", tmp_path / "edited")
    config = json.loads((folder / "config.json").read_text())
    change(config)
    (folder / "config.json").write_text(json.dumps(config))
    return folder


@pytest.mark.parametrize("kind", ["diffusion", "autoregressive"])
def test_hooks_fire_on_every_layer_in_sampling_and_in_training(kind):
    model, fired = captionlab.load(FOLDER / kind), set()
    layers = {
        name: layer
        for name, layer in model.network.named_modules()
        if name and not isinstance(layer, nn.ModuleList)
    }
    for name, layer in layers.items():
        layer.register_forward_hook(lambda *_, name=name: fired.add(name))
    heads = {name for name in layers if name.endswith((".words", ".claims"))}  # used by losses

    chances(model)
    assert layers.keys() - fired == heads
    fired.clear()
    extras = {
        "points": torch.zeros(1, 12, 257),
        "unseen": torch.zeros(1, 12, dtype=torch.bool),
        "support": torch.zeros(1, 13, 12),
    }
    model.network.losses(batch_for(model, extras=extras), Noise([(0,)]), "model")
    assert fired == layers.keys()


def test_a_hook_or_an_edit_that_zeroes_a_layer_has_the_same_effect():
    model = captionlab.load(FOLDER / "diffusion")
    before = chances(model)
    for layer in (model.network.denoiser.text.blocks[0].down, model.network.denoiser.read.embed[2]):
        with layer.register_forward_hook(lambda layer, given, out: 0 * out):
            hooked = chances(model)
        layer.weight.data.zero_()
        layer.bias.data.zero_()
        assert torch.equal(chances(model), hooked) and not torch.equal(hooked, before)
        before = hooked


def test_a_model_follows_its_stored_lists_whatever_their_order_today(tmp_path, monkeypatch):
    model = captionlab.load(edited(tmp_path, lambda config: None))
    torch.manual_seed(0)
    extras = {"points": torch.rand(1, 12, 257), "unseen": torch.rand(1, 12) < 0.5}
    extras["support"] = torch.rand(1, 13, 12)

    def losses(extras):
        return model.network.losses(batch_for(model, extras=extras), Noise([(0,)]), "model")

    before = losses(extras)
    for name, entries in LISTS.items():
        monkeypatch.setitem(LISTS, name, entries[::-1])
    model = captionlab.load(tmp_path / "edited")
    assert model.unseen(PHOTO, model.defaults.replace(hidden=TOP_HALF)) == ["back"]
    turned = {name: x.flip((1, 2) if name == "support" else 1) for name, x in extras.items()}
    assert losses(turned) == before != losses(extras)


def test_a_model_that_was_trained_behind_another_locator_is_refused(tmp_path):
    folder = edited(tmp_path, lambda config: config.update(framing="0123456789ab"))
    with pytest.raises(captionlab.UserError, match="framed by 0123456789ab"):
        captionlab.load(folder)


@pytest.mark.parametrize(
    "sizes, cause",
    [
        ({"width": 32}, "does not fit"),
        ({"width": 8192}, "does not fit"),
        ({"expansion": 10**9}, "does not fit"),
        ({"expansion": 10**17}, "does not fit"),
        ({"expansion": 10**30}, "does not fit"),
        ({"blocks": 10**9}, "model.blocks should be less than or equal to 256"),
    ],
)
def test_a_config_that_does_not_fit_its_weights_is_refused(sizes, cause, tmp_path):
    folder = edited(tmp_path, lambda config: config["model"].update(sizes))
    with pytest.raises(captionlab.UserError, match=cause):
        captionlab.load(folder)


def test_a_model_too_large_to_train_is_refused_before_it_is_made():
    devices = []

    def build():
        devices.append(torch.get_default_device().type)
        return nn.Linear(10**6, 10**7)

    with pytest.raises(captionlab.UserError, match="too large to train"):
        build_to_train(build)
    assert devices == ["meta"]


def test_counting_a_model_changes_no_weight_and_allows_layers_that_need_values():
    for build in (lambda: nn.Linear(3, 2), lambda: nn.Linear(int(torch.ones(3).sum()), 2)):
        torch.manual_seed(0)
        plain = build()
        torch.manual_seed(0)
        assert torch.equal(build_to_train(build).weight, plain.weight)


def test_a_copy_of_each_shipped_model_is_counted_on_the_meta_device(tmp_path, monkeypatch):
    count, sizes = hardware._size_on_meta, []
    monkeypatch.setattr(hardware, "_size_on_meta", lambda build: sizes.append(count(build)) or 0)
    for name in shipped_names(NETWORKS):
        sizes.clear()
        copied = shutil.copytree(bundled("checkpoints") / name, tmp_path / name)
        assert 0 < captionlab.load(copied).parameter_count <= max(sizes), name
