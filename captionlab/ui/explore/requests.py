"""What a page may ask of the explorer. All of it is checked before it waits for its turn."""

from typing import Any, Literal

from pydantic import Field

from captionlab.errors import UserError
from captionlab.models.settings import DEFAULT_SEED, MAX_SEED, Index, Settings
from captionlab.schema import Schema

# Steps × samples: one request may not keep a classroom waiting. A new image mask at every step
# means a pass of the network at every step.
MOST_STEPS = {"on-change": 8000, "every-step": 1000}
MOST_BEAMS = 128  # beams × samples


class Ask(Schema):
    """A run, and what is wanted of it."""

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


class NotFound(UserError):
    """What was to be painted out was not found in the photo. The page offers its brush."""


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


def is_long(settings: Settings, defaults: Settings) -> bool:
    """Whether a run costs well over the model's usual one, and so should give way to others."""

    def cost(of: Settings) -> int:
        return (max(of.steps, 10 * of.beams) if of.search == "beam" else of.steps) * of.samples

    return cost(settings) > 1.5 * max(cost(defaults), 100)
