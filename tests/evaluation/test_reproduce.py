import csv
from pathlib import Path

import numpy as np
import pytest

import captionlab
from captionlab.cli import main
from captionlab.data.store import find_checkpoint
from captionlab.evaluation.models import weights_digest
from captionlab.evaluation.sweeps import published
from captionlab.evaluation.sweeps.curves import curves_of, point_rows
from captionlab.evaluation.sweeps.file import Sweep
from captionlab.evaluation.sweeps.grid import Grid, Point
from captionlab.experiments.reproduce.claim import conclude, trades
from tests.made_up import make_cub
from tests.made_up_sweeps import row

MODEL = str(Path(__file__).parents[1] / "fixtures" / "run-format-1" / "last")


FREE = [
    row("classifier-free", gamma, 60 + gain, 30 - loss)
    for gamma, gain, loss in ((1, 0, 0), (2, 1, 2), (3, 2, 6), (4, 1.6, 20))
]


def with_masked(*points):
    """Each is a rate, a gain and a loss. The masked twin starts from other scores than the free."""
    masked = [row("masked", 2, 70 + gain, 25 - loss, rate) for rate, gain, loss in points]
    return curves_of([*FREE, row("none", 1, 70, 25), *masked])


@pytest.mark.parametrize(
    "gain, loss, saved, answer",
    [
        (1.5, 1, 3, "loses less"),  # Halfway from (1, 2) to (2, 6), the other loses 4.
        (0.5, 3, -2, "loses more"),
        (3, 1, 5, "gains more"),
        (-1, 1, -1, "lowers the score"),
        (0, 1, -1, "no clear gain"),
    ],
)
def test_the_claim_is_read_off_the_other_curve_and_is_paired(gain, loss, saved, answer):
    (found,) = trades(with_masked((0.1, gain, loss)), "clipscore")
    assert list(found.saved) == pytest.approx([saved] * 3, abs=0.02) and found.answer == answer


@pytest.mark.parametrize(
    "points, answer, reason",
    [
        ([(0.1, 1.5, 1)], "holds.", "pays 3.0 ± 0.0 BLEU-4 less"),
        ([(0.1, 1.5, 5)], "does not hold.", "pays 1.0 ± 0.0 BLEU-4 more"),
        ([(0.1, 0.2, 0)], "does not hold.", "gains 0.2"),  # It is cheaper, but gains far less.
        ([(0.1, -1, 0), (0.9, 2, 1)], "holds for masked, rate 0.9. It does not", "mask lowers"),
    ],
)
def test_the_conclusion_follows_the_data(points, answer, reason):
    found = conclude(with_masked(*points), "clipscore")
    assert found.answer.startswith(f"The claim {answer}") and reason in found.reason
    assert "gains 2.0 ± 0.0 CLIPScore at γ 3, where BLEU-4 falls by 6.0" in found.reason


def noisy(guidance, gamma, gain, loss, noise):
    """On 20 photos, each of which guidance moves by a chance amount of its own."""
    own = np.random.default_rng(gamma + len(guidance)).normal(0, noise, (2, 20))
    own -= own.mean(1, keepdims=True)
    return row(guidance, gamma, 60 + gain + own[0], 30 - loss + own[1], 0.1)


@pytest.mark.parametrize(
    "gain, loss, noise, answer",
    [
        (0.4, 0, 4, "These curves cannot tell."),
        (0.4, 0, 0.2, "The claim does not hold."),
        (1.2, 0, 1.5, "These curves cannot tell."),  # Over half of the best gain, but not clearly.
        (1.2, 0, 0.1, "The claim holds."),
        (2, 5.8, 1, "These curves cannot tell."),  # The gain is clear, but the saving is not.
    ],
)
def test_the_same_means_decide_nothing_when_their_intervals_are_wide(gain, loss, noise, answer):
    curves = curves_of([*FREE, row("none", 1, 60, 30), noisy("masked", 2, gain, loss, noise)])
    assert conclude(curves, "clipscore").answer == answer


def test_another_mask_is_named_and_is_not_taken_for_the_thesis_s():
    rows = [*FREE, row("none", 1, 60, 30), row("masked", 2, 62, 30, 0.1)]
    header = {"model": "a", "settings": {"mask": "salient"}}
    found = conclude(curves_of(point_rows(Sweep(Path(), header, rows, []))), "clipscore")
    assert found.answer == "The claim holds for masked, salient, rate 0.1."
    assert "is not in this sweep" in found.reason


def test_the_report_pools_seeds_resumes_and_spares_a_persons_file(tmp_path, capsys):
    out = tmp_path / "out"
    command = f"reproduce --data {make_cub(tmp_path / 'cub')} --out {out} --limit 2 --steps 2"
    command += f" --model {MODEL} {MODEL} --twin {MODEL} {MODEL} --others captionant"
    command = f"{command} --gammas 3 --mask-rates 0.5 --judge=matcher --no-java".split()
    assert main(command) == 0
    before = (out / "sweep.jsonl").read_bytes()
    assert main(command) == 0
    assert (out / "sweep.jsonl").read_bytes() == before

    def table(name):
        rows = csv.DictReader((out / f"table-{name}.csv").read_text("utf-8-sig").splitlines())
        return {next(iter(row.values())): row for row in rows}

    assert {"run-format-1/last", "captionant", "One person"} <= table("5.1").keys()
    assert table("5.1")["MC-Diffusion, as published"]["bleu4"] == "28.1"
    assert table("5.3")["As published, γ 3"]["clipscore"] == "69.7"
    guided = table("5.4")["masked-contrast, rate 0.5, γ 3"]
    points = Sweep.read(out / "sweep.jsonl").points
    seeds = [point["match_score"] for point in points if point["guidance"] == "masked-contrast"]
    assert len(seeds) == 2 and float(guided["match_score"]) == pytest.approx(sum(seeds) / 2, 1e-3)
    assert guided["clipscore"] == ""  # CLIP did not judge.
    assert table("claim").keys() == {"masked, rate 0.5, γ 3", "masked-contrast, rate 0.5, γ 3"}
    page = (out / "report.html").read_text("utf-8")
    assert all(row["reference 1"] in page for row in table("5.2").values())
    assert page.count('<img src="data:image/jpeg') == 2

    (out / "table-5.3.csv").write_text("my notes")
    assert main(command) == 1 and "table-5.3.csv exists" in capsys.readouterr().err
    assert (out / "table-5.3.csv").read_text() == "my notes"


def test_the_shipped_experiment_is_of_the_shipped_twins():
    sweep = Sweep.read(find_checkpoint("thesis-small") / "sweep.jsonl")
    assert len(sweep.header["photos"]) >= 1000 and {"clipscore", "meteor"} <= set(sweep.metrics)
    assert sweep.header["weights"] == weights_digest(captionlab.load("thesis-small"))
    twin = "thesis-small-cfg"
    free = {row["weights"] for row in sweep.points if row.get("other_model") == twin}
    assert free == {weights_digest(captionlab.load(twin))}
    wanted = Grid(["masked"], published.GAMMAS, [0.1]).points()
    wanted += Grid(["classifier-free"], published.GAMMAS, models=[twin]).points()
    assert set(wanted) <= set(map(Point.of, sweep.points))
