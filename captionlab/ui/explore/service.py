"""What the explorer computes. Each action takes a checked `Inquiry` and returns plain data."""

from collections import defaultdict
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from typing import Any

import torch

from captionlab.data.photos import Box
from captionlab.data.pictures import from_url, to_url
from captionlab.data.text import PAD, UNKNOWN, words
from captionlab.errors import UserError
from captionlab.models.diffusion import explain
from captionlab.models.diffusion.orders import ORDERS
from captionlab.models.diffusion.samplers import SAMPLERS
from captionlab.models.diffusion.schedules import SCHEDULES
from captionlab.models.guidance import RULES
from captionlab.models.masks import MASKS
from captionlab.models.settings import Settings
from captionlab.subject import subject_named, subjects
from captionlab.tables import Table
from captionlab.ui.explore.about import about, idle_sliders
from captionlab.ui.explore.codebook import Index
from captionlab.ui.explore.experiments import trials
from captionlab.ui.inquiry import Ask, Inquiry
from captionlab.ui.lru import Lru
from captionlab.ui.photos import Photo
from captionlab.ui.recording import Recording, percent, record, record_scene, relative, remark
from captionlab.ui.shared import Shared
from captionlab.vision.encoder import Encoded

THUMBNAIL_SIDE = 112
KEPT_INDEXES = 3  # of the codebook, one for each tokenizer
SMALL_DROP = 0.02  # A word that no region moves by this much is not lit in full.

WHOLE_SUBJECT = 0.9  # With this share of its subject painted out, a caption is a guess.
TABLES: dict[str, Table[Any]] = {
    "guidance": RULES,
    "mask": MASKS,
    "order": ORDERS,
    "sampler": SAMPLERS,
    "schedule": SCHEDULES,
}

Answer = dict[str, Any]


class NotFound(UserError):
    """What was to be painted out was not found in the photo. The page offers its brush."""


class Explorer:
    """`actions` compute, and so take their turn at the gate."""

    def __init__(self, shared: Shared) -> None:
        self.shared = shared
        self._indexes: Lru[Index] = Lru(KEPT_INDEXES)
        self._galleries = galleries(shared.photos.examples.values())
        self._made_up = {
            gallery["subject"]: gallery["examples"]
            for gallery in galleries(shared.photos.made_up.values())
        }
        self.actions: dict[str, Callable[[Inquiry], Answer]] = {
            "run": self.run,
            "experiment": experiment,
            "caption": lambda inquiry: {"caption": inquiry.caption()},
            "regions": regions,
            "candidates": candidates,
            "foreground": foreground,
            "forward": forward,
            "codebook": self.codebook,
            "hold": lambda inquiry: {},  # It is refused if the photo is no longer held.
        }

    def start(self) -> Answer:
        """What a page needs before its first run."""
        return {
            "galleries": self._galleries,
            "picks_by_photo": self.shared.picks_by_photo,
            **menus(),
            "faithful_subjects": [
                one.title or one.name for one in subjects() if self.shared.faithful_model(one)
            ],
            "dataset": self.shared.dataset is not None,
        }

    def run(self, inquiry: Inquiry) -> Answer:
        recording, photo = _recording(inquiry), inquiry.photo
        if inquiry.ask.scene:
            encoder = inquiry.captioner.encoder
            recording["scene"] = record_scene(inquiry.encoded, encoder, photo.name, photo.credit)
        return self._answer(recording, photo, inquiry.model, inquiry.settings)

    def reopen(self, recording: Recording, replaces: str) -> Answer:
        """Take an exported run back in. It is `live` if a model here writes the same frames."""
        scene, shared = recording.scene, self.shared
        photo = shared.photos.add(from_url(scene.image), scene.name, replaces)
        photo.credit = scene.credit
        fitting = shared.model_for(photo)
        model = recording.model if recording.model in shared.model_names() else fitting
        captioner = shared.model(model)
        usual, settings = captioner.defaults.model_dump(), recording.settings.model_dump()
        changes = {key: value for key, value in settings.items() if value != usual.get(key)}
        tokenizer = captioner.encoder.tokenizer
        fits = scene.grid == tokenizer.grid and max(scene.codes) < len(tokenizer.vectors)
        live = scene.tokenizer == tokenizer.fingerprint and fits
        if live:  # The stored preview is smaller than the photo was, and would give other codes.
            codes, box = torch.tensor(scene.codes), Box(*scene.box)
            photo.keep(
                captioner.encoder, Encoded(codes, scene.key, photo.load(), box, scene.notice)
            )
            ask = Ask(photo=photo.id, model=model, settings=changes, seed=recording.seed)
            try:
                live = shared.inquiry(ask).trace().frames.tokens.tolist() == recording.tokens
            except UserError:  # Its pinned words belong to another vocabulary.
                live = False
        answer = self._answer(recording.model_dump(), photo, model, recording.settings)
        return answer | {"settings": changes, "live": live}

    def codebook(self, inquiry: Inquiry) -> Answer:
        """A tokenizer's index is begun when a visitor first asks."""
        encoder, gate = inquiry.captioner.encoder, self.shared.gate
        if (dataset := self.shared.dataset) is None:
            raise UserError("Start the app with --data DIR to see a code in other photos.")
        index = self._indexes.get_or_make(encoder.key, lambda: Index(dataset, encoder, gate))
        return index.describe(inquiry.ask.code)

    def _answer(self, recording: Answer, photo: Photo, model: str, settings: Settings) -> Answer:
        """A run, with what the page tells and offers of its model."""
        captioner = self.shared.model(model)
        family = self.shared.models_of(captioner.subject)
        offers = {
            "name": model,
            "siblings": [name for name in family if name != model],
            "examples": self._made_up.get(captioner.subject.name, []),
            "experiments": [
                {"name": name, "lacking": trial.lacking}
                for name, trial in trials(captioner).items()
            ],
        }
        return {
            "recording": recording,
            "photo": photo.id,
            "about": about(captioner) | offers,
            "idle": idle_sliders(captioner, settings),
            "methods": self.shared.methods(photo),
            "models": self.shared.model_names(),
        }


def menus() -> Answer:
    """The settings, and what the tables offer for each."""
    return {
        "choices": {key: list(table) for key, table in TABLES.items()},
        "help": {key: table.helps() for key, table in TABLES.items()},
        "fixed_rates": {name: RULES[name].mask_rate for name in RULES},
        "options": {
            name: SAMPLERS[name].options.model_json_schema()["properties"] for name in SAMPLERS
        },
        "settings": Settings.names(),
    }


def experiment(inquiry: Inquiry) -> Answer:
    """The settings of the experiment that `ask.text` names, and the run to show it against."""
    captioner, name = inquiry.captioner, inquiry.ask.text
    trial = trials(captioner).get(name)
    if trial is None:
        raise UserError(f"“{name:.60}” has ended: it is not an experiment of {inquiry.model}.")
    if trial.lacking:
        raise UserError(trial.lacking)
    settings = dict(trial.settings)
    if region := trial.hide:
        settings["hidden"] = _find(inquiry, region)
    against = replace(inquiry, settings=captioner.defaults.replace(**trial.against))
    return {
        "settings": settings,
        "says": trial.says,
        "label": trial.label,
        "against": _recording(against),
    }


def regions(inquiry: Inquiry) -> Answer:
    """For each word, how much it relied on each code."""
    if inquiry.ask.method == "attention":
        return {"heat": relative(explain.attention(inquiry.trace()))}
    drops = explain.occlusion(inquiry.trace())
    return {"heat": relative(drops, SMALL_DROP), "drops": percent(drops.amax(-1))}


def candidates(inquiry: Inquiry) -> Answer:
    """Rows of a word and its probability under the full photo, the masked one, and guidance."""
    columns = explain.candidates(inquiry.trace(), inquiry.ask.frame, inquiry.ask.position)
    return {"candidates": list(zip(*columns, strict=True))}


def foreground(inquiry: Inquiry) -> Answer:
    """The positions that show the subject."""
    return {"positions": _find(inquiry, inquiry.captioner.subject.noun)}


def forward(inquiry: Inquiry) -> Answer:
    """A typed caption, corrupted step by step."""
    vocabulary = inquiry.captioner.vocabulary
    if not words(inquiry.ask.text):
        raise UserError("Type a caption to corrupt.")
    tokens, *masses = explain.forward_process(
        inquiry.captioner, inquiry.ask.text, inquiry.settings.steps, inquiry.ask.seed, lenient=True
    )
    spelt = {index: vocabulary.token(index) for index in tokens.unique().tolist()}
    typed, unknown = vocabulary.words(inquiry.ask.text), tokens[0] == UNKNOWN
    # A word that the model lacks is shown as it was typed, under an id past the last.
    own = vocabulary.mask_id + 1 + torch.arange(len(unknown))
    tokens = torch.where(unknown & (tokens == UNKNOWN), own, tokens)
    lacking = {int(own[at]): typed[at] for at in unknown.nonzero()[:, 0].tolist()}
    return {
        "tokens": tokens.tolist(),
        "words": {str(index): word for index, word in (spelt | lacking).items()},
        "unknown": list(dict.fromkeys(lacking.values())),
        "mask": vocabulary.mask_id,
        "masses": torch.stack(masses, 1).double().round(decimals=4).tolist(),
        "cut": len(typed) > int((tokens[0] != PAD).sum()),
    }


def _recording(inquiry: Inquiry) -> Answer:
    """The run without its scene."""
    result = inquiry.result()
    recording = record(inquiry.trace(), result.others, result.passes)
    return recording | {"model": inquiry.model, "remark": _remark_on_paint(inquiry)}


def _find(inquiry: Inquiry, region: str) -> list[int]:
    """The positions of the subject, or of one of the model's regions. There is at least one."""
    captioner = inquiry.captioner
    if region == captioner.subject.noun:
        positions = inquiry.photo.foreground(captioner)
    else:
        positions = captioner.region(inquiry.encoded, region)
    if not positions:
        raise NotFound(f"No {region} was found in this photo. Paint it out with the brush.")
    return positions


def _remark_on_paint(inquiry: Inquiry) -> str:
    """What the paint keeps the model from seeing, or that it leaves the model guessing."""
    captioner, hidden = inquiry.captioner, set(inquiry.settings.hidden)
    if not hidden:
        return ""
    # A model that reads only a frame around its subject has nothing else to describe.
    subject = inquiry.photo.foreground(captioner) if captioner.subject.framing else []
    needed = subject or range(len(inquiry.encoded.codes))
    guessing = len(hidden.intersection(needed)) >= (WHOLE_SUBJECT if subject else 1) * len(needed)
    return remark(captioner.unseen(inquiry.encoded, inquiry.settings), guessing)


def galleries(photos: Iterable[Photo]) -> list[Answer]:
    """The thumbnails of each subject. A dataset's photos have none, and stand together."""
    groups: dict[str, list[Answer]] = defaultdict(list)
    for photo in photos:
        with suppress(UserError):  # `captionlab check` reports a dataset's damaged photos.
            thumbnail = to_url(photo.load(), THUMBNAIL_SIDE)
            entry = {"id": photo.id, "name": photo.name, "credit": photo.credit}
            groups[photo.subject].append(entry | {"thumbnail": thumbnail})
    return [
        {"subject": name, "title": subject_named(name).title or name or "Dataset", "examples": own}
        for name, own in groups.items()
    ]
