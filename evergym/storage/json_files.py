"""Reads and writes JSON that any program takes: no NaN, and no integer that a double rounds."""

import json
import math
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from evergym.core.errors import EvergymError
from evergym.storage.files import write_atomically

_LARGEST_EXACT_INTEGER = 2**53 - 1  # in a double, which is how jq and JavaScript read numbers


def portable(value: Any) -> Any:
    """Convert to JSON's types. Large integers become text, and NaN and infinity become None."""
    match value:
        case Mapping():
            return {key: portable(item) for key, item in value.items()}
        case list() | tuple():
            return [portable(item) for item in value]
        case np.generic():
            return portable(value.item())
        case float() if not math.isfinite(value):
            return None
        case int() if abs(value) > _LARGEST_EXACT_INTEGER:
            return str(value)
    return value


def to_json(data: Any, indent: int | None = None) -> str:
    """Return data as JSON text, after making it `portable`."""
    return json.dumps(portable(data), indent=indent, allow_nan=False)


def write_json(path: Path, data: Mapping[Any, Any]) -> None:
    """Write data to a JSON file, atomically."""
    write_atomically(path, to_json(data, indent=1).encode() + b"\n")


def _with_exact_seeds(json_object: dict[str, Any]) -> dict[str, Any]:
    """Turn seeds that were written as text back into integers."""
    for name, value in json_object.items():
        if not name.endswith("seed"):
            continue
        if isinstance(value, str) and value.isdecimal():
            json_object[name] = int(value)
        elif isinstance(value, float) and value > _LARGEST_EXACT_INTEGER:
            raise ValueError(f"another program has rounded its {name} to {value}")
    return json_object


def read_json(path: Path) -> dict[str, Any]:
    """Read a file that holds one JSON object. Raises `EvergymError` if it is damaged."""
    try:
        data = json.loads(path.read_bytes(), object_hook=_with_exact_seeds)
    except (ValueError, RecursionError) as error:
        raise EvergymError(f"{path} is damaged: {error}") from None
    if not isinstance(data, dict):
        raise EvergymError(f"{path} is damaged: it does not hold a JSON object")
    return data
