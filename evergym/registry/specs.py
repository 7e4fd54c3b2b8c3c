"""What an environment's Gymnasium spec records: its arguments, and its longest episode."""

from collections.abc import Mapping
from enum import Enum
from pathlib import PurePath
from typing import Any

import numpy as np

from evergym.core.errors import EvergymError
from evergym.core.simulator import Simulator
from evergym.core.wrapper import Wrapper
from evergym.registry.environments import task_type
from evergym.registry.wrapper_specs import WrapperSpec
from evergym.registry.wrapper_text import parse_wrapper
from evergym.wrappers.trial import Trial


def json_arguments(env_id: str, arguments: Mapping[str, Any]) -> dict[str, Any]:
    """Convert arguments to JSON values that make the same environment, so that a spec can be saved.

    An argument that JSON cannot hold stays as it is.
    """
    converted: dict[str, Any] = _json_value(arguments)
    if type(arguments.get("task")) is task_type(env_id):
        converted["task"] = arguments["task"].model_dump(mode="json")
    return converted


def _json_value(value: Any) -> Any:
    match value:
        case WrapperSpec():
            return _as_text_if_readable(value)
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


def _as_text_if_readable(wrapper: WrapperSpec) -> WrapperSpec | str:
    text = repr(wrapper)
    try:
        parse_wrapper(text)
    except EvergymError:  # it holds a user's own schedule, which has no text
        return wrapper
    return text


def longest_episode(simulator: Simulator, innermost_limit: int | None) -> int | None:
    """Return the most steps between two resets of a simulator, or None if that is not known.

    Args:
        simulator: A simulator, with all of its wrappers.
        innermost_limit: The most steps in an episode of the simulator inside those wrappers.
    """
    if not isinstance(simulator, Wrapper):
        return innermost_limit
    inner_steps = longest_episode(simulator.inner, innermost_limit)
    if isinstance(simulator, Trial):
        limits = [limit for limit in (inner_steps, simulator.episode_steps) if limit]
        return min(limits) * simulator.episodes if limits else None
    if simulator.joins_episodes != simulator.inner.joins_episodes:
        return None  # another package's wrapper does not say how many episodes it joins
    return inner_steps
