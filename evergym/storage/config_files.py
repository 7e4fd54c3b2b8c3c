"""Reads a TOML file of settings, within limits, and spells the values that TOML lacks."""

import re
import tomllib
from pathlib import Path
from typing import Any

from evergym.core.errors import EvergymError

MAX_BYTES = 1_000_000
MAX_DEPTH = 32

# tomllib's time and memory grow as the square of a dotted key's length.
_PART = r"""(?:[\w-]++|"(?:[^"\\\n]|\\.)*+"|'[^'\n]*+')"""
_LONG_KEY = re.compile(rf"(?:\.[ \t]*+{_PART}[ \t]*+){{{MAX_DEPTH}}}")


def to_toml_value(value: Any, keep_tuples: bool = False) -> Any:
    """Spell None as `{"$none" = true}` and, if asked, a tuple as `{"$tuple" = [...]}`."""
    match value:
        case None:
            return {"$none": True}
        case dict():
            return {key: to_toml_value(part, keep_tuples) for key, part in value.items()}
        case list() | tuple():
            parts = [to_toml_value(part, keep_tuples) for part in value]
            return {"$tuple": parts} if keep_tuples and isinstance(value, tuple) else parts
    return value


def _from_toml_value(value: Any) -> Any:
    match value:
        case {"$none": True, **others} if not others:
            return None
        case {"$tuple": list(parts), **others} if not others:
            return tuple(map(_from_toml_value, parts))
        case dict():
            return {key: _from_toml_value(part) for key, part in value.items()}
        case list():
            return [_from_toml_value(part) for part in value]
    return value


def check_depth(value: Any, source: object) -> None:
    level = [value]
    for _ in range(MAX_DEPTH + 1):
        boxes = (own.values() if isinstance(own, dict) else own for own in level)
        level = [part for box in boxes for part in box if isinstance(part, dict | list | tuple)]
    if level:
        raise EvergymError(f"{source} is nested more than {MAX_DEPTH} deep")


def read_toml(path: Path) -> dict[str, Any]:
    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise EvergymError(f"{path} is over {MAX_BYTES:,} bytes, too large for a config")
    try:
        text = content.decode("utf-8-sig")
        if _LONG_KEY.search(text):
            raise RecursionError
        data = tomllib.loads(text)
    except RecursionError:
        raise EvergymError(f"{path} is nested more than {MAX_DEPTH} deep") from None
    except ValueError as error:
        raise EvergymError(f"{path} is not a UTF-8 TOML file: {error}") from None
    check_depth(data, path)
    return {name: _from_toml_value(value) for name, value in data.items()}
