"""Stores nested data with arrays in one safetensors file. Nothing is pickled."""

import json
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from evergym.core.errors import EvergymError

FORMAT = 1
"""The version of run folders and policy files."""

_HEADER_KEY = "evergym"  # the entry of the file's metadata that holds the JSON
_TENSOR_KEY = "$tensor"  # in that JSON, {"$tensor": NAME} stands for an array


def check_format(version: Any, path: Path) -> None:
    """Refuse a file whose recorded version is not the `FORMAT` that this release reads."""
    if not isinstance(version, int | float):
        raise EvergymError(f"{path} is damaged: its format is {version!r}, and not a number")
    if version != FORMAT:
        raise EvergymError(
            f"{path} has format {version}, and this evergym reads {FORMAT}: upgrade evergym"
        )


def pack(data: dict[str, Any]) -> bytes:
    """Return the bytes of a safetensors file that holds `data`.

    Each array becomes a tensor that is named by its path, such as "pairs.0.weights". The rest is
    JSON in the file's header, with each tensor's name in its array's place.

    Args:
        data: Arrays and JSON values, in dicts, lists and tuples. Tuples come back as lists.
    """
    tensors: dict[str, np.ndarray] = {}

    def extract_tensors(value: Any, name: str) -> Any:
        if isinstance(value, np.ndarray):
            tensors[name] = np.ascontiguousarray(value)
            return {_TENSOR_KEY: name}
        if isinstance(value, dict):
            return {
                key: extract_tensors(item, f"{name}.{key}".lstrip("."))
                for key, item in value.items()
            }
        if isinstance(value, list | tuple):
            return [extract_tensors(item, f"{name}.{index}") for index, item in enumerate(value)]
        if isinstance(value, np.generic):
            return value.item()
        return value

    header = json.dumps({"format": FORMAT, **extract_tensors(data, "")})
    return safetensors.numpy.save(tensors, {_HEADER_KEY: header})


def unpack(path: Path) -> dict[str, Any]:
    """Read the data from a file that `pack` made. Raises `EvergymError` if it is damaged."""
    try:
        with safetensors.safe_open(path, "numpy") as file:

            def insert_tensor(json_object: dict[str, Any]) -> Any:
                if _TENSOR_KEY in json_object:
                    return file.get_tensor(json_object[_TENSOR_KEY])
                return json_object

            metadata = file.metadata() or {}
            data: dict[str, Any] = json.loads(metadata[_HEADER_KEY], object_hook=insert_tensor)
        version = data.pop("format")
    except (safetensors.SafetensorError, KeyError, TypeError, ValueError, RecursionError) as error:
        raise EvergymError(f"{path} is damaged, or is not an evergym file ({error})") from None
    check_format(version, path)
    return data
