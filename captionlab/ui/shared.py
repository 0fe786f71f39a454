"""What the tabs share. Each tab is a module with `build(shared)`, called inside its `gr.Tab`.

The server keeps no record of a visitor. A page holds its own settings and the unguessable id of
its own upload, and hands them to a handler as the value of `shared.view`.
"""

import json
import secrets
import threading
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import gradio as gr
from starlette.routing import BaseRoute

from captionlab.data.dataset import Dataset
from captionlab.data.store import CONFIG, bundled, find_checkpoint
from captionlab.errors import UserError
from captionlab.models.captioner import Captioner, Result, load_captioner
from captionlab.models.settings import DEFAULT_SEED, Settings
from captionlab.subject import Subject, subjects
from captionlab.ui.gate import Gate
from captionlab.ui.inquiry import Ask, Inquiry, check_cost, fast_settings
from captionlab.ui.lru import Lru
from captionlab.ui.photos import Photo, Photos

LOADED_MODELS = 6
KEPT_RUNS, RUN_SECONDS = 96, 3600


@dataclass(eq=False)
class Shared:
    """One for each server."""

    dataset: Dataset | None = None
    roots: tuple[Path, ...] = ()  # the folders in which Admin may read datasets
    runs: Path = Path("runs")  # where Admin trains
    default_model: str = ""  # by default the first subject's first
    picks_by_photo: bool = True  # whether a photo goes to its subject's model when none is chosen
    gate: Gate = field(default_factory=Gate)
    routes: list[BaseRoute] = field(default_factory=list)  # a tab may add HTTP routes as it builds

    # The shell sets these before it builds any tab.
    view: gr.HTML = field(init=False)  # list it as an input, and pass its value to `current`
    explorer: list[Any] = field(init=False)  # the outputs of a handler that returns `to_explorer`
    tabs: dict[str, gr.Tab] = field(init=False)  # explore, tradeoff, compare, admin

    def __post_init__(self) -> None:
        self.photos = Photos(self.dataset)
        self._sources: dict[str, str | Path] = {}
        self._names: dict[str, str] = {}  # of the subjects' models, by how the subjects list them
        for listed in dict.fromkeys(model for subject in subjects() for model in subject.models):
            if _is_installed(listed):
                self._names[listed] = self._free_name(listed)
                self._sources[self._names[listed]] = listed
        self.default_model = self.default_model or next(iter(self._sources))
        self._models: Lru[Captioner] = Lru(LOADED_MODELS)
        self._loading = threading.Lock()
        self._kept_runs: Lru[Result] = Lru(KEPT_RUNS, RUN_SECONDS)

    def model_names(self) -> list[str]:
        """The subjects' models, then those that were added."""
        return list(self._sources)

    def model(self, name: str | None = None) -> Captioner:
        """A model of `model_names`, loaded once. A visitor's text is never used as a path."""
        name = name or self.default_model
        if name not in self._sources:
            raise UserError(f"There is no model {name!r:.60}: {', '.join(self._sources)} are here.")
        return self._models.get_or_make(name, lambda: load_captioner(self._sources[name]))

    def model_for(self, photo: Photo, chosen: str | None = None) -> str:
        """The name of the model that captions a photo: the `chosen` one, or else its subject's."""
        if chosen or not self.picks_by_photo:
            return chosen or self.default_model
        if not photo.known_model:
            with self.gate.request():
                photo.fitting_model()
        return self._names.get(photo.known_model, self.default_model)

    def faithful_model(self, subject: Subject) -> str | None:
        """The name here of a subject's model of the thesis's method. `--model` leaves no choice."""
        return self._names.get(subject.faithful_model) if self.picks_by_photo else None

    def methods(self, photo: Photo) -> dict[str, str | None]:
        """The two models that the switch offers for a photo. Its subject may lack the thesis's."""
        ours = self.model_for(photo)
        return {"ours": ours, "thesis": self.faithful_model(self.model(ours).subject)}

    def models_of(self, subject: Subject) -> list[str]:
        """The names here of a subject's models."""
        return [self._names[listed] for listed in subject.models if listed in self._names]

    def add_model(self, folder: Path) -> str:
        """Offer a folder, a zip or a Hub id to every visitor, read afresh. Returns its name."""
        folder = folder.expanduser()
        folder = folder.resolve() if folder.exists() else folder
        captioner = load_captioner(folder)
        with self._loading:
            name = self._free_name(folder)
            self._sources[name] = folder
            self._models.put(name, captioner)
        return name

    def _free_name(self, source: str | Path) -> str:
        """A name that no other model here has."""
        path = Path(source)
        name = path.name.removesuffix(".zip")
        if name in ("best", "last"):
            name = f"{path.parent.name}/{name}"
        while self._sources.get(name, source) != source:
            name += "+"
        return name

    def drop_models(self, folder: Path) -> None:
        """Stop offering the models in a folder that is about to be removed."""
        folder = folder.resolve()
        with self._loading:
            inside = [k for k, at in self._sources.items() if Path(at).is_relative_to(folder)]
            if self.default_model in inside:
                raise UserError(
                    f"The app was started on {self.default_model}, and needs it. "
                    "Restart the app with another --model first."
                )
            for name in inside:
                del self._sources[name]
                self._models.drop(name)

    def model_folder(self, name: str) -> Path:
        """Where a model of `model_names` is stored."""
        return find_checkpoint(self._sources[name])

    def inquiry(self, ask: Ask, photo: Photo | None = None) -> Inquiry:
        """With no photo given or named, it is the first example of the model's subject."""
        if photo is None:
            subject = "" if ask.photo else self.model(ask.model).subject.name
            photo = self.photos.get(ask.photo, subject)
        faithful = self.methods(photo)["thesis"] if ask.faithful else None
        model = self.model_for(photo, ask.model or faithful)
        captioner = self.model(model)
        fast = fast_settings(captioner) if ask.fast else {}
        settings = Settings.parse(captioner.defaults.model_dump() | ask.settings | fast | ask.over)
        check_cost(settings)
        return Inquiry(ask, photo, model, captioner, settings, self._kept_runs)

    def current(self, view: str | None) -> Inquiry:
        """Read the value of `self.view`. It is the first example until the explorer has drawn."""
        try:
            given = json.loads(view or "{}")
        except (ValueError, TypeError):
            raise UserError("The explorer's state could not be read. Reload the page.") from None
        return self.inquiry(Ask.parse(given))

    def to_explorer(
        self,
        model: str,
        seed: int = DEFAULT_SEED,
        photo: str | None = None,
        keep_model: bool = False,
        **settings: Any,
    ) -> list[Any]:
        """Updates for `self.explorer` that switch to it, and caption `photo` or the visitor's.

        `settings` lie over the model's defaults, for that photo only. So does the model, unless
        `keep_model` makes it the visitor's choice for the next photos too.
        """
        message = {"model": model, "keep_model": keep_model, "seed": seed, "settings": settings}
        # The nonce makes a second, equal message count as a change.
        message["nonce"] = secrets.token_hex()
        return [json.dumps(message | {"photo": photo}), gr.Tabs(selected="explore")]


def _is_installed(listed: str) -> bool:
    """A shipped checkpoint may have been left out of an install. A path or a Hub id is trusted."""
    is_bare_name = Path(listed).name == listed and not Path(listed).exists()
    return not is_bare_name or (bundled("checkpoints") / listed / CONFIG).is_file()
