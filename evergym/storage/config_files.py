"""Reads a TOML file of settings, within limits, and spells the values that TOML lacks."""

import re
import tomllib
from pathlib import Path
from typing import Any

from evergym.core.errors import EvergymError

MAX_BYTES = 1_000_000
MAX_DEPTH = 32

# tomllib's time and memory grow as the square of a dotted key's length, so a key with too many
# parts is refused before parsing. A part is bare, in double quotes or in single quotes.
_KEY_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_OVERLONG_KEY = re.compile(rf"(?:\.[ \t]*+{_KEY_PART}[ \t]*+){{{MAX_DEPTH}}}")


def to_toml_value(value: Any, keep_tuples: bool = False) -> Any:
    """Convert a value to the types that TOML has, so that `read_toml` gives it back.

    Args:
        value: What to convert. Any None in it is spelt `{"$none" = true}`.
        keep_tuples: Whether to spell a tuple as `{"$tuple" = [...]}`, rather than as a list.
    """
    match value:
        case None:
            return {"$none": True}
        case dict():
            return {key: to_toml_value(item, keep_tuples) for key, item in value.items()}
        case tuple() if keep_tuples:
            return {"$tuple": [to_toml_value(item, keep_tuples) for item in value]}
        case list() | tuple():
            return [to_toml_value(item, keep_tuples) for item in value]
    return value


def _from_toml_value(value: Any) -> Any:
    """Undo `to_toml_value`."""
    match value:
        case {"$none": True, **others} if not others:
            return None
        case {"$tuple": list(items), **others} if not others:
            return tuple(_from_toml_value(item) for item in items)
        case dict():
            return {key: _from_toml_value(item) for key, item in value.items()}
        case list():
            return [_from_toml_value(item) for item in value]
    return value


def _too_deep_error(source: object) -> EvergymError:
    return EvergymError(f"{source} is nested more than {MAX_DEPTH} deep")


def check_depth(value: Any, source: object) -> None:
    """Refuse a value that is nested more than `MAX_DEPTH` deep.

    It goes level by level, without recursion, so that no depth can overflow the stack.

    Args:
        value: A dict, a list or a tuple.
        source: What the error calls the value, such as the path of its file.
    """
    containers = [value]
    for _ in range(MAX_DEPTH + 1):
        inner_containers = []
        for container in containers:
            items = container.values() if isinstance(container, dict) else container
            inner_containers += [item for item in items if isinstance(item, dict | list | tuple)]
        containers = inner_containers
    if containers:
        raise _too_deep_error(source)


def read_toml(path: Path) -> dict[str, Any]:
    """Read a TOML file. Raises `EvergymError` if it is malformed, too large or too deep."""
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise EvergymError(f"{path} is over {MAX_BYTES:,} bytes, too large for a config")
    try:
        data = _parse_toml(content.decode("utf-8-sig"))
    except RecursionError:
        raise _too_deep_error(path) from None
    except ValueError as error:
        raise EvergymError(f"{path} is not a UTF-8 TOML file: {error}") from None
    check_depth(data, path)
    return {name: _from_toml_value(value) for name, value in data.items()}


def _parse_toml(text: str) -> dict[str, Any]:
    """Parse TOML. An overlong key raises `RecursionError`, as tomllib does for deep tables."""
    if _OVERLONG_KEY.search(text):
        raise RecursionError
    return tomllib.loads(text)
