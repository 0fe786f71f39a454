"""Validates a run as it trains, and keeps its best and last checkpoints, each with a card."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from captionlab.data.migrations import with_todays_score
from captionlab.evaluation.table import render
from captionlab.models.captioner import NETWORKS
from captionlab.models.saving import card_text, write_card
from captionlab.train.blend import SHARES
from captionlab.train.run import RunFolder, score_scale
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
            _write_card(run, name, step, self._latest)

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


def _write_card(run: RunFolder, name: str, step: int, scored: Mapping[str, Any]) -> None:
    """Write the card of the run's `best` or `last`. `scored` is the latest validation's record."""
    info, recipe = run.info(), run.recipe()
    photos = info["photos"]
    sections = {
        "Data": f"`{Path(info['data']).name}`: {photos['train']:,} training and "
        f"{photos['val']:,} validation photos. The digest of their names and captions is "
        f"`{info['data_digest']}`.",
        "Scores": _scores(run, step, scored),
    }
    if name == "best" and (verdict := run.verdict()):
        sections["Verdict"] = str(verdict)
    # A card is handed on, and should not tell how its author's disk is laid out.
    sections["Recipe"] = (
        f"These are the weights after step {step:,}.\n\n"
        f"```toml\n{recipe.without_folders().to_toml()}```"
    )
    write_card(run.folder / name, card_text(recipe.kind, info["parameters"], sections))


def _scores(run: RunFolder, step: int, scored: Mapping[str, Any]) -> str:
    """Its first paragraph is the line that Explore shows of a model's quality."""
    if not scored.get("step"):
        return "Quality: it has not been validated yet."
    info, start = run.info(), next(iter(run.scores()), scored)
    rows = [{"name": f"Step {scored['step']:,}", **scored["val"]}]
    if start["step"] == 0:
        rows.insert(0, {"name": "At the start", **start["val"]})
    labels = {"name": "", "score": "Score"}
    table = render(pd.DataFrame(rows), "markdown", across=True, labels=labels, digits={"score": 1})
    if "score" not in scored["val"]:
        return f"Quality: not measured. {info['score']}\n\nOn the validation photos:\n\n{table}"
    quality = f"a score of {scored['val']['score']:.1f} on {info['photos']['val']:,} validation"
    quality += " photo" if info["photos"]["val"] == 1 else " photos"
    if scored["step"] != step:
        quality += f" at the earlier step {scored['step']:,}"
    if start["step"] == 0:
        quality += f", from {start['val']['score']:.1f} at the start"
    chose = "also chose the best" if run.recipe().train.keep == "highest" else "chose no"
    return (
        f"Quality: {quality}. {info['score']}\n\nThose photos {chose} checkpoint. "
        f"`captionlab evaluate` scores test photos beside blind baselines.\n\n{table}"
    )


def _rank(result: Validation) -> float:
    """Checkpoints that could not be scored all tie, so the latest of them is kept."""
    return -math.inf if result.score is None else result.score
