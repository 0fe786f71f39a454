"""Turns the Compare tab's controls into its board."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import gradio as gr

from captionlab.errors import UserError
from captionlab.evaluation.metrics.names import JUDGE_LABELS, JUDGE_METRICS, METRICS, meaning
from captionlab.models.settings import DEFAULT_SEED, MAX_SEED, Settings, checked_seed
from captionlab.progress import Progress
from captionlab.subject import Subject, subjects
from captionlab.ui.compare.board import Scores, board, message
from captionlab.ui.compare.lanes import Lane, run_lanes
from captionlab.ui.inquiry import Ask, Inquiry
from captionlab.ui.messages import labelled, note
from captionlab.ui.own_photo import judge_of
from captionlab.ui.shared import LOADED_MODELS, Shared

EXPLORED = "explored"  # in place of an example's id: the photo that the Explore tab shows
MOST_STEPS = 100
NOISES_TRIED = 8
LABELS = {
    "steps": "Diffusion steps",
    "samples": "Diffusion draws",
    "search": "Autoregressive search",
    "truncation": "CaptionANT truncation",
}
ONCE = {"samples": 1}  # A search without chance finds the same caption every time.
ONE_PASS = (
    "In one step, diffusion draws every word without seeing the others, so it mixes several "
    "sentences. CaptionANT also has one pass, but its noise picks one sentence for all the words. "
    "Press New noise a few times."
)
ABOUT_THE_JUDGE = (
    "Here the judge is {}. It hardly sees grammar, so a broken caption can score highest; a badge "
    "marks those that a few rules catch. One photo says little, so see the plot below."
)


@dataclass(eq=False)
class Comparisons:
    """Every board runs all its lanes afresh, since times of different moments do not compare."""

    shared: Shared

    def subject_for(self, view: str, photo_id: str) -> Subject | None:
        """The subject whose models fit the photo, or the model that Explore shows it with."""
        with suppress(UserError):  # The board reports any fault.
            shown = self._shown(view, photo_id)
            listing = (one for one in subjects() if shown.model in self.shared.models_of(one))
            return next(listing, shown.captioner.subject)
        return None

    def update(
        self,
        view: str,
        photo_id: str,
        names: list[str] | None,
        steps: int,
        search: str,
        truncation: float,
        noise: int | None,
        draws: int,
    ) -> tuple[Any, str]:
        """The board, or a fault in its place, and a notice. A mistyped setting leaves it be."""
        try:
            changes = _changes(steps, search, truncation, draws)
        except UserError as fault:
            return gr.skip(), message(f"{fault} The board is unchanged.")
        try:
            if not names:
                raise UserError("Choose at least one model.")
            with self.shared.gate.request():
                photo, inquiries = self._shown(view, photo_id).photo, []
                for name in names[:LOADED_MODELS]:
                    settings = changes.get(self.shared.model(name).kind, {})
                    ask = Ask(
                        model=name, settings=settings, seed=checked_seed(noise or DEFAULT_SEED)
                    )
                    inquiries.append(self.shared.inquiry(ask, photo))
                lanes, first = run_lanes(inquiries), inquiries[0]
                shown = board(photo, first.encoded.notice, lanes, _scores(first, lanes))
        except UserError as fault:
            shown = message(str(fault))
        return shown, note(ONE_PASS) if steps == 1 else ""

    def next_noise(
        self, view: str, photo_id: str, names: list[str] | None, truncation: Any, noise: int | None
    ) -> int:
        """The next seed that gives CaptionANT another sentence, good or bad.

        It writes only a few different sentences for a photo, so most seeds would change nothing.
        """
        now = noise or DEFAULT_SEED
        seeds = [(now + ahead) % MAX_SEED for ahead in range(1, NOISES_TRIED + 1)]
        with suppress(UserError), self.shared.gate.request():  # The board reports any fault.
            models = map(self.shared.model, (names or [])[:LOADED_MODELS])
            if gan := next((model for model in models if model.kind == "captionant"), None):
                encoded = self._shown(view, photo_id).photo.encoded(gan.encoder)
                write = partial(
                    gan.generate, [encoded], gan.defaults.replace(truncation=truncation)
                )
                shown = write(now)[0].caption
                return next((seed for seed in seeds if write(seed)[0].caption != shown), seeds[0])
        return seeds[0]

    def _shown(self, view: str, photo_id: str) -> Inquiry:
        """What Explore shows, or else an example with the model that fits it."""
        if photo_id == EXPLORED:
            return self.shared.current(view)
        return self.shared.inquiry(Ask.parse({"photo": photo_id}))


def _scores(first: Inquiry, lanes: Mapping[str, Lane]) -> Scores | None:
    """The judge sees the photo as the `first` lane's model frames it."""
    if not (judge := judge_of(first.captioner.subject)):
        return None
    picture, key = first.photo.seen_by(judge, first.encoded.box), JUDGE_METRICS[judge.name][0]
    texts = judge.read([lane.caption for lane in lanes.values()], Progress())
    found = judge.measure(texts, picture.repeat(len(texts), 0))[key].by_photo()
    about = f"{meaning(key)} {ABOUT_THE_JUDGE.format(JUDGE_LABELS[judge.name])}"
    return Scores(METRICS[key].label, about, dict(zip(lanes, found, strict=True)))


def _changes(steps: Any, search: str, truncation: Any, draws: int) -> dict[str, dict[str, Any]]:
    """What the controls lay over the defaults of each kind of model."""
    if steps not in range(1, MOST_STEPS + 1):
        raise UserError(f"{LABELS['steps']} should be a whole number from 1 to {MOST_STEPS}.")
    if truncation is None:
        raise UserError(f"{LABELS['truncation']} should be a number.")
    changes: dict[str, dict[str, Any]] = {
        "diffusion": {"steps": int(steps), "samples": draws},
        "autoregressive": {"search": search, "beams": 3} | ({} if search == "nucleus" else ONCE),
        "captionant": {"truncation": truncation},
    }
    with labelled(LABELS):
        for one in changes.values():
            Settings.parse(one)
    return changes
