"""Validated, frozen settings: the base of recipes, model configs and sampling settings."""

from collections.abc import Mapping
from difflib import get_close_matches
from typing import Annotated, Any, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from captionlab.errors import UserError

# Of blocks or heads. They are made one by one, so too many would take long even to be refused.
Count = Annotated[int, Field(ge=1, le=256)]


class Schema(BaseModel):
    """Unknown keys, NaN and values out of range are refused."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, values: Mapping[str, Any], prefix: str = "") -> Self:
        """Validate what a person wrote. The first fault becomes a one-line `UserError`."""
        try:
            return cls.model_validate(values)
        except ValidationError as error:
            raise UserError(cls._explain(error.errors()[0], prefix)) from None

    def replace(self, **changes: Any) -> Self:
        """A validated copy. A change to `None` keeps the current value."""
        given = {key: value for key, value in changes.items() if value is not None}
        return self.parse({**self.model_dump(), **given})

    @classmethod
    def _explain(cls, fault: Mapping[str, Any], prefix: str) -> str:
        path = [str(part) for part in fault["loc"]]
        key = prefix + ".".join(path)
        if fault["type"] == "extra_forbidden":
            near = get_close_matches(".".join(path), cls._keys(), n=1, cutoff=0.5)
            hint = f" Did you mean {prefix}{near[0]}?" if near else ""
            return f"There is no setting {key}.{hint}"
        if fault["type"] == "missing":
            return f"The setting {key} is missing."
        reason = fault["msg"].removeprefix("Value error, ").removeprefix("Input ")
        return f"{key} {reason}, not {fault['input']!r:.60}." if path else reason

    @classmethod
    def _keys(cls) -> list[str]:
        keys = list(cls.model_fields)
        for name, field in cls.model_fields.items():
            if isinstance(field.default, Schema):
                keys += [f"{name}.{key}" for key in field.default._keys()]
        return keys
