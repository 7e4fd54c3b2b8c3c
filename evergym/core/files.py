"""Atomic writes, and nested data with arrays in one safetensors file. Nothing is pickled."""

import base64
import json
import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.numpy

from evergym.core.errors import EvergymError

FORMAT = 1
"""The version of run folders and policy files."""


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Names the file in an error, which a full disk's does not."""
    try:
        yield
    except OSError as error:
        if error.errno is None:
            raise
        raise OSError(error.errno, f"{error.strerror}, so it could not write", str(path)) from None


@contextmanager
def replacing(path: Path, spare: Path | None = None) -> Iterator[Path]:
    """Gives a draft to write. It takes the place of `path` only once it is whole and on disk.

    What was there becomes `spare`.
    """
    draft = path.with_name(f".{path.stem}.partial{path.suffix}")
    with writing(path):
        try:
            yield draft
            with draft.open("rb+") as file:
                os.fsync(file.fileno())
            if spare and path.exists():
                path.replace(spare)
            draft.replace(path)
        finally:
            draft.unlink(missing_ok=True)


def write_atomically(path: Path, content: bytes, spare: Path | None = None) -> None:
    with replacing(path, spare) as draft:
        draft.write_bytes(content)


def data_uri(kind: str, content: bytes) -> str:
    return f"data:{kind};base64,{base64.b64encode(content).decode()}"


def check_suffix(path: Path, allowed: Sequence[str]) -> str:
    if (suffix := path.suffix.lower()) not in allowed:
        raise EvergymError(f"{path} must end in {' or '.join(allowed)}")
    return suffix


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
