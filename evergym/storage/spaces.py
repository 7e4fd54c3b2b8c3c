"""Converts Gymnasium spaces to and from JSON values, for policy files."""

from typing import Any

import numpy as np
from gymnasium import Space, spaces

from evergym.core.errors import EvergymError


def space_to_json(space: Space[Any]) -> dict[str, Any]:
    """Describe a space in JSON values. Raises `EvergymError` if its size is not fixed."""
    match space:
        case spaces.Box():
            return {
                "kind": "Box",
                "low": space.low.tolist(),
                "high": space.high.tolist(),
                "dtype": str(space.dtype),
            }
        case spaces.Discrete():
            return {"kind": "Discrete", "n": int(space.n), "start": int(space.start)}
        case spaces.MultiDiscrete():
            return {
                "kind": "MultiDiscrete",
                "n": space.nvec.tolist(),
                "start": space.start.tolist(),
            }
        case spaces.MultiBinary():
            return {"kind": "MultiBinary", "n": space.n}
        case spaces.Tuple():
            return {"kind": "Tuple", "parts": [space_to_json(part) for part in space]}
        case spaces.Dict():
            return {
                "kind": "Dict",
                "parts": [(key, space_to_json(part)) for key, part in space.items()],
            }
    raise EvergymError(
        f"a network cannot take a {type(space).__name__} space: its size is not fixed"
    )


def space_from_json(data: dict[str, Any]) -> Space[Any]:
    """Build the space that `space_to_json` described. An unknown kind raises `KeyError`."""
    match data["kind"]:
        case "Box":
            dtype = data["dtype"]
            low = np.array(data["low"], dtype)
            high = np.array(data["high"], dtype)
            return spaces.Box(low, high, dtype=dtype)
        case "Discrete":
            return spaces.Discrete(data["n"], start=data["start"])
        case "MultiDiscrete":
            return spaces.MultiDiscrete(data["n"], start=data["start"])
        case "MultiBinary":
            return spaces.MultiBinary(data["n"])
        case "Tuple":
            return spaces.Tuple([space_from_json(part) for part in data["parts"]])
        case "Dict":
            return spaces.Dict([(key, space_from_json(part)) for key, part in data["parts"]])
    raise KeyError(data["kind"])
