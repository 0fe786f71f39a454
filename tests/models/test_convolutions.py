"""A code reader that mixes neighbouring codes, and what trains it."""

import numpy as np
import pytest
import torch

import captionlab
from captionlab.errors import UserError
from captionlab.models.code_reader import CodeReader, ReaderConfig
from captionlab.models.diffusion import explain
from captionlab.models.noise import Noise
from captionlab.train.loop import train
from captionlab.train.recipe import load_recipe
from captionlab.train.tasks import task_class
from tests.made_up import make_dataset
from tests.tiny import QUICK

MIXED = [*QUICK, "model.convolutions=[4, 8]", "model.word_pairs=500", "model.reading_steps=2"]


def reader(convolutions=(4, 6, 8), grid=8):
    torch.manual_seed(0)
    return CodeReader(ReaderConfig(convolutions=convolutions), torch.randn(20, 3), grid, 8, 5)


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    return make_dataset(tmp_path_factory.mktemp("shapes"), photos=8)


def batch(shapes, *changes):
    dataset = captionlab.load_dataset(shapes)
    task = task_class("diffusion")(load_recipe("smoke", [*MIXED, *changes]), dataset)
    return task, task.batch(np.arange(6), Noise((row,) for row in range(6)))


def test_a_masked_code_leaves_no_trace_in_its_neighbours():
    read, masked = reader(), torch.rand(1, 64) < 0.4
    codes = torch.randint(20, (1, 64))
    others = torch.where(masked, (codes + 1) % 20, codes)
    first, second = (read(read.embed_codes(each), masked) for each in (codes, others))
    assert all(map(torch.equal, first, second))
    assert not torch.allclose(*(read(read.embed_codes(each)).keys for each in (codes, others)))


def test_a_place_s_weight_is_shared_among_the_codes_under_it():
    spread = reader().by_code(torch.tensor([[1.0, 2.0, 3.0, 4.0]]))
    assert np.allclose(spread.view(8, 8), np.kron([[1, 2], [3, 4]], np.ones((4, 4))) / 16)


def test_more_levels_than_the_map_has_room_for_are_refused():
    with pytest.raises(UserError, match="too many levels for 2×2 codes"):
        reader(grid=2)


def test_the_shares_of_pairs_are_those_of_the_captions(shapes):
    task, drawn = batch(shapes)
    vocabulary = task.captioner.vocabulary
    for sample, shares in zip(task.train, drawn.word_shares[:, len(vocabulary) :], strict=False):
        said = [vocabulary.words(caption) for caption in sample.captions]
        pairs = [set(zip(words, words[1:], strict=False)) for words in said]
        expected = [np.mean([pair in own for own in pairs]) for pair in set().union(*pairs)]
        assert sorted(shares[shares > 0].tolist()) == pytest.approx(sorted(expected))


def test_jitter_moves_whole_rows_and_columns_a_little(shapes):
    task, _ = batch(shapes, "data.jitter=0.2", "data.flip=false")
    task.batches.records = np.array([(np.arange(256),)] * 6, [("codes", "u2", (256,))])
    moved = task.batch(np.arange(6), Noise((row,) for row in range(6))).codes.view(6, 16, 16)
    rows, columns = moved // 16, moved % 16
    assert (rows == rows[:, :, :1]).all() and (columns == columns[:, :1]).all()
    for sources in (rows[:, :, 0], columns[:, 0]):
        assert (sources.diff() >= 0).all()
        assert 0 < (sources - torch.arange(16)).abs().max() <= round(0.2 * (16 + 8))
    with pytest.raises(UserError, match="data.jitter moves the codes"):
        batch(shapes, "data.jitter=0.2", "masking.paint=0.5")


def test_twins_are_one_model_until_their_masks_begin(shapes, tmp_path):
    def trained(null, from_step):
        folder = tmp_path / f"{null}-{from_step}"
        masks = [f"masking.null={null}", f"masking.from_step={from_step}", "train.optimiser=muon"]
        train(load_recipe("smoke", [*MIXED, *masks, "train.steps=4"]), shapes, folder)
        return captionlab.load(folder / "last")

    def weights(model):
        return torch.cat([p.flatten() for p in model.network.parameters()])

    model = trained(0, 4)
    assert torch.equal(weights(model), weights(trained(1, 4)))
    assert not torch.equal(weights(model), weights(trained(1, 3)))
    looks = explain.attention(model.trace(shapes / "shape-0.jpg", steps=2))
    assert looks.shape == (10, 256) and float(looks[0].sum()) == pytest.approx(1, abs=1e-4)
