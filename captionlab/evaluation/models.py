"""What can be measured, a captioner or an `OutsideModel`, and the digests by which it is known."""

import hashlib
import inspect
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import psutil
from PIL import Image

from captionlab.data.store import fingerprint
from captionlab.errors import UserError
from captionlab.evaluation.outside import (
    OutsideModel,
    is_transformers_model,
    load_transformers_model,
)
from captionlab.hardware import device_turn
from captionlab.models.captioner import Captioner, load_captioner
from captionlab.models.settings import Settings
from captionlab.registry import table_named
from captionlab.tables import PLUGINS
from captionlab.vision.encoder import Encoder

Model = Captioner | OutsideModel
ModelSource = Model | str | Path | Callable[[Image.Image], str]
_NAMED_BY_SETTINGS = ("guidance", "mask", "order", "schedule", "sampler")


def as_model(source: ModelSource, prompt: str | None = None) -> Model:
    """A model, its name, folder or Hub id, or a function from a photo to its caption."""
    return as_models([source], prompt)[0]


def as_models(sources: Iterable[ModelSource], prompt: str | None = None) -> list[Model]:
    """`prompt` is for the transformers models among them, in place of each one's usual prompt."""
    if not isinstance(prompt, str | None):
        raise UserError(f"A prompt is one text, not {prompt!r:.60}.")
    sources = list(sources)
    names = (source for source in sources if isinstance(source, str | Path))
    if prompt is not None and not any(map(is_transformers_model, names)):
        raise UserError("Only a transformers model, given by folder or Hub id, takes a prompt.")
    return [_loaded(source, prompt) for source in sources]


def _loaded(source: ModelSource, prompt: str | None) -> Model:
    if isinstance(source, Captioner | OutsideModel):
        return source
    if callable(source):
        return OutsideModel.of(source)
    if not isinstance(source, str | Path):
        raise UserError(f"A model is a name, a folder or a function, not {source!r:.60}.")
    if is_transformers_model(source):
        return load_transformers_model(source, prompt)
    return load_named(source)


def load_named(name: str | Path) -> Captioner:
    """`load_captioner`. Every run has a `best` and a `last`, so those get their run's name too."""
    model = load_captioner(name)
    run = Path(name).expanduser().absolute().parent.name
    return replace(model, name=f"{run}/{model.name}") if model.name in ("best", "last") else model


def encoder_of(model: Model) -> Encoder | None:
    return model.encoder if isinstance(model, Captioner) else None


def weights_digest(model: Model) -> str:
    """The one digest of a model, by which sweeps and races know it."""
    if isinstance(model, OutsideModel):
        return model.digest
    # What only training uses is left out: a checkpoint lacks it, so it is random when loaded.
    network = model.network
    kept = {k: v for k, v in network.state_dict().items() if not network.is_training_only(k)}
    with device_turn():
        return fingerprint(kept)


def model_code(model: Model, settings: Settings) -> str | None:
    """The `files_digest` of the code from outside captionlab that a caption runs."""
    if isinstance(model, OutsideModel):
        if model.digest:  # A transformers model runs no code of a user's, but has a prompt.
            return hashlib.sha256(ascii(model.prompt).encode()).hexdigest()[:12]
        return files_digest([model.function])
    names = {noun: getattr(settings, noun) for noun in _NAMED_BY_SETTINGS}
    names["schedule"] = settings.schedule or getattr(model.config, "schedule", None)
    return plugins_digest(names | {"network": model.kind})


def plugins_digest(names: Mapping[str, str | None]) -> str | None:
    """The `files_digest` of the entries, named by their tables, that are not built in."""
    tables = [(table_named(noun), name) for noun, name in names.items() if name]
    return files_digest([t[name].function for t, name in tables if not t.is_built_in(name)])


def files_digest(functions: Sequence[Callable[..., Any]]) -> str | None:
    """A digest of the functions' files and of all loaded plugins. Without functions it is empty.

    It is None if files do not tell what ran: one is missing, or was saved since this process began.
    """
    if not functions:
        return ""
    # `load_plugin` gives this name to the module of each of `PLUGINS`.
    others = (f for f in functions if getattr(f, "__module__", "") != "captionlab_plugin")
    digest, begun = hashlib.sha256(), psutil.Process().create_time()
    for path in dict.fromkeys([*PLUGINS, *map(_file_of, others)]):
        if not (path and path.is_file()) or path.stat().st_mtime > begun:
            return None
        digest.update(path.read_bytes())
    return digest.hexdigest()[:12]


def _file_of(function: Callable[..., Any]) -> Path | None:
    """A closure, a method or another object also holds values, which its file does not show."""
    function = inspect.unwrap(function)
    if "<locals>" in getattr(function, "__qualname__", "") or inspect.ismethod(function):
        return None
    try:
        return Path(inspect.getfile(function))
    except (TypeError, OSError):
        return None
