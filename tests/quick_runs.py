"""Runs of the `QUICK` recipe, and ways to compare and to break them."""

import torch

from captionlab.train.loop import train
from captionlab.train.recipe import load_recipe
from captionlab.train.run import RunFolder
from captionlab.train.tasks.captioner import CaptionerTask
from tests.tiny import QUICK


def quick(data, out, *changes):
    assert train(load_recipe("smoke", [*QUICK, *changes]), data, out)
    return RunFolder(out)


def arguments(data, out, *changes):
    return ["smoke", "--data", data, "--out", out, "--set", *QUICK, *changes]


def weights(run):
    state = run.load_state()
    return torch.cat([t.flatten() for part in ("model", "average") for t in state[part].values()])


def losses(run):
    return [(record["step"], record["loss"]) for record in run.metrics()]


def break_at(monkeypatch, call, fault):
    """Pass the task's losses through `fault` at that call."""
    real, calls = CaptionerTask.losses, iter(range(1, 10**6))
    monkeypatch.setattr(
        CaptionerTask, "losses", lambda *a: fault(real(*a)) if next(calls) == call else real(*a)
    )
