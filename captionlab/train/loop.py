"""The one training loop: check the data, resume, step, validate, save."""

import errno
import hashlib
import math
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import asdict
from pathlib import Path
from typing import Any, NamedTuple

import torch

from captionlab.data.check import Report
from captionlab.data.columns import NO_HINTS, Hints
from captionlab.data.dataset import Dataset, Sample
from captionlab.data.digests import contents_digest
from captionlab.data.layouts import load_dataset
from captionlab.data.migrations import split_as_begun
from captionlab.data.output import overwriting, unless_forced
from captionlab.errors import UserError, reason
from captionlab.registry import table_named
from captionlab.tables import PLUGINS
from captionlab.train.keeper import Keeper
from captionlab.train.plan import checked, describe, resumed, settled
from captionlab.train.processes import join
from captionlab.train.recipe import Recipe
from captionlab.train.report import Reporter, tell
from captionlab.train.run import RunFolder
from captionlab.train.tasks import resolve, task_class
from captionlab.train.trainer import Trainer

# The recipe key that names an entry of each table.
TABLE_KEYS = {
    "kind": ("network", "task"),
    "data.subject": ("subject",),
    "model.loss": ("loss",),
    "model.schedule": ("schedule",),
    **{f"sampling.{key}": (key,) for key in ("sampler", "guidance", "mask", "order", "schedule")},
}


class Plan(NamedTuple):
    """What is to be trained, on which photos, and whether from the run's saved state."""

    recipe: Recipe
    report: Report
    hints: Hints
    resuming: bool


def train(
    recipe: Recipe, data: Any, out: str | Path, hints: Hints = NO_HINTS, overwrite: bool = False
) -> bool:
    """Train, or resume, in the folder `out`. Returns false if a signal stopped it early.

    `data` is whatever `load_dataset` takes. With `overwrite`, a new run replaces whatever in `out`
    cannot be resumed.
    """
    run, shipped_name, accelerator = RunFolder(out), recipe.asked.shipped, join()
    try:
        with overwriting(overwrite), ExitStack() as stack:
            inform = tell if accelerator.is_main_process else lambda line: None
            with accelerator.main_process_first():
                recipe, report, hints, resuming = _plan(recipe, data, hints, run, inform)
            accelerator.wait_for_everyone()  # All have read the folder before it is changed.
            parts = accelerator.num_processes * recipe.train.accumulation
            if recipe.train.batch_size < parts:
                raise UserError(
                    f"train.batch_size should be at least processes × accumulation, {parts}."
                )
            if accelerator.is_main_process:
                stack.enter_context(run.claim(recipe, resuming))
            with accelerator.main_process_first():
                torch.set_flush_denormal(True)  # Tiny probabilities would slow a CPU down.
                stack.callback(torch.set_flush_denormal, False)
                torch.manual_seed(recipe.train.seed)
                build, usable = task_class(recipe.kind), report.usable
                task = build.resuming(recipe, usable, run) if resuming else build(recipe, usable)
                trainer = Trainer(task, accelerator)
                if accelerator.num_processes > 1:
                    task.prepare()
            details = _details(trainer, report) | {"reading": asdict(hints)}
            if not resuming:
                details |= {"recipe": shipped_name, "plan": describe(recipe)}
                details["copies_together"] = True
            return _loop(trainer, run, details)
    except OSError as error:
        full = error.errno in (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
        cause = "The disk is full" if full else f"{error.filename or out}: {reason(error)}"
        kept = "The last good checkpoint is kept, and the same command resumes."
        ending = kept if run.can_resume() else "Nothing had been saved yet."
        raise UserError(f"{cause}. {ending}") from error
    finally:
        accelerator.end_training()


def _plan(
    recipe: Recipe, data: Any, hints: Hints, run: RunFolder, inform: Callable[[str], None]
) -> Plan:
    """Resume if that can be done, or else begin. Nothing in the run's folder is changed yet."""

    def check(recipe: Recipe, dataset: Dataset, last: Path | None = None) -> Report:
        inform(describe(recipe))
        report = checked(recipe, dataset, last)
        inform(report.text())
        report.require_trainable()
        return report

    with unless_forced():
        if run.can_resume():
            stored, reading = resumed(recipe, run), run.hints() if hints == NO_HINTS else hints
            run.load_state()  # A damaged one should not wait for the photos to be encoded.
            dataset = split_as_begun(load_dataset(data, reading), run.info())
            report = check(stored, dataset, run.folder / "last")
            run.require_same(_data_digests(report.usable))
            return Plan(stored, report, reading, resuming=True)
        run.require_free()
    recipe = resolve(recipe)
    dataset = load_dataset(data, hints)
    recipe = settled(recipe, dataset, run)
    return Plan(recipe, check(recipe, dataset), hints, resuming=False)


def _loop(trainer: Trainer, run: RunFolder, details: dict[str, Any]) -> bool:
    config = trainer.config
    best, seconds = -math.inf, 0.0
    if state := run.load_state():
        trainer.load_state_dict(state)
        best, seconds = state["best"], state["seconds"]
    del state
    main = trainer.accelerator.is_main_process
    with ExitStack() as stack:
        if main:
            keeper = Keeper(trainer, run, best)
            keeper.begin(details)
            trainer.task.prepare()
            reporter = stack.enter_context(Reporter(run, trainer))
        stop = stack.enter_context(_stop_requests())
        started, stopping = time.monotonic() - seconds, False
        while trainer.step < config.steps and not stopping:
            record: dict[str, Any] = {"step": trainer.step + 1, **trainer.advance()}
            stopping = bool(trainer.total(torch.tensor(float(stop.is_set()))))
            if not main:
                continue
            due = config.validates_after(trainer.step)
            if due:
                record |= keeper.validate()
            record["seconds"] = seconds = round(time.monotonic() - started, 2)
            reporter.log(record)
            if due or stopping or trainer.step % config.save_every == 0:
                keeper.export("last")
                run.save_state({**trainer.state_dict(), "best": keeper.best, "seconds": seconds})
    return trainer.step == config.steps


def _details(trainer: Trainer, report: Report) -> dict[str, Any]:
    """What run.json says of the set-up."""
    dataset, task = report.usable, trainer.task
    return {
        "data": str(dataset.root),
        **_data_digests(dataset),
        "val_digest": _digest(dataset.val),
        "photos": {"train": len(task.train), "val": len(dataset.val)},
        "batch_size": trainer.config.batch_size,
        "processes": trainer.accelerator.num_processes,
        "device": trainer.accelerator.device.type,
        "parameters": sum(p.numel() for p in trainer.model.parameters()),
        "score": task.score_help,
        "notes": task.notes,
        "warnings": report.warnings,
        "plugins": _plugins_used(task.recipe),
    }


def _plugins_used(recipe: Recipe) -> dict[str, Any]:
    """The files that were loaded, and the entries that the recipe names and that do not ship."""
    values = recipe.flat()
    named = [(table, values.get(key)) for key, tables in TABLE_KEYS.items() for table in tables]
    named += [("mask", name) for name in recipe.masking.masks]
    added = (pair for pair in named if pair[1] in table_named(pair[0]).added())
    return {
        "files": [
            {"path": str(path), "sha256": hashlib.sha256(path.read_bytes()).hexdigest()}
            for path in PLUGINS
        ],
        "entries": [{"table": table, "name": name} for table, name in dict.fromkeys(added)],
    }


def _data_digests(dataset: Dataset) -> dict[str, str]:
    samples = [*dataset.train, *dataset.val]
    contents = contents_digest(samples, dataset.cropped)
    return {"data_digest": _digest(samples), "photo_contents": contents}


def _digest(samples: Sequence[Sample]) -> str:
    digest = hashlib.sha256()
    for sample in samples:
        digest.update(ascii((sample.id, sample.captions)).encode())
    return digest.hexdigest()[:16]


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
