"""`hold_repeats` and `grounding` do the same under every sampler and search."""

import math
from types import SimpleNamespace

import pytest
import torch

import captionlab
from captionlab.data.text import WordVocabulary
from captionlab.errors import UserError
from captionlab.models.diffusion import explain
from captionlab.models.drawing import RepeatPenalty, doubts
from tests.models.test_format_2 import FOLDER, PHOTOS, load

WORDS = WordVocabulary(["a", "and", "black", "crown", "eyes", "with"])


@pytest.mark.parametrize(
    ("caption", "word", "lost"),
    [
        ("black and _", "black", 6),
        ("black crown and _", "black", 0),
        ("_ and eyes", "eyes", 6),
        ("eyes and a black _", "eyes", 2),
        ("eyes with eyes and a _", "eyes", 4),
        ("a _", "a", 6),
        ("a crown _", "a", 0),
        ("a crown _ [PAD]", "[PAD]", 0),
        ("a crown _", "eyes", 0),
    ],
)
def test_what_a_word_loses_depends_on_its_kind_and_its_distance(caption, word, lost):
    ids = [WORDS.mask_id if w == "_" else WORDS.tokens.index(w) for w in caption.split()]
    penalty, blank = RepeatPenalty.of("on", WORDS, "cpu"), ids.index(WORDS.mask_id)
    assert penalty.anywhere(torch.tensor(ids))[blank, WORDS.tokens.index(word)] == lost
    if blank == len(ids) - 1:
        assert penalty.following(torch.tensor(ids[:-1]), 1)[0, WORDS.tokens.index(word)] == lost


every_way_to_write = pytest.mark.parametrize(
    ("name", "changes"),
    [
        *(("untimed", {"sampler": s}) for s in ("surest", "block", "maskgit")),
        ("untimed", {"sampler": "threshold", "confidence": 1}),
        *(("timed", {"mix": mix, "steps": 30, "top_p": 0.3}) for mix in ("x0", "posterior")),
        *(("autoregressive", {"search": search}) for search in ("greedy", "nucleus", "beam")),
    ],
)


@every_way_to_write
def test_a_model_that_loves_one_word_says_it_less_when_repeats_are_held_back(name, changes):
    model = captionlab.load(FOLDER / name)
    text = model.network.text if name == "autoregressive" else model.network.denoiser.text
    text.prior.data[model.vocabulary.pieces("tail")] += 4

    def tails(held):
        settings = model.defaults.replace(guidance="none", hold_repeats=held, **changes)
        return sum(result.caption.count("tail") for result in model.generate(PHOTOS, settings))

    assert 2 * tails("on") < tails("off")


@every_way_to_write
def test_a_word_that_the_reader_rules_out_is_not_written_under_grounding(name, changes):
    model = captionlab.load(FOLDER / name)
    text = model.network.text if name == "autoregressive" else model.network.denoiser.text
    tail, expects = model.vocabulary.pieces("tail"), model.network.code_reader.words
    text.prior.data[tail] += 4
    expects.weight.data[:], expects.bias.data[:] = 0, 0  # Half of all captions use each word.

    def captions(grounding):
        settings = model.defaults.replace(guidance="none", grounding=grounding, **changes)
        return " ".join(result.caption for result in model.generate(PHOTOS, settings))

    assert captions(5) == captions(0)
    expects.bias.data[tail] = -10
    assert 5 * captions(5).count("tail") < captions(0).count("tail")


def test_doubt_is_the_log_of_how_far_a_word_falls_short_of_one_in_twenty():
    shares = {"[PAD]": 0.001, "a": 0.001, "black": 0.5, "crown": 0.025, "eyes": 0.001}
    logits = torch.tensor([[shares.get(token, 0.1) for token in WORDS.tokens]]).logit()
    reader = SimpleNamespace(has_words=True, words=lambda summary: logits)
    lost = dict(zip(WORDS.tokens, doubts(2, reader, torch.zeros(1, 4), WORDS)[0], strict=True))
    expected = [0, 0, 0, 2 * math.log(2), 2 * math.log(50)]
    assert [lost[word] for word in shares] == pytest.approx(expected, abs=1e-4)
    reader.has_words = False
    with pytest.raises(UserError, match="Set grounding to 0"):
        doubts(2, reader, torch.zeros(1, 4), WORDS)


def test_the_candidates_that_explain_a_word_are_held_back_as_the_sampler_s_were():
    model = load("untimed")
    settings = model.defaults.replace(hold_repeats="on", grounding=0.5)
    trace = model.generate(PHOTOS[:1], settings, 0, True)[0].trace
    for frame in range(4, 10):
        position = int(trace.frames.tokens[frame - 1 : frame + 1].diff(dim=0)[0].nonzero())
        chances = explain.candidates(trace, frame, position).guided
        assert abs(chances[0] - trace.frames.probabilities[frame, position, 0]) < 1e-4
