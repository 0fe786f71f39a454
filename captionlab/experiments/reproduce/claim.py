"""At equal gain in the judge's score, does the masked condition lose less BLEU?

Each curve's gain and loss are taken from its own unguided captions. The classifier-free curve is
read, by linear interpolation, at the gain of each masked point. All of it is done again for each
seed in each bootstrap resample of the photos, so the interval is paired and covers that reading.
The claim holds or fails only where those intervals say so, and is otherwise left open.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from captionlab.evaluation.metrics.intervals import Estimate, estimate
from captionlab.evaluation.metrics.names import METRICS
from captionlab.evaluation.sweeps.curves import Curve, CurvePoint, curves_of, point_rows
from captionlab.evaluation.sweeps.file import Sweep

FREE = "classifier-free"
SIGNS = ("masked", "masked-contrast")  # Eq. 4.13 as printed, and with Eq. 4.11's sign
CLAIM = (
    "masking a tenth of the photo gains about as much CLIPScore as masking all of it "
    "(classifier-free), and costs less BLEU-4."
)
UNDECIDED = "These curves cannot tell."
ABOUT_AS_MUCH = 0.5  # of classifier-free guidance's best gain


class Trade(NamedTuple):
    """`saved` is the BLEU-4 that classifier-free guidance loses at this gain, less `loss`."""

    curve: Curve
    point: CurvePoint
    gain: Estimate
    loss: Estimate
    saved: Estimate
    over_best: Estimate  # `gain`, less classifier-free guidance's best
    over_enough: Estimate  # `gain`, less `ABOUT_AS_MUCH` of that best

    @property
    def answer(self) -> str:
        if self.gain.low <= 0:
            return "lowers the score" if self.gain.high < 0 else "no clear gain"
        if self.over_best.low > 0:
            return "gains more"
        return (
            "loses less" if self.saved.low > 0 else "loses more" if self.saved.high < 0 else "tie"
        )

    @property
    def bears_out_claim(self) -> bool:
        return self.gain.low > 0 and self.over_enough.low > 0 and self.saved.low > 0

    @property
    def refutes_claim(self) -> bool:
        """It clearly gains too little, or clearly costs more."""
        return self.over_enough.high < 0 or self.saved.high < 0


class Conclusion(NamedTuple):
    answer: str
    reason: str

    def __str__(self) -> str:
        return f"{self.answer} {self.reason}"


def twin_curves(sweep: Sweep) -> list[Curve]:
    """The curves of `reproduce`, in which the rule tells the twin and the seed tells its pair."""
    return curves_of([{k: v for k, v in row.items() if k != "model"} for row in point_rows(sweep)])


def trades(curves: Sequence[Curve], judged: str) -> list[Trade]:
    """One for each guided point of the masked condition, if `curves` can test the claim."""
    free, masked = _rivals(curves, judged)
    if free is None:
        return []
    onward = free.points[free.points.index(free.start) :]
    gains, losses = (  # (seeds, 1 + resamples, points)
        sign * np.stack([free.moved(point, key) for point in onward], -1)
        for key, sign in ((judged, 1), ("bleu4", -1))
    )
    best = gains[..., gains[:, 0].mean(0).argmax()]
    loss_at = np.vectorize(_loss_at, signature="(),(n),(n)->()")
    found = []
    for curve in masked:
        for point in (point for point in curve.points if not point.is_unguided):
            gain, loss = curve.moved(point, judged), -curve.moved(point, "bleu4")
            if len(gain) != len(gains):  # A sweep that is under way has reached only some seeds.
                continue
            saved = loss_at(gain, gains, losses) - loss
            draws = gain, loss, saved, gain - best, gain - ABOUT_AS_MUCH * best
            found.append(Trade(curve, point, *(estimate(one, point["photos"]) for one in draws)))
    return found


def conclude(curves: Sequence[Curve], judged: str) -> Conclusion | None:
    """The answer for the thesis's own mask and for any other, with the figures that decide it."""
    free, found, label = _rivals(curves, judged)[0], trades(curves, judged), METRICS[judged].label
    if free is None or not found:
        return None
    peak = max(free.points[free.points.index(free.start) :], key=lambda point: point[judged])
    gain, cost = free.change(peak, judged), free.change(peak, "bleu4")
    if gain.low <= 0:
        reason = f"Classifier-free guidance has no clear gain in {label} to compare with."
        return Conclusion(UNDECIDED, reason)
    reasons = [
        f"Classifier-free guidance gains {with_reach(gain, judged)} {label} at {free.label(peak)}, "
        f"where BLEU-4 {moves(cost, 'bleu4')}."
    ]
    of_thesis = [trade for trade in found if trade.curve.masks_as_thesis]
    others = [trade for trade in found if not trade.curve.masks_as_thesis]
    if of_thesis:
        reasons.append(f"The thesis's mask {_outcome(_best(of_thesis), judged)}.")
    else:
        reasons.append("The thesis's mask, a scattered tenth under masked, is not in this sweep.")
    if others:
        best = _best(others)
        reasons.append(f"The best other ({best.curve.name}) {_outcome(best, judged)}.")
    answer = _answer(of_thesis, others)
    if answer.startswith(UNDECIDED):
        reasons.append("The intervals allow either answer; more photos would narrow them.")
    return Conclusion(answer, " ".join(reasons))


def _answer(of_thesis: Sequence[Trade], others: Sequence[Trade]) -> str:
    """One point is enough to bear the claim out, and every point is needed to refute it."""
    if any(trade.bears_out_claim for trade in of_thesis):
        return "The claim holds."
    held = " and ".join(dict.fromkeys(t.curve.name for t in others if t.bears_out_claim))
    refuted = all(trade.refutes_claim for trade in of_thesis or others)
    if held:
        as_printed = "It does not hold as printed." if refuted else "As printed, it is undecided."
        return f"The claim holds for {held}." + f" {as_printed}" * bool(of_thesis)
    if not refuted:
        return UNDECIDED
    if not of_thesis:
        return "The claim does not hold for these masks."
    is_settled = all(trade.refutes_claim for trade in others)
    return "The claim does not hold." if is_settled else "The claim does not hold as printed."


def with_reach(change: Estimate, key: str) -> str:
    """Such as "1.9 ± 0.2", without a sign."""
    show = METRICS[key].show
    return f"{show(abs(change.value))} ± {show(change.high - change.value)}"


def moves(change: Estimate, key: str) -> str:
    """Such as "falls by 4.1 ± 0.9". A change whose interval holds 0 is not called one."""
    if change.low <= 0 <= change.high:
        return f"does not clearly change ({_signed(change, key)})"
    return f"{'rises' if change.value > 0 else 'falls'} by {with_reach(change, key)}"


def _signed(change: Estimate, key: str) -> str:
    sign = "−" if METRICS[key].show(change.value).startswith("-") else "+"
    return sign + with_reach(change, key)


def _rivals(curves: Sequence[Curve], judged: str) -> tuple[Curve | None, list[Curve]]:
    """The classifier-free curve, and those of the masked condition."""
    over_gamma = [curve.having(judged) for curve in curves if curve.along == "gamma"]
    usable = [c for c in over_gamma if len(c.points) > 1 and c.start.is_unguided]
    usable = [curve for curve in usable if curve.can_pair(judged)]
    free = [curve for curve in usable if curve.rule == FREE]
    # Several, such as one for each number of steps, leave it open which one is the rival.
    if len(free) != 1 or len({len(point.seeds) for point in free[0].points}) > 1:
        return None, []
    return free[0], [curve for curve in usable if curve.rule in SIGNS]


def _best(found: Sequence[Trade]) -> Trade:
    """The point that speaks most for the claim."""
    return max(
        found, key=lambda trade: (trade.bears_out_claim, not trade.refutes_claim, trade.gain.value)
    )


def _outcome(trade: Trade, judged: str) -> str:
    if trade.gain.high < 0:
        return f"lowers the score (at best {_signed(trade.gain, judged)})"
    if trade.gain.low <= 0:
        return f"has no clear gain (at best {_signed(trade.gain, judged)})"
    gains = f"gains {with_reach(trade.gain, judged)} at {trade.curve.label(trade.point)}"
    if trade.saved.low <= 0 <= trade.saved.high:
        return f"{gains}, at no clearly different cost"
    side = "less" if trade.saved.value > 0 else "more"
    return f"{gains}, and pays {with_reach(trade.saved, 'bleu4')} BLEU-4 {side} for it"


def _loss_at(gain: float, gains: np.ndarray, losses: np.ndarray) -> float:
    """Along the points that set a new best gain. Past the best, it is that one's loss."""
    rising = gains >= np.maximum.accumulate(gains)
    return float(np.interp(gain, gains[rising], losses[rising]))
