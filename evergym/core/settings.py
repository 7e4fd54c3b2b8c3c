"""The base of every validated value: tasks, options and configs."""

import reprlib
from typing import Annotated, Any, ClassVar, Self

import pydantic

from evergym.core.errors import EvergymError, unknown_name_error


class Settings(pydantic.BaseModel):
    """Frozen and validated. A bad value raises a one-line `EvergymError`."""

    model_config = pydantic.ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
    )
    noun: ClassVar[str] = "setting"

    def __init__(self, /, **values: Any) -> None:
        fields = type(self).model_fields
        for name in values:
            if name not in fields:
                raise unknown_name_error(self.noun, name, fields)
        try:
            super().__init__(**values)
        except pydantic.ValidationError as error:
            problem = error.errors()[0]
            message = problem["msg"].removeprefix("Value error, ").replace("Input should", "must")
            if problem["loc"]:
                name = str(problem["loc"][0])
                given = f" = {reprlib.repr(values[name])}" if name in values else ""
                message = f"{self.noun} {name}{given}: {message}"
            raise EvergymError(message) from None

    def replace(self, /, **changes: Any) -> Self:
        """A validated copy with some fields changed."""
        return type(self)(**{**dict(self), **changes})


def _listed(value: Any) -> Any:
    return (value,) if isinstance(value, str | int | float) else value


OneOrMore = pydantic.BeforeValidator(_listed)
"""Lets a tuple field take one bare value."""

Seed = Annotated[int, pydantic.Field(ge=0, lt=2**63)]
