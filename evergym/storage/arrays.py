"""Nested data with arrays in one safetensors file. Nothing is pickled."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from evergym.core.errors import EvergymError

FORMAT = 1
"""The version of run folders and policy files."""


def check_format(version: Any, path: Path) -> None:
    if not isinstance(version, int | float):
        raise EvergymError(f"{path} is damaged: its format is {version!r}, and not a number")
    if version != FORMAT:
        raise EvergymError(
            f"{path} has format {version}, and this evergym reads {FORMAT}: upgrade evergym"
        )


def pack(data: dict[str, Any]) -> bytes:
    """Arrays become tensors. The rest is JSON in the header, with each array's name in place."""
    tensors: dict[str, np.ndarray] = {}

    def walk(value: Any, name: str) -> Any:
        if isinstance(value, np.ndarray):
            tensors[name] = np.ascontiguousarray(value)
            return {"$tensor": name}
        if isinstance(value, dict):
            return {key: walk(part, f"{name}.{key}".lstrip(".")) for key, part in value.items()}
        if isinstance(value, list | tuple):
            return [walk(part, f"{name}.{index}") for index, part in enumerate(value)]
        return value.item() if isinstance(value, np.generic) else value

    header = json.dumps({"format": FORMAT, **walk(data, "")})
    return safetensors.numpy.save(tensors, {"evergym": header})


def unpack(path: Path) -> dict[str, Any]:
    try:
        with safetensors.safe_open(path, "numpy") as file:
            data: dict[str, Any] = json.loads(
                (file.metadata() or {})["evergym"],
                object_hook=lambda part: (
                    file.get_tensor(part["$tensor"]) if "$tensor" in part else part
                ),
            )
        version = data.pop("format")
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise EvergymError(f"{path} is damaged, or is not an evergym file ({error})") from None
    check_format(version, path)
    return data
