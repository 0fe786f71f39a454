"""Intervals against scipy's, and against how often they hold a truth that is known."""

import numpy as np
import pytest
from scipy import stats

from captionlab.evaluation.metrics import intervals
from captionlab.evaluation.metrics.intervals import Uncertainty, differences, estimates, student
from captionlab.evaluation.metrics.statistic import mean
from captionlab.evaluation.sweeps.curves import CurvePoint


def stored(scores):
    packed = intervals.pack({"cider": mean(scores)})
    return {"cider": scores.mean(), "photos": len(scores), "resamples": packed}


@pytest.mark.parametrize("seed", range(3))
def test_means_get_scipys_t_test_and_welchs(seed):
    rng = np.random.default_rng(seed)
    first, second = rng.normal(50, 9, 3), rng.normal(45, 2, 5)
    alone = stats.ttest_1samp(first, 0)
    found = student(first.mean(), Uncertainty.of_mean(first), confidence=0.99)
    assert found[1:] == pytest.approx((*alone.confidence_interval(0.99), alone.pvalue))
    welch = stats.ttest_ind(first, second, equal_var=False)
    found = student(
        first.mean() - second.mean(), Uncertainty.of_mean(first), Uncertainty.of_mean(second)
    )
    assert found[1:] == pytest.approx((*welch.confidence_interval(), welch.pvalue))


@pytest.mark.parametrize("photos", [4, 12, 400])
def test_photos_get_scipys_paired_interval_from_scores_and_from_a_file(photos):
    rng = np.random.default_rng(photos)
    before = rng.normal(80, 50, photos)  # Photos differ far more than the two systems do.
    after = before + rng.normal(1, 2, photos)
    low, high = stats.ttest_rel(after, before).confidence_interval()
    live = differences({"x": mean(after)}, {"x": mean(before)})["x"]
    ours, theirs = (intervals.stored_draws([stored(s)], "cider") for s in (after, before))
    for found, within in ((live, 0.06), (intervals.estimate(ours - theirs, photos), 0.15)):
        assert found.value == pytest.approx((low + high) / 2)
        assert found.high - found.low == pytest.approx(high - low, rel=within)


def test_two_seeds_have_one_degree_of_freedom():
    seeds = [np.full(10, score) for score in (30.0, 32.0)]
    expected = (31, *stats.ttest_1samp([30, 32], 0).confidence_interval())  # ± 12.7
    assert estimates([{"x": mean(s)} for s in seeds])["x"] == pytest.approx(expected)
    assert CurvePoint(list(map(stored, seeds))).estimate("cider") == pytest.approx(expected)


@pytest.mark.parametrize(
    ("seeds", "photos", "spread_of_seeds", "least"),
    [(1, 5, 0, 0.92), (2, 30, 0, 0.93), (2, 30, 0.5, 0.86), (2, 30, 20, 0.92), (5, 30, 0.5, 0.92)],
)
def test_intervals_hold_the_truth_about_as_often_as_they_say(seeds, photos, spread_of_seeds, least):
    rng, tries, covered = np.random.default_rng(0), 600, 0
    shares = rng.multinomial(photos, [1 / photos] * photos, 200) / photos
    for _ in range(tries):
        scores = rng.normal(0, 1, photos) + rng.normal(0, spread_of_seeds, (seeds, 1))
        scores += rng.normal(0, 0.5, (seeds, photos))
        found = intervals.estimate(np.c_[scores.mean(1), scores @ shares.T], photos)
        covered += found.low <= 0 <= found.high
    assert least <= covered / tries <= 0.99


def test_a_share_stays_between_0_and_1_and_other_scores_are_not_cut():
    once = np.eye(20)[0]
    found = estimates({"rare": mean(once), "usual": mean(1 - once), "signed": mean(once - 0.04)})
    assert (found["rare"].low, found["usual"].high) == (0, 1) and found["signed"].low < -0.05


def test_one_photo_shows_no_difference():
    assert differences({"x": mean([3.0])}, {"x": mean([1.0])})["x"] == (2, 2, 2, 1)
