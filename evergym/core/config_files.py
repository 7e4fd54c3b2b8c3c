"""Reads a TOML file of settings, within limits."""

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
    return data
