"""How to decode. Each captioner reads the settings that apply to it and ignores the rest."""

from collections.abc import Iterator, Mapping
from numbers import Integral
from typing import TYPE_CHECKING, Annotated, Any, Literal, Self

from pydantic import (
    AfterValidator,
    ConfigDict,
    Field,
    PrivateAttr,
    ValidationError,
    model_validator,
)

from captionlab.errors import UserError
from captionlab.models.diffusion.orders import ORDERS
from captionlab.models.diffusion.samplers import SAMPLERS, declared_options
from captionlab.models.diffusion.schedules import ScheduleName
from captionlab.models.guidance import RULES, Guider
from captionlab.models.masks import MASKS
from captionlab.schema import Schema

if TYPE_CHECKING:
    from torch import Tensor

Guidance = Annotated[str, AfterValidator(RULES.checked)]
Mask = Annotated[str, AfterValidator(MASKS.checked)]
OrderName = Annotated[str, AfterValidator(ORDERS.checked)]
SamplerName = Annotated[str, AfterValidator(SAMPLERS.checked)]
GUIDANCE_MODES = ("none", "classifier-free", "masked", "masked-contrast")  # a sweep's by default
HUMAN = "human"  # the style of people's own captions, which every model has
DEFAULT_SEED = 0
MAX_SEED = 2**32 - 1

# What `fast=True` lays over the defaults of a model that has no fast settings of its own.
FAST = {"sampler": "surest", "steps": 4, "ending": 0.3, "temperature": 0.0, "samples": 1}

Index = Annotated[int, Field(ge=0)]


class Settings(Schema):
    """A model's checkpoint stores its own defaults; start from `captioner.defaults`.

    A new field's default must do what was done without it, since stored files lack the field.
    The options that samplers declare are settings too, which are present only once they are set.
    """

    model_config = ConfigDict(extra="allow")

    guidance: Guidance = "none"
    gamma: float = Field(1.0, ge=0, le=10)
    mask_rate: float = Field(0.1, ge=0, le=1)
    mask: Mask = "scattered"  # which codes the masked branch loses
    top_p: float = Field(0.86, ge=0, le=1)  # 0 keeps only the likeliest word
    temperature: float = Field(1.0, ge=0, le=10)  # 0 does too; it applies before `top_p`
    # "on" lowers the chance of a word that the caption already has, under any sampler or search.
    # "surest-only" is what files without this setting mean: that sampler's own vetoes, and no more.
    hold_repeats: Literal["on", "off", "surest-only"] = "surest-only"
    # How firmly to hold back the words that the reader does not expect of the photo. 0 is off.
    grounding: float = Field(0.0, ge=0, le=10)
    style: str = Field(HUMAN, max_length=255)  # which of `Captioner.styles` to write in
    hidden: tuple[Index, ...] = ()  # painted code positions, hidden from both guidance branches

    # Diffusion
    sampler: SamplerName = "thesis"
    steps: int = Field(100, ge=1, le=1000)
    order: OrderName = "random"  # the thesis's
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

    # What a model's defaults, and the settings made from them, know of that model.
    _kind: str = PrivateAttr("")
    _fast: Mapping[str, Any] = PrivateAttr(FAST)

    def of_model(self, kind: str, fast: Mapping[str, Any]) -> Self:
        """The same values, for a model of this kind that has these fast settings."""
        settings = self.model_copy()
        settings._kind, settings._fast = kind, fast
        return settings

    @property
    def guider(self) -> Guider:
        return Guider(self.guidance, self.gamma, self.mask, self.mask_rate)

    def acting(self, kind: str) -> list[str]:
        """The settings that act on this kind of network, given the others; "seed" if that does.

        What a person adds to one run, such as paint, pins or a template, is not listed.
        """
        guider, drawing = self.guider, ["temperature", "top_p"]
        draws_words = self.temperature > 0 and self.top_p > 0
        if not draws_words:  # Either at 0 takes the likeliest word, and leaves the other idle.
            drawing = ["top_p"] if self.temperature else ["temperature"]
        if kind == "diffusion":
            sampler = SAMPLERS[self.sampler]
            names = ["sampler", *guider.acting, "style", *sampler.reads, *drawing]
            names += ["hold_repeats", "grounding", "tolerance"]
            names += ["redraw"] if guider.is_random else []
            is_random = draws_words or guider.is_random or sampler.random
        elif kind == "autoregressive":
            searching = {"greedy": [], "nucleus": drawing, "beam": ["beams"]}[self.search]
            names = [*guider.acting, "style", "search", *searching, "hold_repeats", "grounding"]
            is_random = guider.is_random or (self.search == "nucleus" and draws_words)
        elif kind == "captionant":
            names, is_random = ["style", "truncation"], self.truncation > 0
        else:  # A plugin's network may read any of those that all kinds share.
            names, is_random = [*guider.acting, "style", *drawing], True
        return list(dict.fromkeys([*names, "samples", "seed"] if is_random else names))

    def painted(self, codes: "Tensor") -> "Tensor":
        """(B, N) bool: the positions of `codes` that a person hid."""
        hidden = codes.new_zeros(codes.shape).bool()
        hidden[:, list(self.hidden)] = True
        return hidden

    def replace(self, **changes: Any) -> Self:
        """A copy with `changes`, which lie over the model's fast settings under `fast=True`.

        Changing what only another sampler reads, such as `order`, also chooses that one.
        """
        if changes.pop("fast", False):
            changes = {**self._fast, **{k: v for k, v in changes.items() if v is not None}}
        owners = declared_options() | {"order": "thesis", "mix": "thesis"}
        own = SAMPLERS[self.sampler].reads
        foreign = [key for key in owners if changes.get(key) is not None and key not in own]
        if foreign and not changes.get("sampler"):
            changes["sampler"] = owners[foreign[0]]
        return super().replace(**changes).of_model(self._kind, self._fast)

    def __eq__(self, other: object) -> bool:
        """Equal values make equal settings, whichever model they came from."""
        return isinstance(other, Settings) and dict(self) == dict(other)

    def __hash__(self) -> int:
        return hash(frozenset(dict(self).items()))

    def __repr_args__(self) -> Iterator[tuple[str, Any]]:
        """A model's settings show only those that act on it, and that are not empty or off."""
        acting = self.acting(self._kind)
        if self.hold_repeats == "surest-only" and self.sampler != "surest":
            acting = [name for name in acting if name != "hold_repeats"]
        extras = ["hidden", "template", "pins", "start", "start_step", "schedule"]
        extras += ["tolerance", "grounding"]
        for name, value in self:
            if not self._kind or (value if name in extras else name in acting):
                yield name, value

    @classmethod
    def names(cls) -> list[str]:
        """The fields, and the options of every sampler."""
        return list(cls.model_fields | declared_options())

    @classmethod
    def _keys(cls) -> list[str]:
        return cls.names()

    @model_validator(mode="before")
    @classmethod
    def _check_options(cls, values: Any) -> Any:
        if not isinstance(values, Mapping):
            return values
        owners, checked = declared_options(), dict(values)
        if isinstance(name := values.get("sampler"), str) and name in SAMPLERS:
            SAMPLERS[name].check_parameters(name, cls.model_fields.keys())
            owners |= dict.fromkeys(SAMPLERS[name].options.model_fields, name)
        for key in (key for key in values if key not in cls.model_fields):
            if key not in owners:
                fault: Any = {"type": "extra_forbidden", "loc": (key,), "input": values[key]}
                raise ValidationError.from_exception_data(cls.__name__, [fault])
            checked[key] = getattr(SAMPLERS[owners[key]].options.parse({key: values[key]}), key)
        return checked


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
    "temperature": 1.0,
    "hold_repeats": "surest-only",  # off for this sampler, and what stored sweeps of it mean
    "grounding": 0.0,
    "style": "human",
    "sampler": "thesis",
    "steps": 100,
    "order": "random",
    "mix": "posterior",
    "redraw": "every-step",
    "tolerance": 0.0,
    "samples": 1,
}
