"""Gymnasium spaces and batches of their values: as JSON, as network inputs, and checked."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from evergym.core.errors import EvergymError


def is_numeric(space: Space[Any]) -> bool:
    """Whether a value of the space is a fixed count of numbers, as a network needs."""
    if isinstance(space, spaces.Dict):
        return all(map(is_numeric, space.values()))
    if isinstance(space, spaces.Tuple):
        return all(map(is_numeric, space))
    return isinstance(
        space, spaces.Box | spaces.Discrete | spaces.MultiDiscrete | spaces.MultiBinary
    )


def map_arrays(function: Callable[[Any], Any], batch: Any) -> Any:
    """Apply a function to each array of a batch, keeping its dicts and tuples."""
    if isinstance(batch, dict):
        return {key: map_arrays(function, part) for key, part in batch.items()}
    if isinstance(batch, tuple):
        return tuple(map_arrays(function, part) for part in batch)
    return function(batch)


def copy_lane(batch: Any, lane: int) -> Any:
    """A copy of one lane's value."""
    if type(batch) is np.ndarray:
        return batch[lane].copy()
    if type(batch) is dict:
        return {key: copy_lane(part, lane) for key, part in batch.items()}
    return map_arrays(lambda array: array[lane].copy(), batch)


def copy_lanes(batch: Any, lanes: np.ndarray) -> Iterable[Any]:
    """A copy of each of these lanes' values."""
    if type(batch) is np.ndarray:
        return batch.take(lanes, 0)
    return [copy_lane(batch, lane) for lane in lanes.tolist()]


def flatten_observations(space: Space[Any], values: Any) -> tuple[np.ndarray, bool]:
    """Rows as `gymnasium.spaces.flatten` gives them, and whether `values` was a batch."""
    if isinstance(space, spaces.Dict | spaces.Tuple):
        keys: Any = list(space) if isinstance(space, spaces.Dict) else range(len(space))
        parts = [flatten_observations(space[key], values[key]) for key in keys]
        return np.hstack([rows for rows, _ in parts]), parts[0][1]
    array, shape = np.asarray(values), space.shape or ()
    if shape not in (array.shape, array.shape[1:]):
        raise EvergymError(
            f"an observation has shape {array.shape}; expected {shape}, or a batch of those"
        )
    rows = array.reshape(-1, math.prod(shape))
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
        columns = zip((rows - np.ravel(space.start)).T, sizes, strict=True)
        rows = np.hstack([column[:, None] == np.arange(size) for column, size in columns])
    return np.ascontiguousarray(rows, np.float32), array.shape != shape


def check_finite(observations: np.ndarray) -> None:
    """Refuse flat observations, a row for each lane, that hold NaN or an infinity."""
    # The dot product is the quicker test, but huge finite values can overflow it.
    if math.isfinite(np.vdot(observations, observations)):
        return
    for lane, entry in np.argwhere(~np.isfinite(observations)).tolist():
        raise EvergymError(
            f"the environment gave an observation that is not finite: entry {entry} is "
            f"{observations[lane, entry]}"
        )
