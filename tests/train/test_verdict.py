import random
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from captionlab.data.dataset import Dataset, Sample
from captionlab.subject import Subject
from captionlab.train.scorecard import Scorecard
from captionlab.train.verdict import weigh

WORDS = ("red blue green black", "small large", "dog cat horse bus boat", "park street beach")
TRIED = 4


def caption(rng):
    colour, size, thing, place = (rng.choice(choices.split()) for choices in WORDS)
    return f"a {size} {colour} {thing} by the {place}"


def scorecard(rng, photos):
    samples = [Sample(str(n), Path(), (caption(rng),)) for n in range(20 + photos)]
    return Scorecard(Subject(), Dataset(Path(), "", samples[:20], samples[20:], [], True))


def answer(card, checkpoints):
    """The start says nothing that the captions say, so any fluent model beats it."""
    best = max(map(card.validation, checkpoints), key=lambda result: result.score)
    return card.verdict(best, [0.0] * len(best.captions), TRIED).answer


def test_shuffled_captions_are_seldom_called_better():
    """Training on them gives fluent captions that have nothing to do with the photo."""
    answers = []
    for rng in map(random.Random, range(40)):
        card = scorecard(rng, 12)
        answers.append(answer(card, [[caption(rng) for _ in range(12)] for _ in range(TRIED)]))
    assert answers.count("better") <= 0.05 * len(answers)


def test_captions_that_fit_their_photos_are_better_unless_the_photos_are_few():
    for photos, expected in {12: "better", 9: "too few photos to tell"}.items():
        card = scorecard(random.Random(0), photos)
        assert answer(card, [[sample.captions[0] for sample in card.dataset.val]]) == expected


def test_one_bland_caption_is_no_better_though_it_beats_every_training_caption():
    train = [Sample(str(n), Path(), (f"thing {n}",)) for n in range(5)]
    texts = ["a dog in a park", "some other words"] * 15
    val = [Sample(str(n), Path(), (text,)) for n, text in enumerate(texts)]
    card = Scorecard(Subject(), Dataset(Path(), "", train, val, [], True))
    assert answer(card, [["a dog in a park"] * 30]) != "better"


def test_picking_the_best_of_many_checkpoints_earns_nothing():
    rng = np.random.default_rng(0)
    bests = [max(rng.normal(size=(20, 15)), key=np.mean) for _ in range(300)]
    called = {
        tried: np.mean([weigh(b, {"x": np.zeros(15)}, tried).answer == "better" for b in bests])
        for tried in (1, 20)
    }
    assert called[20] <= 0.05 < 0.25 < called[1]


@pytest.mark.parametrize(
    "photos, gain, noise, expected",
    [
        (20, 9, 5, "better"),
        (12, -0.1, 50, "too few photos to tell"),
        (12, 0.1, 50, "too few photos to tell"),
        (200, -1, 100, "too few photos to tell"),
        (12, -80, 50, "no better"),
        (12, 0, 0, "no better"),
        (200, 0.2, 5, "no better"),
    ],
)
def test_the_three_answers_follow_the_paired_interval(photos, gain, noise, expected):
    """The start scores 100, so a worthwhile gain is 10. The constant's interval is the widest."""
    start = np.linspace(0, 200, photos)
    scores = start + gain + np.resize([noise, -noise], photos)
    constant = np.resize([-400.0, -200.0], photos)
    verdict = weigh(scores, {"a constant": constant, "the start": start}, tried=2)
    low, high = (0, 0)
    if noise:
        low, high = stats.ttest_rel(scores, start).confidence_interval(1 - 0.05 / 2)
    assert verdict.answer == expected
    assert (expected == "no better") == (low <= 0 and high <= 10)
    assert f"Its gain is {low:.1f} to {high:.1f} over the start" in verdict.reason


def test_a_worthwhile_gain_is_seldom_called_no_better():
    rng, start = np.random.default_rng(0), np.full(12, 70.0)
    draws = (start + rng.normal(7, 30, 12) for _ in range(400))
    answers = [weigh(scores, {"the start": start}, tried=1).answer for scores in draws]
    assert answers.count("no better") <= 0.05 * len(answers)


def test_the_closest_rival_comes_first_though_another_decides():
    scores, noise = np.linspace(60, 80, 12), np.resize([50.0, -50.0], 12)
    verdict = weigh(scores, {"a noisy one": scores + 9 + noise, "the start": scores - 2}, tried=1)
    assert verdict.answer == "too few photos to tell"
    assert "Its gain is 2.0 to 2.0 over the start, at 68.0; " in verdict.reason
    assert "Over a noisy one, that allows both" in verdict.reason


@pytest.mark.parametrize("photos", [1, 12])
def test_there_is_no_score_where_cider_is_0_for_any_caption(photos):
    samples = [Sample(str(n), Path(), ("a red bus by the park",)) for n in range(photos + 1)]
    card = Scorecard(Subject(), Dataset(Path(), "", samples[:1], samples[1:], [], True))
    result = card.validation(["wig wig wig"] * photos)
    assert result.score is None and not {"score", "cider"} & result.figures.keys()
    assert "There is no score" in card.score_help
    verdict = card.verdict(result, None, TRIED)
    assert verdict is None or verdict.answer == "too few photos to tell"


def test_a_subject_may_be_scored_by_a_metric_that_runs_do_not_plot():
    class Words(Subject):
        score = {"bleu1": 1.0, "rouge_l": 1.0}

    dataset = scorecard(random.Random(0), 3).dataset
    result = Scorecard(Words(), dataset).validation([s.captions[0] for s in dataset.val])
    assert result.score == pytest.approx(200)
