"""What the shipped CaptionANT adds to the slides, against sums done the slow way."""

import itertools
import math
from collections import Counter
from dataclasses import replace

import pytest
import torch

from captionlab.data.text import PAD
from captionlab.errors import UserError
from captionlab.models.captionant import pulls
from captionlab.models.captionant.generator import truncated_normal
from captionlab.models.captionant.wordings import Wordings
from tests.models.test_captionant import (
    SENTENCES,
    SMALL,
    TOKENS,
    captions_of,
    noise,
    tiny,
    toy_batch,
)


def phrases(row):
    padded = [PAD] * (pulls.ORDER - 1) + list(row) + [PAD]
    return [tuple(padded[i : i + pulls.ORDER]) for i in range(len(row) + 1)]


@pytest.mark.parametrize("seed", range(4))
def test_the_pull_to_whole_sentences_sums_over_every_sentence(seed):
    torch.manual_seed(seed)
    size, length = pulls.LIKELIEST, 5
    targets, logits = torch.randint(size, (30, length)), 2 * torch.randn(1, length, size)
    known = {phrase for row in targets.tolist() for phrase in phrases(row)}
    chances = logits[0].softmax(-1).tolist()
    total = sum(
        math.prod(chances[place][word] for place, word in enumerate(row))
        * pulls.UNKNOWN_PHRASE ** sum(phrase not in known for phrase in phrases(row))
        for row in itertools.product(range(size), repeat=length)
    )
    found = pulls.KnownPhrases(targets, size).loss(logits)
    assert found == pytest.approx(-math.log(total) / length, rel=1e-4)


@pytest.mark.parametrize("seed", range(4))
def test_each_window_is_pulled_to_the_likeliest_phrase_of_its_own_photo(seed):
    torch.manual_seed(seed)
    logits, choices = 2 * torch.randn(2, 3, 9, 7), torch.randint(7, (2, 4, 9))
    size, places = pulls.WINDOW, range(9 - pulls.WINDOW + 1)
    costs = [
        min(
            -sum(log_p[at + i, row[start + i]] for i in range(size)) / size
            for row in own
            for start in places
            if (start == 0) == (at == 0)
        )
        for outputs, own in zip(logits.log_softmax(-1), choices, strict=True)
        for log_p in outputs
        for at in places
    ]
    assert pulls.nearest_phrases(logits, choices) == pytest.approx(sum(costs) / len(costs))


def test_wordings_are_equally_likely_and_truncation_keeps_the_first():
    wordings = Wordings(SMALL.replace(wordings=10))
    uniform = ((torch.arange(2000) + 0.5) / 2000)[:, None, None]

    def counts(limit):
        return Counter(wordings.choose(truncated_normal(uniform, limit)).tolist())

    assert counts(10) == dict.fromkeys(range(10), 200)
    assert set(counts(1)) == set(range(7))  # 68% of a normal lies within one deviation.
    assert set(counts(0)) == {0}


def test_the_most_ordinary_anchor_comes_first():
    rare, common = TOKENS[0, 0], TOKENS[0, 1]
    targets = torch.stack([rare, common, common])
    anchors = Wordings(SMALL.replace(wordings=2)).anchors(targets, pulls.KnownPhrases(targets, 20))
    assert anchors.tolist() == [common.tolist(), rare.tolist()]


def test_the_additions_alone_give_each_noise_a_whole_true_sentence():
    changes = {"wordings": 6, "choices": 3, "lambda_n": 1, "lambda_w": 1, "warm_start_steps": 60}
    network = tiny(objective="pulls", **changes)
    network.meet_choices(TOKENS)
    groups, stream = network.parameter_groups(), noise(8)
    optimisers = {phase: torch.optim.Adam(group, 1e-2) for phase, group in groups.items()}
    for step in range(180):
        batch = toy_batch()
        for phase in network.phases(step, 1000):
            optimisers[phase].zero_grad()
            own = replace(batch, choices=TOKENS[batch.codes[:, 0]])
            network.losses(own, stream, phase)["loss"].backward()
            optimisers[phase].step()
    for colour, sentences in enumerate(SENTENCES):
        assert set(captions_of(network, colour)) == set(sentences)


@pytest.mark.parametrize(
    "changes",
    [{"lambda_w": 1}, {"wordings": 4, "warm_start_steps": 1}, {"objective": "pulls"}],
    ids=str,
)
def test_an_addition_without_what_it_needs_is_refused(changes):
    with pytest.raises(UserError, match="needs? model"):
        SMALL.replace(**changes)
