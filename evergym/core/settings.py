"""The base class of every validated value: tasks, options and algorithms' settings."""

import reprlib
from collections.abc import Mapping
from typing import Annotated, Any, ClassVar, Self

import pydantic

from evergym.core.errors import EvergymError, unknown_name_error


class Settings(pydantic.BaseModel):
    """Holds frozen, validated values. A bad or unknown one raises a one-line `EvergymError`.

    A subclass declares its fields as any pydantic model does. Give each a default and a
    description, which become the default and the help of its flag.

    Args:
        **values: A value for any of the fields. The rest keep their defaults.
    """

    model_config = pydantic.ConfigDict(
        frozen=True,
        extra="forbid",
        allow_inf_nan=False,
        defer_build=True,
    )
    noun: ClassVar[str] = "setting"
    """What error messages call one of the fields."""

    def __init__(self, /, **values: Any) -> None:
        fields = type(self).model_fields
        for name in values:
            if name not in fields:
                raise unknown_name_error(self.noun, name, fields)
        try:
            super().__init__(**values)
        except pydantic.ValidationError as error:
            raise EvergymError(_describe_first_problem(error, self.noun, values)) from None

    def replace(self, /, **changes: Any) -> Self:
        """Return a validated copy in which the named fields have new values."""
        return type(self)(**{**dict(self), **changes})


def _describe_first_problem(
    error: pydantic.ValidationError, noun: str, values: Mapping[str, Any]
) -> str:
    """Return one line that names the first bad field, its value and the rule that it breaks."""
    problem = error.errors()[0]
    message = problem["msg"].removeprefix("Value error, ").replace("Input should", "must")
    if not problem["loc"]:  # a rule of the whole model, and not of one field
        return message
    name = str(problem["loc"][0])
    if name in values:
        return f"{noun} {name} = {reprlib.repr(values[name])}: {message}"
    return f"{noun} {name}: {message}"


def _wrap_bare_value(value: Any) -> Any:
    return (value,) if isinstance(value, str | int | float) else value


OneOrMore = pydantic.BeforeValidator(_wrap_bare_value)
"""Lets a tuple field take one bare value, as in `Annotated[tuple[int, ...], OneOrMore]`."""

Seed = Annotated[int, pydantic.Field(ge=0, lt=2**63)]
"""The type of a field that holds a seed."""
