"""What the two sliders do, beside what a new seed does."""

from collections.abc import Sequence
from functools import cache

import numpy as np

from captionlab.data.dataset import Sample
from captionlab.evaluation.metrics.intervals import differences
from captionlab.evaluation.metrics.names import JUDGE_METRICS
from captionlab.evaluation.metrics.references import References
from captionlab.evaluation.metrics.statistic import Statistics
from captionlab.evaluation.scorer import Scorer
from captionlab.models.captioner import Captioner
from captionlab.subject import subject_named

# Each move goes from one (γ, mask rate, seed offset) to another. None is the model's own rate.
MOVES = {
    "gamma_1_to_3": ((1.0, None, 0), (3.0, None, 0)),
    "rate_0.1_to_0.5": ((3.0, 0.1, 0), (3.0, 0.5, 0)),
    "rate_0.5_to_0.9": ((3.0, 0.5, 0), (3.0, 0.9, 0)),
    "new_seed": ((3.0, None, 0), (3.0, None, 1)),
}
END_TO_END = {
    "gamma": ((0.0, None, 0), (5.0, None, 0)),
    "mask_rate": ((None, 0.0, 0), (None, 1.0, 0)),
}


def sliders(
    captioner: Captioner,
    samples: Sequence[Sample],
    cropped: bool,
    judge: str = "none",
    seed: int = 0,
) -> dict[str, float]:
    """Each move's change in facts, the judge's score and BLEU-4, with its paired 95% interval.

    A new seed changes captions too, so a slider acts only if it moves a score where that does not.
    `flawed_at_gamma_3` is of single draws.
    """
    photos, defaults = captioner.encoder.encode_samples(samples, cropped), captioner.defaults
    scorer = Scorer(
        References([sample.captions for sample in samples], subject=subject_named("birds"))
    )
    scorer.call_judge(judge, samples)

    @cache
    def written(changes: tuple[float | None, float | None, int], draws: int) -> tuple[str, ...]:
        gamma, rate, offset = changes
        settings = defaults.replace(gamma=gamma, mask_rate=rate, samples=draws)
        parts = scorer.progress.map(
            "Captioning", lambda b: captioner.generate(b, settings, (seed + offset) % 2**32), photos
        )
        return tuple(result.caption for part in parts for result in part)

    @cache
    def scores(captions: tuple[str, ...]) -> Statistics:
        return scorer.measure(captions)

    found = {}
    keys = ["facts", *([JUDGE_METRICS[scorer.judge.name][0]] if scorer.judge else []), "bleu4"]
    for name, ends in (MOVES | END_TO_END).items():
        before, after = (written(end, defaults.samples) for end in ends)
        found[f"{name}_changed"] = float(np.mean(np.array(before) != np.array(after)))
        gaps = differences(scores(after), scores(before)) if name in MOVES else {}
        for key in filter(gaps.__contains__, keys):
            names = (f"{name}_{key}{end}" for end in ("", "_low", "_high"))
            found.update(zip(names, gaps[key][:3], strict=True))
    single = scorer.references.measure(written((3.0, None, 0), 1))
    return found | {"flawed_at_gamma_3": single["flawed"].value}
