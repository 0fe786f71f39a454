"""The points of a sweep: guidance rule × γ × mask rate × seed, by any other settings and models."""

from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import product
from typing import Any, NamedTuple

from captionlab.errors import UserError
from captionlab.evaluation.frames import Row
from captionlab.evaluation.sweeps import published
from captionlab.models.diffusion.samplers import SAMPLERS
from captionlab.models.guidance import RULES
from captionlab.models.settings import DEFAULT_SEED, GUIDANCE_MODES, Settings, checked_seed

SWEPT = {"guidance", "gamma", "mask_rate"}  # every point has its own
Changes = tuple[tuple[str, Any], ...]


class Point(NamedTuple):
    """`changes` are other settings, sorted by name. The first model's `other_model` is empty."""

    guidance: str
    gamma: float
    mask_rate: float
    seed: int
    changes: Changes = ()
    other_model: str = ""

    @classmethod
    def of(cls, row: Row) -> "Point":
        first = (row[name] for name in ("guidance", "gamma", "mask_rate", "seed"))
        guidance, gamma, rate, seed = first
        changes = _checked(row.get("changes", {}))
        return cls(guidance, gamma, rate, seed, changes, row.get("other_model", ""))

    @classmethod
    def at(cls, settings: Settings, base: Settings, other_model: str = "") -> "Point":
        """The point that gives `settings` when it is laid `over` a model's `base`."""
        before = dict(base)
        changes = {k: v for k, v in settings if k not in SWEPT and v != before.get(k)}
        swept = settings.guidance, settings.gamma, settings.mask_rate
        return cls(*swept, DEFAULT_SEED, _checked(changes), other_model)

    def columns(self) -> Row:
        """The inverse of `of`."""
        row = self._asdict() | {"changes": dict(self.changes)}
        return {key: value for key, value in row.items() if value not in ({}, "")}

    def over(self, base: Settings) -> Settings:
        own = {"guidance": self.guidance, "gamma": self.gamma, "mask_rate": self.mask_rate}
        return base.replace(**own, **dict(self.changes))

    @property
    def effect(self) -> Hashable:
        """Equal effects give equal captions. Only a rule's declared weight can show that."""
        rule = RULES[self.guidance]
        if rule.weight is None:
            return self
        weight = rule.weight(self.gamma)
        branch = (weight, self.mask_rate, rule.mask_rate) if weight else None
        return branch, self.seed, self.changes, self.other_model


@dataclass(frozen=True)
class Grid:
    """`vary` gives the values of any other settings, and `models` the names of `Point`s' models."""

    guidance: Sequence[str] = GUIDANCE_MODES
    gammas: Sequence[float] = published.GAMMAS
    mask_rates: Sequence[float] = (published.MASK_RATE,)
    seeds: Sequence[int] = (DEFAULT_SEED,)
    vary: Mapping[str, Sequence[Any]] = field(default_factory=dict)
    models: Sequence[str] = ("",)

    def points(self) -> list[Point]:
        """Each point once, with the mask rate and γ that its rule really uses."""
        if clash := self.vary.keys() & {*SWEPT, "seed"}:
            raise UserError(f"{min(clash)} has an axis of its own in a sweep, such as --gammas.")
        rows = product(*self.vary.values())
        others = [_read_by_sampler(_checked(dict(zip(self.vary, r, strict=True)))) for r in rows]
        found = []
        for model, changes, seed, mode, rate, gamma in product(
            self.models, others, self.seeds, self.guidance, self.mask_rates, sorted(self.gammas)
        ):
            settings = Settings.parse({"guidance": mode, "gamma": gamma, "mask_rate": rate})
            gamma = settings.gamma if RULES[mode].uses_gamma else 1.0
            rate = settings.guider.mask_rate
            found.append(Point(mode, gamma, rate, checked_seed(seed), changes, model))
        return list(dict.fromkeys(found))


def _read_by_sampler(changes: Changes) -> Changes:
    """Where the sampler varies, each one is varied only in the settings that it has."""
    if not (name := dict(changes).get("sampler")):
        return changes
    built_in = (SAMPLERS[other].reads for other in SAMPLERS if SAMPLERS.is_built_in(other))
    of_samplers = set().union(*built_in) | (set(Settings.names()) - Settings.model_fields.keys())
    unread = of_samplers - set(SAMPLERS[name].reads)
    return tuple(pair for pair in changes if pair[0] not in unread)


def _checked(changes: Mapping[str, Any]) -> Changes:
    """In the types that `Settings` holds, so that "0.5" from a shell equals 0.5 from a file."""
    parsed = Settings.parse(changes)
    return tuple((key, getattr(parsed, key)) for key in sorted(changes))
