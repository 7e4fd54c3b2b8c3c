"""An environment's arguments as JSON values, so that its Gymnasium spec can be saved."""

from collections.abc import Mapping
from enum import Enum
from pathlib import PurePath
from typing import Any

import numpy as np

from evergym.core.errors import EvergymError
from evergym.registry.environments import task_type
from evergym.registry.wrapper_specs import WrapperSpec, parse


def json_arguments(env_id: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Arguments that make the same environment. One that JSON cannot hold stays as it is."""
    converted: dict[str, Any] = _json_value(arguments)
    if type(arguments.get("task")) is task_type(env_id):
        converted["task"] = arguments["task"].model_dump(mode="json")
    return converted


def _json_value(value: Any) -> Any:
    match value:
        case WrapperSpec():
            return _wrapper_text(value)
        case Enum():
            return value.value
        case PurePath():
            return str(value)
        case np.ndarray() | np.generic():
            return value.tolist()
        case Mapping():
            return {name: _json_value(entry) for name, entry in value.items()}
        case list():
            return [_json_value(entry) for entry in value]
        case tuple():
            return tuple(_json_value(entry) for entry in value)
    return value


def _wrapper_text(wrapper: WrapperSpec) -> WrapperSpec | str:
    text = repr(wrapper)
    try:
        parse(text)
    except EvergymError:  # it holds a user's own schedule, which has no text
        return wrapper
    return text
