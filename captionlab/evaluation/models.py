"""What can be measured: one of captionlab's captioners, or an `OutsideModel`."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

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
from captionlab.vision.encoder import Encoder

Model = Captioner | OutsideModel
ModelSource = Model | str | Path | Callable[[Image.Image], str]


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
