"""Validates a run as it trains, and keeps its best and last checkpoints."""

import math
from typing import Any

from captionlab.data.migrations import with_todays_score
from captionlab.models.captioner import NETWORKS
from captionlab.train.blend import SHARES
from captionlab.train.run import RunFolder, score_scale
from captionlab.train.summary import describe_checkpoint
from captionlab.train.task import Validation
from captionlab.train.trainer import Trainer


class Keeper:
    """For the main process. `best` is the score of the checkpoint of that name."""

    def __init__(self, trainer: Trainer, run: RunFolder, best: float) -> None:
        self.trainer, self.task, self.run, self.best = trainer, trainer.task, run, best
        self._latest: dict[str, Any] = {}  # the record of the latest validation
        config = trainer.config
        steps = range(1 if config.keep == "highest" else config.steps, config.steps + 1)
        # The steps that may become the best.
        self._contenders = [
            step for step in steps if config.validates_after(step) and self._is_in_final_phase(step)
        ]

    def begin(self, details: dict[str, Any]) -> None:
        """Write run.json, with the score of the model that a new run starts from."""
        step, run = self.trainer.step, self.run
        earlier = run.info() if step else {}
        if not step and (before := self._validate_start()):
            details = details | {"before": before.figures, "before_samples": before.samples}
            details["before_by_photo"] = before.by_photo
        if step == self.trainer.config.steps:  # Nothing more will be scored.
            details = details | score_scale(earlier)
        run.begin(step, details | {"kept": run.kept() if step else {}})
        if step and score_scale(earlier) != score_scale(details):
            self._score_best_again()
        self._latest = next(reversed(run.scores()), {})

    def validate(self) -> dict[str, Any]:
        """Score the trainer's weights, and keep them if none were better. Returns their record."""
        step, blend, chosen = self.trainer.step, self.trainer.blend, {}
        if blend:
            chosen["blend"] = blend.choose(self.trainer.average, self.task.held_out_loss)
        result = self.task.validate(self.trainer.checkpoint())
        self._latest = {"step": step, "val": result.figures | chosen, "samples": result.samples}
        if step in self._contenders and _rank(result) >= self.best:
            self.best = _rank(result)
            start = self.run.info().get("before_by_photo")
            if start is not None or not self.task.recipe.init:
                tried = len(self._contenders) * (len(SHARES) if blend else 1)
                verdict = self.task.verdict(result, start, tried)
                self.run.note(verdict=verdict and verdict._asdict())
            self.export("best")
        return self._latest

    def export(self, name: str) -> None:
        """Write the trainer's weights as `best` or `last`."""
        step, run = self.trainer.step, self.run
        self.task.export(self.trainer.checkpoint(), run.folder / name)
        run.note(kept=run.info()["kept"] | {name: step})
        if self.task.recipe.kind in NETWORKS:
            describe_checkpoint(run, name, step, self._latest)

    def _is_in_final_phase(self, step: int) -> bool:
        """Whether training has reached its final phase. Earlier ones only prepare for that."""
        return self.task.phases(step - 1) == self.task.phases(self.trainer.config.steps - 1)

    def _validate_start(self) -> Validation | None:
        recipe = self.task.recipe
        if recipe.init:
            return self.task.validate_stored(recipe.init)
        return self.task.validate(self.trainer.average) if recipe.train.validate_at_start else None

    def _score_best_again(self) -> None:
        """Later checkpoints cannot compete with a best that was scored by another formula."""
        step = self.run.kept().get("best")
        result = self.task.validate_stored(self.run.folder / "best") if step else None
        if step and result:
            self.best = _rank(result) if self._is_in_final_phase(step) else -math.inf
        if result or not step:
            self.run.note(**with_todays_score(self.run.info(), self.trainer.step))


def _rank(result: Validation) -> float:
    """Checkpoints that could not be scored all tie, so the latest of them is kept."""
    return -math.inf if result.score is None else result.score
