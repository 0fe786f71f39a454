"""What a training step is fed, and the optimiser's parts."""

from dataclasses import replace
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from captionlab.data.text import WordVocabulary
from captionlab.models.code_reader import no_dropout
from captionlab.models.network import Batch
from captionlab.models.noise import Noise
from captionlab.train.consensus import consensus_targets
from captionlab.train.masking import draw_masks, draw_seen
from captionlab.train.optimise import learning_rate, orthogonalise
from captionlab.train.recipe import Masking, Train, load_recipe
from captionlab.train.task import Task
from captionlab.train.trainer import batch_indices
from tests.tiny import tiny_network


def hidden_shares(config):
    noise, codes = Noise((i,) for i in range(3000)), torch.zeros(3000, 256).long()
    return draw_masks(noise, 16, config, codes, salience=None).float().mean(1)


def test_the_thesis_hides_a_tenth_of_a_tenth_of_the_photos():
    shares = hidden_shares(load_recipe("thesis").masking)
    assert (shares > 0).float().mean() == pytest.approx(0.1, abs=0.02)
    assert shares[shares > 0].mean() == pytest.approx(0.1, abs=0.01)
    whole = hidden_shares(load_recipe("thesis-cfg").masking)
    assert set(whole.tolist()) == {0, 1}
    assert whole.mean() == pytest.approx(0.1, abs=0.02)


@pytest.mark.parametrize("blocks", [0, 1])
def test_masks_cover_all_rates_evenly(blocks):
    shares = hidden_shares(Masking(share=1, null=0, blocks=blocks))
    assert torch.allclose(shares.histc(4, 0, 1) / 3000, torch.tensor(0.25), atol=0.04)


def test_every_epoch_holds_each_photo_once():
    row = np.concatenate([batch_indices(step, 4, 10, seed=0) for step in range(5)])
    assert sorted(row[:10]) == sorted(row[10:]) == list(range(10))
    assert list(row[:10]) != list(row[10:])


def test_the_learning_rate_warms_up_and_decays():
    config = Train(steps=9, warmup=4, learning_rate=4, final_learning_rate=0)
    assert [learning_rate(step, config) for step in range(9)] == [1, 2, 3, 4, 4, 3, 2, 1, 0]


def test_orthogonalise_nears_the_polar_factor():
    matrix = torch.randn(24, 8, generator=torch.Generator().manual_seed(0))
    u, _, v = torch.linalg.svd(matrix, full_matrices=False)
    assert torch.allclose(u.T @ orthogonalise(matrix[None])[0] @ v.T, torch.eye(8), atol=0.35)


def test_consensus_targets_say_what_the_references_agree_on():
    phrases = ["a {} bird", "this bird is {}", "a {} bird", "a small {} bird", "a {} bird"]
    colours = ["red", "blue", "green"] * 4
    captions = [[p.format(c) for p in phrases] + [f"odd {i} bird"] for i, c in enumerate(colours)]
    flat = [text for own in captions for text in own]
    words = WordVocabulary().grown(flat, 1)
    tokens = np.array([words.encode(text, 6) for text in flat], "i4")
    targets = consensus_targets(tokens, np.arange(13) * 6, words)
    assert [flat[row].split()[-2:] for (row,) in targets] == [[c, "bird"] for c in colours]


def test_reading_some_codes_is_reading_a_map_that_has_only_those():
    reader = tiny_network().denoiser.read
    codes, hidden = torch.tensor([[3, 1, 4, 1]]), torch.tensor([[False, False, True, False]])
    batch = Batch(codes, hidden, *[torch.zeros(1)] * 3)
    whole = reader.read_batch(batch, no_dropout)[0]
    shuffled = reader.read_batch(replace(batch, seen=torch.tensor([[2, 0, 3, 1]])), no_dropout)[0]
    some = reader.read_batch(replace(batch, seen=torch.tensor([[2, 0]])), no_dropout)[0]
    assert torch.allclose(shuffled.summary, whole.summary, atol=1e-5)
    assert torch.allclose(some.keys, whole.keys[:, [2, 0]], atol=1e-6)
    assert not torch.allclose(some.summary, whole.summary, atol=1e-3)


def test_every_position_is_seen_equally_often():
    seen = draw_seen(Noise((i,) for i in range(2000)), 4, Masking(seen=0.25))
    assert all(len(set(row)) == 4 for row in seen.tolist())
    assert torch.allclose(seen.flatten().bincount() / 2000, torch.tensor(0.25), atol=0.04)


def test_repeats_name_whole_folders_and_leave_other_photos_once():
    ids = ["a/rare/1.jpg", "a/rarer.jpg", "a/rare/deep/2.jpg", "b/3.jpg"]
    task = SimpleNamespace(
        train=[SimpleNamespace(id=name) for name in ids],
        recipe=load_recipe("smoke", ['data.repeats={"a/rare"=3, "b/"=2, absent=9}']),
    )
    assert Task.epoch.func(task).tolist() == [0, 0, 0, 1, 2, 2, 2, 3, 3]
