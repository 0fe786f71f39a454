import random

import numpy as np
import pytest
from pycocoevalcap.bleu.bleu import Bleu
from pycocoevalcap.cider.cider import Cider as CocoCider
from pycocoevalcap.rouge.rouge import Rouge

from captionlab.data.colours import colours_of
from captionlab.data.layouts import load_dataset
from captionlab.evaluation.metrics.cider import Cider
from captionlab.evaluation.metrics.intervals import differences, estimates
from captionlab.evaluation.metrics.references import References, quick_scores
from captionlab.evaluation.metrics.statistic import mean
from captionlab.subject import subject_named
from captionlab.subjects.birds.facts import reference_colours
from tests.made_up import draw_shape


def babble(rng, shortest=0):
    """So few words that n-grams repeat, within a sentence too."""
    return " ".join(rng.choices(["red", "bird", "a", "wing", "tail"], k=rng.randint(shortest, 14)))


@pytest.mark.parametrize("seed", range(8))
def test_scores_equal_those_of_pycocoevalcap(seed):
    rng = random.Random(seed)
    references = [[babble(rng, 1) for _ in range(rng.randint(1, 4))] for _ in range(12)]
    captions = ["", "never seen words", *(babble(rng) for _ in range(10))]
    given = dict(enumerate(references)), {i: [caption] for i, caption in enumerate(captions)}
    found = References(references).measure(captions)
    bleu = Bleu().compute_score(*given, verbose=0)[0]
    assert [found[f"bleu{n}"].value / 100 for n in range(1, 5)] == pytest.approx(bleu)
    assert found["rouge_l"].value / 100 == pytest.approx(Rouge().compute_score(*given)[0])
    assert found["cider"].rows[:, 0] / 100 == pytest.approx(CocoCider().compute_score(*given)[1])


def test_one_photo_scores_cider_as_it_would_among_its_corpus():
    rng = random.Random(0)
    references = [[babble(rng, 3) for _ in range(3)] for _ in range(6)]
    captions = [babble(rng, 3) for _ in references]
    corpus = References(references)
    alone = References(references[:1], corpus).measure(captions[:1])["cider"].value
    assert alone == pytest.approx(corpus.measure(captions)["cider"].rows[0, 0]) and alone > 0
    assert "cider" not in References(references[:1]).measure(captions[:1])


def test_words_that_the_corpus_lacks_still_match():
    cider = Cider([[["a", "bird"]], [["a", "wing"]]])
    new = ["one", "teal", "crested", "duck"]
    assert cider.against([new, ["zebra"]], [new]) == pytest.approx([10, 0])


def test_constant_scores_equal_scoring_the_caption_everywhere():
    rng = random.Random(1)
    cider = Cider([[babble(rng, 2).split() for _ in range(n)] for n in (1, 2, 3, 4)])
    caption = babble(rng, 5).split()
    assert cider.constant_scores([caption])[0] == pytest.approx(cider.scores([caption] * 4).mean())


def test_a_constant_caption_games_bleu_on_cub(birds):
    references = [sample.captions for sample in load_dataset(birds).test]
    caption = "this bird has wings that are black and has a white belly"
    scores = quick_scores([caption] * len(references), references)
    assert (round(scores["bleu4"], 1), round(scores["cider"], 1)) == (60.9, 37.7)
    assert scores["colour_f1"] == pytest.approx(0.56, abs=0.01)


def test_colours():
    assert colours_of("A Gray bird, blue-green and tangled in a reddish shred") == {
        *("grey", "blue", "green")
    }
    assert reference_colours(["red"] * 3 + ["blue blue"] * 2 + ["none"] * 5) == {"red"}
    references = [["red and white"], ["red"], ["plain"]]
    scores = quick_scores(
        ["red, blue and green", "A bird.", "a bird"], references, subject_named("birds")
    )
    assert scores["colour_f1"] == pytest.approx((2 / 5 + 0 + 1) / 3)
    assert scores["colour_precision"] == pytest.approx(1 / 3)
    assert scores["distinct"] == pytest.approx(2 / 3)
    assert scores["length"] == pytest.approx(8 / 3)


def test_the_interval_of_a_mean_is_the_textbook_one():
    values = np.random.default_rng(0).normal(5, 2, 400)
    value, low, high = estimates({"x": mean(values)})["x"]
    half = 1.96 * values.std() / 20
    assert value == pytest.approx(values.mean())
    assert (value - low, high - value) == pytest.approx((half, half), rel=0.12)


def test_pairing_finds_a_gain_that_the_separate_intervals_hide():
    rng = np.random.default_rng(0)
    photos = rng.normal(50, 20, 200)
    worse, better = {"x": mean(photos)}, {"x": mean(photos + rng.normal(0.5, 0.5, 200))}
    assert estimates(better)["x"].low < estimates(worse)["x"].high
    gap = differences(better, worse)["x"]
    assert 0.3 < gap.low < gap.value < gap.high < 0.7 and gap.p < 0.01
    assert differences(worse, worse)["x"] == (0, 0, 0, 1)


def test_a_large_set_is_scored_in_parts_with_the_same_result(monkeypatch):
    texts = [draw_shape(number)[1] for number in range(7)]
    captions = [group[0] for group in texts[::-1]]

    def scores():
        references = References(texts)
        constant = references.cider.constant_scores([caption.split() for caption in captions])
        return [*constant, *(found.value for found in references.measure(captions).values())]

    whole = scores()
    monkeypatch.setattr("captionlab.evaluation.metrics.cider.PHOTOS_AT_ONCE", 3)
    monkeypatch.setattr("captionlab.evaluation.metrics.references.MOST_COOKED", 3)
    assert scores() == pytest.approx(whole)
