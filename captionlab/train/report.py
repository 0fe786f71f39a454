"""Tells of a run's progress: in metrics.jsonl, in TensorBoard and on standard error."""

import sys
from collections.abc import Mapping
from typing import Any, Self

from torch.utils.tensorboard import SummaryWriter

from captionlab.models.captioner import NETWORKS
from captionlab.train.run import RunFolder
from captionlab.train.trainer import Trainer


class Reporter:
    """Use it as a context manager, in the main process."""

    def __init__(self, run: RunFolder, trainer: Trainer) -> None:
        self.run, self.trainer, self.config = run, trainer, trainer.config
        self._passes = self.config.accumulation
        self.board = SummaryWriter(run.folder / "tensorboard", purge_step=trainer.step + 1)
        self._first: Mapping[str, Any] = {}  # the record of the first step since this start
        info = run.info()
        tell(
            f"{info['parameters']:,} parameters on {info['device']}"
            f"{' in bf16' if trainer.bf16 else ''}. Effective batch size: {info['batch_size']} "
            f"photos, over {info['processes']} process(es) × {self.config.accumulation} pass(es)."
        )
        recipe = trainer.task.recipe
        if recipe.kind in NETWORKS:
            shares = (f"{key} {share:.3g}" for key, share in recipe.shares().items())
            tell(f"Shares: {', '.join(shares) or 'none'}.")
        for note in info["notes"]:
            tell(note)
        if trainer.step:
            tell(f"Resuming after step {trainer.step} of {self.config.steps}, by its recipe.toml.")
        elif "before" in info:
            tell(f"before training: {_figures(info['before'])}")

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.board.close()

    def log(self, record: Mapping[str, Any]) -> None:
        """Store every step, and show every `log_every`th. The second shows the time left early."""
        self.run.log(record)
        self._tell_of_room()
        step, self._first = record["step"], self._first or record
        if step % self.config.log_every and "val" not in record and step != self._first["step"] + 1:
            return
        scalars = {k: v for k, v in record.items() if isinstance(v, float) and k != "seconds"}
        for group, values in (("train", scalars), ("val", record.get("val", {}))):
            for name, value in values.items():
                self.board.add_scalar(f"{group}/{name}", value, step)
        tell(f"step {step}/{self.config.steps}: {_figures(scalars)}{self._time_left(record)}")
        if "val" in record:
            tell(f"validation: {_figures(record['val'])}")
            for sample in record["samples"][:3]:
                tell(f"  {sample['caption']}")

    def _tell_of_room(self) -> None:
        passes = self.trainer.passes(self.trainer.room.photos)
        if len(passes) > self._passes:
            self._passes = len(passes)
            tell(
                f"Memory ran out, so a step now takes {len(passes)} passes of up to "
                f"{len(passes[0])} photos. Its batch is still {self.config.batch_size}."
            )

    def _time_left(self, record: Mapping[str, Any]) -> str:
        """By the pace since this start's first step, which is slower than the rest."""
        if not (taken := record["step"] - self._first["step"]):
            return ""
        pace = (record["seconds"] - self._first["seconds"]) / taken
        minutes = pace * (self.config.steps - record["step"]) / 60
        return f"; {minutes:.1f} min left" if minutes < 60 else f"; {minutes / 60:,.1f} hours left"


def _figures(values: Mapping[str, float]) -> str:
    return ", ".join(f"{name} {value:.4g}" for name, value in values.items())


def tell(line: str) -> None:
    print(line, file=sys.stderr, flush=True)
