"""How to decode. Each captioner reads the settings that apply to it and ignores the rest."""

from numbers import Integral
from typing import Annotated, Any, Literal, get_args

from pydantic import AfterValidator, Field

from captionlab.errors import UserError
from captionlab.models.diffusion import orders
from captionlab.models.diffusion.curves import SCHEDULES
from captionlab.models.guidance import RULES
from captionlab.models.masks import MASKS
from captionlab.schema import Schema

Guidance = Annotated[str, AfterValidator(RULES.checked)]
Mask = Annotated[str, AfterValidator(MASKS.checked)]
Order = Annotated[str, AfterValidator(orders.ORDERS.checked)]
ScheduleName = Annotated[str, AfterValidator(SCHEDULES.checked)]
Style = Literal["human", "consensus", "detailed"]
GUIDANCE_MODES = ("none", "classifier-free", "masked", "masked-contrast")  # a sweep's by default
ORDERS = tuple(orders.ORDERS)  # the built-in ones
STYLES: tuple[str, ...] = get_args(Style)
DEFAULT_SEED = 0
MAX_SEED = 2**32 - 1

Index = Annotated[int, Field(ge=0)]


class Settings(Schema):
    """A model's checkpoint stores its own defaults; start from `captioner.defaults`.

    A new field's default must do what was done without it, since stored files lack the field.
    """

    guidance: Guidance = "none"
    gamma: float = Field(1.0, ge=0, le=10)
    mask_rate: float = Field(0.1, ge=0, le=1)
    mask: Mask = "scattered"  # which codes the masked branch loses
    top_p: float = Field(0.86, ge=0, le=1)  # 0 keeps only the likeliest word
    style: Style = "human"  # which kind of training target to write like
    hidden: tuple[Index, ...] = ()  # painted code positions, hidden from both guidance branches

    # Diffusion
    steps: int = Field(100, ge=1, le=1000)
    order: Order = "random"  # the thesis's
    schedule: ScheduleName | None = None  # in place of the one that the model was trained with
    mix: Literal["x0", "posterior"] = "x0"  # which log-probabilities guidance mixes
    redraw: Literal["on-change", "every-step"] = "on-change"  # when the image mask is drawn anew
    # Keep a prediction through changes that it gave more than 1 − this chance. 0 is exact.
    tolerance: float = Field(0.0, ge=0, le=0.5)
    samples: int = Field(1, ge=1, le=16)  # draw several, and let `choice.choose` keep one
    template: str = Field("", max_length=1000)  # each ___ is one word; a final ... leaves it open
    pins: tuple[tuple[Index, str], ...] = ()  # (position, token); "[PAD]" ends the caption there
    start: tuple[Index, ...] = ()  # branch from these token ids…
    start_step: Index = 0  # …which stood after this many steps

    # Autoregressive
    search: Literal["greedy", "nucleus", "beam"] = "greedy"
    beams: int = Field(3, ge=1, le=64)

    # CaptionANT
    truncation: float = Field(1.0, ge=0, le=10)  # noise is drawn within this many deviations


def checked_seed(seed: Any) -> int:
    """A seed as a person gave it. A form sends 7 as 7.0."""
    whole = isinstance(seed, Integral) or (isinstance(seed, float) and seed.is_integer())
    if isinstance(seed, bool) or not whole or not 0 <= seed <= MAX_SEED:
        raise UserError(
            f"The seed should be a whole number from 0 to {MAX_SEED}, not {seed!r:.40}."
        )
    return int(seed)


# Algorithm 2 as the thesis prints it, to lay over a model's defaults.
THESIS = {
    "guidance": "masked",
    "gamma": 1.0,
    "mask_rate": 0.1,
    "mask": "scattered",
    "top_p": 1.0,
    "style": "human",
    "steps": 100,
    "order": "random",
    "mix": "posterior",
    "redraw": "every-step",
    "tolerance": 0.0,
    "samples": 1,
}
