"""Paired tests on captions whose length, the metric here, is known."""

import numpy as np
import pytest

from captionlab import UserError, compare, table
from captionlab.evaluation.frames import Scored, frame
from captionlab.evaluation.metrics.intervals import differences
from captionlab.evaluation.metrics.references import References
from captionlab.evaluation.metrics.statistic import mean
from captionlab.evaluation.scorer import Scorer
from tests.made_up import unpadded

PHOTOS = [f"photo-{number}" for number in range(12)]
SCORER = Scorer(References([[f"a shoe of size {name}"] for name in PHOTOS]))


def scores(name, *lengths_by_seed, per_photo=False):
    rows = [
        Scored(PHOTOS, ["shoe " * n for n in lengths], SCORER, (), name, seed).row(
            "model", name, seed=seed
        )
        for seed, lengths in enumerate(lengths_by_seed)
    ]
    return frame(rows, per_photo)


def test_seeds_that_disagree_are_pooled_into_no_finding():
    ours, theirs = scores("ours", [9] * 12, [8] * 12, [1] * 12), scores("theirs", *[[5] * 12] * 3)
    assert all(compare(ours.iloc[n], theirs.iloc[n]).p["length"] < 0.01 for n in range(3))
    for rival in (theirs, theirs.iloc[0]):
        gap = compare(ours, rival).loc["length"]
        reach = 4.303 * np.std([9, 8, 1], ddof=1) / 3**0.5  # Student's t, for three seeds
        assert (gap["first"], gap.difference) == (6, 1) and gap.p > 0.5
        assert (gap.low, gap.high) == pytest.approx((1 - reach, 1 + reach), abs=0.01)
    assert unpadded(table(ours, "markdown", ["seeds", "length"])).count("| ours | 3 | 6.0 (") == 1
    assert len(table(ours, "markdown", pool_seeds=False).splitlines()) == 5


def test_pooled_intervals_cover_the_truth_when_photos_and_seeds_both_vary():
    rng, covered = np.random.default_rng(0), 0
    for _ in range(40):
        gains = rng.normal(1, 1, 20) + rng.normal(0, 0.3, (5, 1)) + rng.normal(0, 1, (5, 20))
        gap = differences([{"x": mean(g)} for g in gains], {"x": mean(np.zeros(20))})["x"]
        covered += gap.low <= 1 <= gap.high
    assert covered >= 35


def test_filtered_photos_are_the_only_ones_compared():
    ours = scores("ours", range(1, 13), per_photo=True)
    theirs = scores("theirs", [1] * 12, per_photo=True)
    for rival in (theirs, theirs.iloc[:3], scores("theirs", [1] * 12)):
        gap = compare(ours.iloc[:3], rival).loc["length"]
        assert (gap["first"], gap.difference, gap.photos) == (2, 1, 3)
    with pytest.raises(UserError, match="different photos"):
        compare(ours.iloc[:3], theirs.iloc[3:6])
    assert r"Length (words) & 6.5 & 1 & 5.5 {\scriptsize (" in table(compare(ours, theirs), "latex")
