"""Turns the Compare tab's controls into its board."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import gradio as gr
import numpy as np

from captionlab.data.photos import crop
from captionlab.data.pictures import to_url
from captionlab.errors import UserError
from captionlab.evaluation.metrics.names import JUDGE_LABELS, JUDGE_METRICS, METRICS, meaning
from captionlab.models.settings import DEFAULT_SEED, MAX_SEED, Settings, checked_seed
from captionlab.progress import Progress
from captionlab.subject import Subject, subjects
from captionlab.ui.compare.board import Scores, board, message
from captionlab.ui.compare.lanes import Lane, LaneSetup, run_lanes
from captionlab.ui.lru import Lru
from captionlab.ui.messages import labelled, note
from captionlab.ui.own_photo import judge_of
from captionlab.ui.photos import UPLOAD_SECONDS, Photo
from captionlab.ui.shared import LOADED_MODELS, Shared

PHOTO_SIDE = 420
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
    seen: Lru[np.ndarray] = field(default_factory=lambda: Lru(16, UPLOAD_SECONDS))  # by a judge

    def subject_for(self, view: str, photo_id: str) -> Subject | None:
        """The subject whose models fit the photo, or the model that Explore shows it with."""
        shared = self.shared
        with suppress(UserError):  # The board reports any fault.
            if photo_id == EXPLORED:
                name = shared.current(view).model
            else:
                name = shared.model_for(shared.photos.get(photo_id))
            listing = [subject for subject in subjects() if name in shared.models_of(subject)]
            return listing[0] if listing else shared.model(name).subject
        return None

    def run(
        self,
        view: str,
        photo_id: str,
        names: list[str] | None,
        steps: int,
        search: str,
        truncation: float,
        noise: int | None,
        draws: int = 1,
    ) -> str:
        """The board's HTML. A fault is shown in its place."""
        if not names:
            return message("Choose at least one model.")
        try:
            changes = _changes(steps, search, truncation, draws)
            with self.shared.gate.request():
                return self._board(view, photo_id, names[:LOADED_MODELS], changes, noise)
        except UserError as fault:
            return message(str(fault))

    def update(self, *controls: Any) -> tuple[Any, str]:
        """`run`, and a notice above the board. A mistyped setting leaves the board as it is."""
        *_, steps, search, truncation, _, draws = controls
        try:
            _changes(steps, search, truncation, draws)
        except UserError as fault:
            return gr.skip(), message(f"{fault} The board is unchanged.")
        return self.run(*controls), note(ONE_PASS) if steps == 1 else ""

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
                encoded = self._photo(view, photo_id).encoded(gan.encoder)
                write = partial(
                    gan.generate, [encoded], gan.defaults.replace(truncation=truncation)
                )
                shown = write(now)[0].caption
                return next((seed for seed in seeds if write(seed)[0].caption != shown), seeds[0])
        return seeds[0]

    def _photo(self, view: str, photo_id: str) -> Photo:
        shared = self.shared
        return shared.current(view).photo if photo_id == EXPLORED else shared.photos.get(photo_id)

    def _board(
        self,
        view: str,
        photo_id: str,
        names: list[str],
        changes: dict[str, dict[str, Any]],
        noise: int | None,
    ) -> str:
        shared, photo = self.shared, self._photo(view, photo_id)
        setups = {}
        for name in names:
            model = shared.model(name)
            settings = model.defaults.replace(**changes.get(model.kind, {}))
            is_drawn = noise and "seed" in settings.acting(model.kind)
            seed = checked_seed(noise) if is_drawn else DEFAULT_SEED
            setups[name] = LaneSetup(model, photo.encoded(model.encoder), settings, seed)
        lanes, first = run_lanes(setups), setups[names[0]]
        scores = self._scores(photo, first, lanes)
        return board(photo, to_url(photo.load(), PHOTO_SIDE), first.encoded.notice, lanes, scores)

    def _scores(self, photo: Photo, first: LaneSetup, lanes: Mapping[str, Lane]) -> Scores | None:
        """The judge sees the photo as the `first` lane's model frames it."""
        if not (judge := judge_of(first.captioner.subject)):
            return None
        box, key = first.encoded.box, JUDGE_METRICS[judge.name][0]
        picture = self.seen.get_or_make(
            (photo.id, box, judge.name), lambda: judge.embed_photos([crop(photo.load(), box)])
        )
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
