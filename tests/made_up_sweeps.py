"""Rows of a sweep whose true changes are known, on photos that differ far more than those do."""

import numpy as np

from captionlab.evaluation.frames import score_columns
from captionlab.evaluation.metrics.intervals import estimates, pack
from captionlab.evaluation.metrics.statistic import mean

PHOTOS = np.random.default_rng(0).normal(0, 50, 20)
PHOTOS -= PHOTOS.mean()


def row(guidance, gamma, clipscore, bleu4, mask_rate=None, seed=0, **others):
    """`others` are settings, or `passes`."""
    scores = {"clipscore": mean(PHOTOS + clipscore), "bleu4": mean(PHOTOS + bleu4)}
    if "passes" in others:
        scores["passes"] = mean(0 * PHOTOS + others.pop("passes"))
    rate = {"none": 0.0, "classifier-free": 1.0}.get(guidance, mask_rate)
    about = {"kind": "point", "guidance": guidance, "gamma": float(gamma), "mask_rate": rate}
    measured = score_columns(estimates(scores)) | {"photos": len(PHOTOS), "resamples": pack(scores)}
    return about | {"seed": seed, "judge": "clip"} | others | measured
