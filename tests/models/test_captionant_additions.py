"""What the shipped CaptionANT adds to the slides, against sums done the slow way."""

import itertools
import math
from collections import Counter
from dataclasses import replace

import pytest
import torch

from captionlab.data.colours import COLOURS
from captionlab.data.text import PAD, WordVocabulary
from captionlab.errors import UserError
from captionlab.models.captionant import pulls
from captionlab.models.captionant.generator import truncated_normal
from captionlab.models.captionant.warm_start import Wordings
from captionlab.subjects.birds import captionant as claims
from captionlab.subjects.birds.claims import claims_of
from captionlab.subjects.birds.part_reader import LISTS
from captionlab.subjects.birds.parts import PARTS
from tests.models.test_captionant import (
    SENTENCES,
    SMALL,
    TOKENS,
    VOCABULARY,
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
    found = pulls.nearest_phrases(logits, choices, anchors=torch.zeros(2, 3, 9))
    assert found == pytest.approx(sum(costs) / len(costs))


def test_without_anchors_an_early_end_costs_as_much_as_any_wrong_word():
    target = torch.tensor([[[2, 3, 4, 5, 6] + [0] * 11]])
    one_word = 10.0 * torch.nn.functional.one_hot(torch.tensor([[[2] + [0] * 15]]), 7)
    assert pulls.nearest_phrases(one_word, target) == pytest.approx(4 * 10 / 16, abs=0.01)


def certain(vocabulary, caption, length=20):
    """The logits of an output that is sure of every word."""
    ids = torch.tensor([vocabulary.encode(caption, length)])
    return 40.0 * torch.nn.functional.one_hot(ids, len(vocabulary))


@pytest.mark.parametrize(
    "caption",
    [
        "a small yellow bird with a black crown and a long gray bill",
        "this bird is black with brown and white wings, and a pointed beak",
        "this bird has a long beak",
    ],
)
def test_the_pull_to_true_claims_pays_for_the_claims_that_the_caption_makes(caption):
    torch.manual_seed(0)
    vocabulary, support = WordVocabulary().grown([caption], 1), torch.rand(len(PARTS), len(COLOURS))
    chances = [
        support[list(PARTS).index(part), list(COLOURS).index(colour)]
        for part, colour in claims_of(caption)
    ]
    wanted = -sum(math.log((chance + claims.FLOOR) / (1 + claims.FLOOR)) for chance in chances)
    found = claims.Claims(LISTS, vocabulary).unsupported(
        certain(vocabulary, caption), support.view(1, -1)
    )
    assert 20 * found == pytest.approx(wanted, abs=1e-4)


@pytest.mark.parametrize(
    "caption, other, repeats",
    [
        ("a red beak and a red crown", "a red beak and a red bill", True),
        ("a red crown and a black beak", "a red crown and a black head", False),
        ("red and black wings", "red and red wings", True),
        ("a red beak and a red crown", "a red beak and a red belly", False),
    ],
)
def test_the_pull_against_repeats_is_the_chance_of_drawing_none(caption, other, repeats):
    vocabulary = WordVocabulary().grown([caption, other], 1)
    usual, rare = (certain(vocabulary, text).softmax(-1) for text in (caption, other))
    found = claims.Claims(LISTS, vocabulary).repeated((0.7 * usual + 0.3 * rare).log())
    assert math.exp(-20 * found) == pytest.approx(0.7 if repeats else 1, abs=1e-3)


def test_the_generator_is_pulled_to_the_claims_of_its_own_photo():
    network, batch = tiny(claims.BirdCaptionAnt, lists=LISTS, lambda_c=2, lambda_o=3), toy_batch()
    # A head that always writes "a red bird sits".
    logits = certain(VOCABULARY, SENTENCES[0][0], 5)[0]
    network.mapper.head.register_forward_hook(lambda _, __, out: logits.expand_as(out))
    support = torch.zeros(8, len(PARTS), len(COLOURS))
    support[:2, list(PARTS).index("body"), list(COLOURS).index("red")] = 1
    found = network.losses(replace(batch, extras={"support": support}), noise(8), "generator")
    false_claim = math.log((1 + claims.FLOOR) / claims.FLOOR) / 5
    assert found["unsupported"] == pytest.approx(false_claim * 6 / 8)
    true = network.losses(
        replace(batch, extras={"support": torch.ones_like(support)}), noise(8), "generator"
    )
    assert (found["loss"] - true["loss"]).item() == pytest.approx(2 * false_claim * 6 / 8, abs=1e-4)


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
    network.prepare_for_choices(TOKENS)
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
