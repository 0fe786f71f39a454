"""TOML recipes: read, extend, override and validate."""

import re
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from difflib import get_close_matches
from functools import reduce
from pathlib import Path
from typing import Annotated, Any, Literal, NamedTuple, Self

import tomli_w
from pydantic import Field, PrivateAttr, model_validator

from captionlab.data.store import bundled, require_format, shipped_names
from captionlab.data.textfile import read_text
from captionlab.errors import UserError
from captionlab.models.settings import Mask
from captionlab.schema import Schema
from captionlab.subject import ANY_PHOTO

FORMAT = 1
DEEPEST = 8  # tables within tables
AUTO = "auto"  # as `init`: the shipped model that fits the photos
STAND_IN = "pixel-tokenizer"  # for the thesis's VQGAN, which does not ship
# The keys whose value is a file or a folder, unless it is one of these words or a shipped name.
PATH_KEYS = {
    "init": ("", AUTO),
    "data.tokenizer": ("", "vqgan"),
    **dict.fromkeys(("data.vqgan_weights", "data.vqgan_table", "data.teacher"), ("",)),
}
# Each pattern matches shares of one whole, which may sum to at most 1.
WHOLES = (r"data\.(consensus|detailed)", r"masking\.(blocks|masks\..+)")
Share = Annotated[float, Field(ge=0, le=1)]
Beta = Annotated[float, Field(ge=0, lt=1)]
Rate = Annotated[float, Field(ge=0, le=100)]


class Data(Schema):
    """Which photos and words a model learns from."""

    limit: int = Field(0, ge=0)  # training photos; 0 is all of them
    val_limit: int = Field(0, ge=0)
    tokenizer: str = "tokenizer"  # or another shipped one
    vqgan_weights: str = ""
    vqgan_table: str = ""
    subject: str = ""  # an entry of `SUBJECTS`; if empty, the photos decide
    birds: bool | None = None  # true is the subject "birds", and false is any other
    folder_styles: bool = False  # the captions of each top folder of photos are a style
    # How many times an epoch holds the photos under each of these folders. Others come once.
    repeats: dict[str, Annotated[int, Field(ge=1, le=100)]] = {}
    vocabulary: Literal["words", "clip-bpe"] = "words"
    whole_words: bool = True  # keep "0.75", "100%" and words with vowel signs whole
    min_count: int = Field(5, ge=1)
    # A caption over `model.length` words is cut or skipped, or a starting model grows to fit.
    long: Literal["cut", "skip", "grow"] = "cut"
    captions: int = Field(5, ge=1, le=1024)  # drawn for each photo of a batch
    consensus: float = Field(0.0, ge=0, le=1)  # the share of them drawn in the consensus style
    detailed: float = Field(0.0, ge=0, le=1)  # and in the detailed style, if the subject has one
    teacher: str = ""  # a model whose captions replace people's
    flip: bool = False  # mirror half of the code maps
    jitter: float = Field(0.0, ge=0, le=0.5)  # stretch and shift each by up to this share of a side

    @property
    def uses_vqgan(self) -> bool:
        """The published weights take the place of the shipped tokenizer that stands in for them."""
        stands_in = self.tokenizer == STAND_IN and bool(self.vqgan_weights)
        return self.tokenizer == "vqgan" or stands_in

    def named_subject(self, stated: str) -> str:
        """The subject that these keys ask for, if any, given the one that the dataset states."""
        if self.birds is None:
            return self.subject
        if self.birds:
            return "birds"
        other = self.subject or stated
        return ANY_PHOTO if other in ("", "birds") else other


class Masking(Schema):
    """Algorithm 1's masked condition."""

    share: float = Field(0.5, ge=0, le=1)  # of photos that get a mask
    min_rate: float = Field(0.0, ge=0, le=1)
    max_rate: float = Field(1.0, ge=0, le=1)
    blocks: float = Field(0.4, ge=0, le=1)  # of masks that are a rectangle or all but one
    masks: dict[Mask, Share] = {}  # of masks that are each entry of `MASKS`; the rest are scattered
    paint: float = Field(0.0, ge=0, le=1)  # of photos that the subject's targets paint on
    # The share of each photo's codes that a step reads at all. Neighbouring codes are much alike,
    # so less makes a step quicker, and a photo harder to learn by heart.
    seen: float = Field(1.0, gt=0, le=1)
    null: float = Field(0.08, ge=0, le=1)  # of photos that are hidden whole
    # Nothing is masked in so many first steps, so recipes that differ only here share a start.
    from_step: int = Field(0, ge=0)


class Train(Schema):
    """The loop and the optimiser."""

    steps: int = Field(1000, ge=1, le=10**8)
    batch_size: int = Field(16, ge=1, le=2**16)  # photos a step, over all processes and passes
    accumulation: int = Field(1, ge=1)  # passes a step; more are taken if memory runs out
    learning_rate: float = Field(1e-3, gt=0, le=100)
    final_learning_rate: Rate = 1e-5
    phase_rates: dict[str, Rate] = {}  # a factor on the learning rate of a named phase
    optimiser: Literal["adamw", "muon"] = "adamw"
    warmup: int = Field(100, ge=0)
    betas: tuple[Beta, Beta] = (0.9, 0.96)
    weight_decay: float = Field(0.045, ge=0)
    clip: float = Field(1.0, gt=0)
    ema: float = Field(0.995, ge=0, lt=1)
    blend: bool = False  # go only as far from `init` as lowers the validation loss
    precision: Literal["auto", "fp32", "bf16"] = "auto"
    seed: int = Field(0, ge=0, lt=2**63)
    log_every: int = Field(10, ge=1)
    save_every: int = Field(100, ge=1)
    validate_every: int = Field(500, ge=1)
    validate_at_start: bool = False  # A run that starts from another model always does.
    keep: Literal["highest", "final"] = "highest"  # as best/: by validation score, or the last step

    def validates_after(self, step: int) -> bool:
        return step % self.validate_every == 0 or step == self.steps


class Asked(NamedTuple):
    """What a person's command says of a recipe. A resumed run compares only this."""

    shipped: str  # the shipped recipe that it names or extends, if any
    values: Mapping[str, Any]  # from their own files and overrides


class Recipe(Schema):
    """Everything that decides a run's weights, apart from the dataset."""

    format: int = FORMAT
    kind: str
    description: str = ""
    init: str = ""  # a model to start from
    data: Data = Data()
    masking: Masking = Masking()
    train: Train = Train()
    model: dict[str, Any] = {}  # checked against the `Config` of this kind
    sampling: dict[str, Any] = {}  # the default `Settings` of the trained captioner
    fast: dict[str, Any] = {}  # what `--fast` changes in them, over the starting model's or `FAST`

    _asked: Asked | None = PrivateAttr(None)

    @model_validator(mode="after")
    def _shares_fit(self) -> Self:
        for shares in _shares_in(self.flat()):
            if sum(shares.values()) > 1 + 1e-9:
                terms = " + ".join(f"{key} ({share:g})" for key, share in shares.items() if share)
                raise ValueError(f"{terms} should be at most 1.")
        return self

    @property
    def asked(self) -> Asked:
        """All of it, for a recipe that `load_recipe` did not make."""
        return self._asked or Asked("", self.model_dump(mode="json", exclude_none=True))

    def pinned(self) -> Self:
        """The same recipe, for an experiment that must not resume a run that differs at all."""
        return self.replace()

    def overlaid(self, changes: Mapping[str, Any]) -> Self:
        """With some values changed, which are given as nested tables."""
        return self.parse(_overlay(self.model_dump(mode="json"), changes))

    def without_folders(self) -> Self:
        """With each path cut to its last name."""
        cut = (_nested(key, Path(path).name) for key, path in self.paths().items())
        return self.overlaid(reduce(_merge, cut, {}))

    def shares(self) -> dict[str, float]:
        """The shares of targets and of masks that it uses."""
        return {k: v for whole in _shares_in(self.flat()) for k, v in whole.items() if v}

    def paths(self) -> dict[str, str]:
        """The files and folders that it names, by key. A shipped model's name is none."""
        values, shipped = self.flat(), shipped_names()
        return {k: values[k] for k in PATH_KEYS if values[k] not in (*PATH_KEYS[k], *shipped)}

    def to_toml(self) -> str:
        return tomli_w.dumps(self.model_dump(mode="json", exclude_none=True))

    def flat(self) -> dict[str, Any]:
        """Every value under the key that an override gives it, such as `train.steps`."""
        return dict(leaves(self.model_dump(mode="json")))


def recipe_names() -> list[str]:
    """The recipes that ship, such as `smoke` and `ablations/no-contrast`."""
    folder = bundled("training")
    return sorted(p.relative_to(folder).with_suffix("").as_posix() for p in folder.rglob("*.toml"))


def load_recipe(name: str | Path, overrides: Sequence[str] = ()) -> Recipe:
    """Read a shipped recipe or a TOML file. An override looks like `train.steps=500`."""
    try:
        files = _read(_find(name, Path()), seen=())
        changes: dict[str, Any] = reduce(_merge, map(_parse_override, overrides), {})
        values: dict[str, Any] = reduce(_overlay, [*files.values(), changes], {})
        deep = any(key.count(".") > DEEPEST for key, _ in leaves(values))
    except RecursionError:
        deep = True
    if deep:
        raise UserError(f"The recipe {name} nests its tables or lists too deeply.")
    require_format(values.get("format", FORMAT), FORMAT, f"The recipe {name}")
    recipe = Recipe.parse(values)
    names = {(bundled("training") / f"{name}.toml").resolve(): name for name in recipe_names()}
    shipped = next((names[path] for path in reversed(files) if path in names), "")
    own = [table for path, table in files.items() if path not in names]
    recipe._asked = Asked(shipped, reduce(_overlay, [*own, changes], {}))
    return recipe


def _find(name: str | Path, beside: Path) -> Path:
    for path in (beside / name, bundled("training") / f"{name}.toml"):
        if path.is_file():
            return path.resolve()
    near = get_close_matches(str(name), recipe_names(), n=1)
    hint = f"Did you mean {near[0]}?" if near else f"These ship: {', '.join(recipe_names())}."
    raise UserError(f"There is no recipe or file named {name}. {hint}")


def _read(path: Path, seen: tuple[Path, ...]) -> dict[Path, dict[str, Any]]:
    """The values in each file, from the one that extends no other to `path`."""
    if path in seen:
        raise UserError(f"{path.name} extends itself.")
    try:
        values = tomllib.loads(read_text(path))
    except tomllib.TOMLDecodeError as error:
        raise UserError(f"{path.name} is not valid TOML: {error}.") from None
    base = values.pop("extends", None)
    return (_read(_find(str(base), path.parent), (*seen, path)) if base else {}) | {path: values}


def _overlay(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    """`changes` are obeyed. Shares that they leave alone shrink until their whole has room."""
    merged, given = _merge(base, changes), dict(leaves(changes))
    defaults = dict(leaves({"masking": Masking().model_dump()}))
    for shares in _shares_in(defaults | dict(leaves(merged))):
        inherited = {key: share for key, share in shares.items() if key not in given}
        room = max(1 - sum(share for key, share in shares.items() if key in given), 0)
        if (total := sum(inherited.values())) > room + 1e-9:
            for key, share in inherited.items():
                merged = _merge(merged, _nested(key, round(share * room / total, 10)))
    return merged


def _shares_in(flat: Mapping[str, Any]) -> list[dict[str, float]]:
    """For each of `WHOLES`, its shares by key. What is no share is left for the schema to name."""
    valid = {k: v for k, v in flat.items() if isinstance(v, int | float) and 0 <= v <= 1}
    return [{k: v for k, v in valid.items() if re.fullmatch(whole, k)} for whole in WHOLES]


def _merge(base: Mapping[str, Any], changes: Mapping[str, Any]) -> dict[str, Any]:
    merged = dict(base)
    for key, value in changes.items():
        nested = isinstance(value, dict) and isinstance(base.get(key), dict)
        merged[key] = _merge(base[key], value) if nested else value
    return merged


def leaves(values: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, Any]]:
    """Each value of some nested tables, under its dotted key."""
    for key, value in values.items():
        if isinstance(value, dict):
            yield from leaves(value, f"{prefix}{key}.")
        else:
            yield prefix + key, value


def _parse_override(override: str) -> dict[str, Any]:
    key, equals, text = override.partition("=")
    if not equals:
        raise UserError(f"An override looks like train.steps=500, not {override!r}.")
    try:
        value = tomllib.loads(f"value = {text}")["value"]
    except tomllib.TOMLDecodeError:
        value = text  # A path or a name needs no quotes.
    return _nested(key.strip(), value)


def _nested(key: str, value: Any) -> dict[str, Any]:
    for part in reversed(key.split(".")):
        value = {part: value}
    return dict(value)
