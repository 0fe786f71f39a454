"""One run of a model on a photo, as any tab or the API asks for it. `Shared.inquiry` makes one."""

from dataclasses import dataclass, replace
from typing import Any, Literal, Self

from pydantic import Field

from captionlab.errors import UserError
from captionlab.models.captioner import Captioner, Result, Trace
from captionlab.models.settings import DEFAULT_SEED, MAX_SEED, Index, Settings
from captionlab.schema import Schema
from captionlab.ui.lru import Lru
from captionlab.ui.photos import Photo
from captionlab.vision.encoder import Encoded

# Steps × samples: one request may not keep a classroom waiting. A new image mask at every step
# means a pass of the network at every step.
MOST_STEPS = {"on-change": 8000, "every-step": 1000}
MOST_BEAMS = 128  # beams × samples


class Ask(Schema):
    """A run, and what is wanted of it. All of it is checked before it waits for its turn."""

    channel: str | None = Field(default=None, max_length=100)  # a page's secret name and a purpose
    number: Index = 0  # rises with each request; a channel serves only its newest

    photo: str | None = Field(default=None, max_length=2000)
    model: str | None = Field(default=None, max_length=300)
    faithful: bool = False  # with no `model`: that of the thesis's method, if the photo has one
    # These three lie over the model's defaults, in this order.
    settings: dict[str, Any] = {}
    fast: bool = False  # the model's own fast settings
    over: dict[str, Any] = {}
    seed: int = Field(default=DEFAULT_SEED, ge=0, le=MAX_SEED, strict=True)

    scene: bool = False  # whether to send the photo and its codes too
    frame: Index = 0
    position: Index = 0
    code: Index = 0
    method: Literal["attention", "occlusion"] = "attention"
    text: str = Field(default="", max_length=1000)  # a caption to corrupt, or an experiment's name


@dataclass(frozen=True)
class Inquiry:
    """An `Ask` with its photo, model and settings looked up."""

    ask: Ask
    photo: Photo
    model: str
    captioner: Captioner
    settings: Settings
    runs: Lru[Result]

    @property
    def encoded(self) -> Encoded:
        return self.photo.encoded(self.captioner.encoder)

    @property
    def is_long(self) -> bool:
        """Whether it costs well over the model's usual run, and so should give way to others."""

        def cost(of: Settings) -> int:
            return (max(of.steps, 10 * of.beams) if of.search == "beam" else of.steps) * of.samples

        return cost(self.settings) > 1.5 * max(cost(self.captioner.defaults), 100)

    def changed(self, **settings: Any) -> Self:
        return replace(self, settings=self.settings.replace(**settings))

    def caption(self) -> str:
        """Written afresh, and without a trace."""
        return self.captioner.generate([self.encoded], self.settings, self.ask.seed)[0].caption

    def result(self) -> Result:
        """The traced run. Questions about it follow, so it is kept, without the pixels."""

        def generate() -> Result:
            encoded = replace(self.encoded, photo=None)
            return self.captioner.generate([encoded], self.settings, self.ask.seed, trace=True)[0]

        key = (self.photo.id, self.captioner, self.settings, self.ask.seed)
        return self.runs.get_or_make(key, generate)

    def trace(self) -> Trace:
        trace = self.result().trace
        assert trace is not None
        return trace


def check_cost(settings: Settings) -> None:
    if settings.steps * settings.samples > (most := MOST_STEPS[settings.redraw]):
        raise UserError(
            f"With redraw {settings.redraw}, the app allows at most {most} steps × samples, "
            f"not {settings.steps} × {settings.samples}."
        )
    if settings.search == "beam" and settings.beams * settings.samples > MOST_BEAMS:
        raise UserError(
            f"The app allows at most {MOST_BEAMS} beams × samples, "
            f"not {settings.beams} × {settings.samples}."
        )


def fast_settings(captioner: Captioner) -> dict[str, Any]:
    """Only a diffusion model can trade passes for quality."""
    return dict(captioner.fast) if captioner.kind == "diffusion" else {}
