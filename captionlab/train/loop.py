"""The one training loop: check the data, resume, step, validate, save."""

import errno
import hashlib
import signal
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from datetime import timedelta
from pathlib import Path
from typing import Any

import torch
from accelerate import Accelerator, InitProcessGroupKwargs

from captionlab.data.check import check_dataset
from captionlab.data.dataset import Dataset, spread
from captionlab.data.layouts import load_dataset
from captionlab.data.store import find_checkpoint, read_config
from captionlab.errors import UserError, reason
from captionlab.hardware import best_device
from captionlab.models.captioner import NETWORKS
from captionlab.train.recipe import Recipe
from captionlab.train.report import Reporter
from captionlab.train.run import Run
from captionlab.train.task import resolve, task_class
from captionlab.train.trainer import Trainer


def train(recipe: Recipe, data: str | Path, out: str | Path) -> bool:
    """Train, or resume, in the folder `out`. Returns false if a signal stopped it early."""
    recipe, run = resolve(recipe), Run(out)
    # The other processes wait while the first one fills the caches, which can take hours.
    patience = InitProcessGroupKwargs(timeout=timedelta(hours=24))
    accelerator = Accelerator(cpu=best_device().type == "cpu", kwargs_handlers=[patience])
    parts = accelerator.num_processes * recipe.train.accumulation
    if recipe.train.batch_size < parts:
        raise UserError(f"train.batch_size should be at least processes × accumulation, {parts}.")
    dataset = load_dataset(data)
    try:
        with ExitStack() as stack:
            if accelerator.is_main_process:
                stack.enter_context(run.claim(recipe))
            with accelerator.main_process_first():
                recipe = _resumed(recipe, run)
                dataset = _checked(dataset, recipe, accelerator.is_main_process)
                torch.set_flush_denormal(True)  # Tiny probabilities would slow a CPU down.
                stack.callback(torch.set_flush_denormal, False)
                torch.manual_seed(recipe.train.seed)
                trainer = Trainer(task_class(recipe.kind)(recipe, dataset), accelerator)
            return _loop(trainer, run, dataset)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        cause = "The disk is full" if full else f"{error.filename or out}: {reason(error)}"
        raise UserError(
            f"{cause}. The last good checkpoint is kept, and the same command resumes."
        ) from error
    finally:
        accelerator.end_training()


def _resumed(recipe: Recipe, run: Run) -> Recipe:
    """A run takes its shape and words from its own checkpoint, as `init` may have changed since."""
    if recipe.init and recipe.kind in NETWORKS and run.can_resume():
        return recipe.replace(init=str(run.folder / "last"))
    return recipe


def _checked(dataset: Dataset, recipe: Recipe, speak: bool) -> Dataset:
    """The photos that the recipe asks for, less those that the check names as unusable."""
    train = spread(dataset.train, recipe.data.limit or None)
    val = spread(dataset.val, recipe.data.val_limit or None)
    report = check_dataset(replace(dataset, train=train, val=val, test=()), _length(recipe))
    if speak:
        print(report.text(), file=sys.stderr, flush=True)
    report.require_trainable()
    return report.usable


def _length(recipe: Recipe) -> int:
    """The most words that the model writes; 0 for one that writes none."""
    inherited = read_config(find_checkpoint(recipe.init)).get("model", {}) if recipe.init else {}
    return int((inherited | recipe.model).get("length", 0))


def _loop(trainer: Trainer, run: Run, dataset: Dataset) -> bool:
    config, task = trainer.config, trainer.task
    best, seconds = -float("inf"), 0.0
    if state := run.load_state():
        trainer.load_state_dict(state)
        best, seconds = state["best"], state["seconds"]
    del state
    main = trainer.accelerator.is_main_process
    with ExitStack() as stack:
        stop = stack.enter_context(_stop_requests())
        if main:
            run.begin(trainer.step, _details(trainer, dataset))
            reporter = stack.enter_context(Reporter(run, trainer))
        started, stopping = time.monotonic() - seconds, False
        while trainer.step < config.steps and not stopping:
            record: dict[str, Any] = {"step": trainer.step + 1, **trainer.advance()}
            stopping = bool(trainer.total(torch.tensor(float(stop.is_set()))))
            if not main:
                continue
            due = trainer.step % config.validate_every == 0 or trainer.step == config.steps
            if due:
                result = task.validate(trainer.average)
                record |= {"val": {"score": result.score, **result.metrics}}
                record |= {"samples": result.samples}
                if result.score > best:
                    best = result.score
                    task.export(trainer.average, run.folder / "best")
            record["seconds"] = seconds = round(time.monotonic() - started, 2)
            reporter.log(record)
            if due or stopping or trainer.step % config.save_every == 0:
                task.export(trainer.average, run.folder / "last")
                run.save_state({**trainer.state_dict(), "best": best, "seconds": seconds})
    return trainer.step == config.steps


def _details(trainer: Trainer, dataset: Dataset) -> dict[str, Any]:
    digest = hashlib.sha256()
    for sample in (*dataset.train, *dataset.val):
        digest.update(ascii((sample.id, sample.captions)).encode())
    details: dict[str, Any] = {
        "data": str(dataset.root),
        "data_digest": digest.hexdigest()[:16],
        "photos": {"train": len(dataset.train), "val": len(dataset.val)},
        "batch_size": trainer.config.batch_size,
        "processes": trainer.accelerator.num_processes,
        "device": trainer.accelerator.device.type,
        "parameters": sum(p.numel() for p in trainer.model.parameters()),
    }
    if trainer.task.recipe.init and not trainer.step:
        before = trainer.task.validate(trainer.average)
        details["before"] = {"score": before.score, **before.metrics}
    return details


@contextmanager
def _stop_requests() -> Iterator[threading.Event]:
    """SIGTERM and Ctrl-C set the event, so that the step in hand is finished and saved."""
    event = threading.Event()
    in_main_thread = threading.current_thread() is threading.main_thread()
    numbers = (signal.SIGTERM, signal.SIGINT) if in_main_thread else ()
    previous = {number: signal.signal(number, lambda *_: event.set()) for number in numbers}
    try:
        yield event
    finally:
        for number, handler in previous.items():
            signal.signal(number, handler)
