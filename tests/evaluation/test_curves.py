import random

import pandas as pd
import pytest

import captionlab
from captionlab.errors import UserError
from captionlab.evaluation.sweeps.curves import curves_of, pareto_front
from captionlab.evaluation.sweeps.figure import published_figure
from tests.made_up_sweeps import row


def drawn(rows, x, y):
    figure = captionlab.plot(pd.DataFrame(rows), x, y)
    return {t.name: list(zip(t.x, t.y, strict=True)) for t in figure.data if t.customdata}


def test_passes_join_each_sampler_along_its_own_setting():
    rows = [
        row("none", 1, score, 0, sampler=sampler, passes=passes, **setting)
        for sampler, setting, passes, score in [
            ("surest", {"steps": 8}, 7, 69),
            ("surest", {"steps": 2}, 2, 66),
            ("threshold", {"confidence": 0.5}, 5, 67),
            ("threshold", {"confidence": 0.9}, 11, 70),
        ]
    ]
    assert drawn(rows, "passes", "clipscore") == {
        "surest": [(2, 66), (7, 69)],
        "threshold": [(5, 67), (11, 70)],
    }


def test_any_swept_setting_is_an_axis_and_seeds_are_averaged():
    rows = [
        row("masked", gamma, 60 + gamma + 10 * top_p + seed, 0, 0.5, seed, top_p=top_p, mask=mask)
        for gamma in (2, 3)
        for top_p, mask in ((1.0, "region"), (0.5, "region"))
        for seed in (0, 2)
    ]
    by_top_p = {"γ 2": [(0.5, 68), (1, 73)], "γ 3": [(0.5, 69), (1, 74)]}
    assert drawn(rows, "top_p", "clipscore") == by_top_p
    by_gamma = drawn(rows, "gamma", "clipscore")
    assert by_gamma["masked, region, rate 0.5, top_p 1"] == [(2, 73), (3, 74)]
    assert drawn(rows, "mask", "clipscore")["γ 2, top_p 1"] == [("region", 73)]
    for axes, cause in ((("gamma", "top_p"), "both settings"), (("steps", "bleu4"), "no steps")):
        with pytest.raises(UserError, match=cause):
            drawn(rows, *axes)


def test_a_curve_starts_unguided_and_its_bars_are_paired():
    rows = [row("none", 1, 70, 30), row("masked", 1, 69, 30, 0.1), row("masked", 2, 68, 28, 0.1)]
    curve = curves_of(rows)[1]
    assert [curve.label(point) for point in curve.points] == ["unguided", "γ 1", "γ 2"]
    assert curve.change(curve.points[2], "bleu4") == pytest.approx((-2, -2, -2), abs=0.01)
    assert max(captionlab.plot(pd.DataFrame(rows)).data[-1].error_y.array) < 0.01
    older = pd.DataFrame(rows).drop(columns="resamples")
    assert min(captionlab.plot(older).data[-1].error_y.array) > 10


def test_the_published_figure_holds_the_thesis_s_numbers():
    thesis = published_figure("bleu4", "match_score")
    assert (thesis.data[0].x[3], thesis.data[0].y[3]) == (21.9, 69.7)
    assert thesis.layout.yaxis.title.text == "CLIPScore, as published"


@pytest.mark.parametrize("seed", range(5))
def test_the_pareto_front_by_brute_force(seed):
    rng = random.Random(seed)
    pairs = {(rng.randrange(8), rng.randrange(8)) for _ in range(15)}
    best = [p for p in pairs if not any(q != p and q[0] >= p[0] and q[1] <= p[1] for q in pairs)]
    front = pareto_front([{"cider": a, "flawed": b} for a, b in pairs], "cider", "flawed")
    assert [(point["cider"], point["flawed"]) for point in front] == sorted(best)
