"""Gymnasium spaces as JSON."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from evergym.core.errors import EvergymError


def to_json(space: Space[Any]) -> dict[str, Any]:
    if isinstance(space, spaces.Box):
        low, high = space.low.tolist(), space.high.tolist()
        return {"kind": "Box", "low": low, "high": high, "dtype": str(space.dtype)}
    if isinstance(space, spaces.Discrete):
        return {"kind": "Discrete", "n": int(space.n), "start": int(space.start)}
    if isinstance(space, spaces.MultiDiscrete):
        return {"kind": "MultiDiscrete", "n": space.nvec.tolist(), "start": space.start.tolist()}
    if isinstance(space, spaces.MultiBinary):
        return {"kind": "MultiBinary", "n": space.n}
    if isinstance(space, spaces.Tuple):
        return {"kind": "Tuple", "parts": [to_json(part) for part in space]}
    if isinstance(space, spaces.Dict):
        return {"kind": "Dict", "parts": [(key, to_json(part)) for key, part in space.items()]}
    raise EvergymError(
        f"a network cannot take a {type(space).__name__} space: its size is not fixed"
    )


def from_json(data: dict[str, Any]) -> Space[Any]:
    builders: dict[str, Callable[[], Space[Any]]] = {
        "Box": lambda: spaces.Box(
            np.array(data["low"], data["dtype"]),
            np.array(data["high"], data["dtype"]),
            dtype=data["dtype"],
        ),
        "Discrete": lambda: spaces.Discrete(data["n"], start=data["start"]),
        "MultiDiscrete": lambda: spaces.MultiDiscrete(data["n"], start=data["start"]),
        "MultiBinary": lambda: spaces.MultiBinary(data["n"]),
        "Tuple": lambda: spaces.Tuple(map(from_json, data["parts"])),
        "Dict": lambda: spaces.Dict([(key, from_json(part)) for key, part in data["parts"]]),
    }
    return builders[data["kind"]]()
