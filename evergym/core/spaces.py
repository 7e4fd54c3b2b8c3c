"""Copies, flattens and checks batches of values from Gymnasium spaces."""

import math
from collections.abc import Callable, Iterable
from typing import Any

import numpy as np
from gymnasium import Space, spaces

from evergym.core.errors import EvergymError


def is_numeric(space: Space[Any]) -> bool:
    """Return whether a value of the space is a fixed count of numbers, as a network needs."""
    if isinstance(space, spaces.Dict):
        return all(is_numeric(subspace) for subspace in space.values())
    if isinstance(space, spaces.Tuple):
        return all(is_numeric(subspace) for subspace in space)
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
    """Return a copy of one lane's value in a batch."""
    # This runs at every step, so the common cases skip `map_arrays`.
    if type(batch) is np.ndarray:
        return batch[lane].copy()
    if type(batch) is dict:
        return {key: copy_lane(part, lane) for key, part in batch.items()}
    return map_arrays(lambda array: array[lane].copy(), batch)


def copy_lanes(batch: Any, lanes: np.ndarray) -> Iterable[Any]:
    """Return a copy of each of these lanes' values in a batch."""
    if type(batch) is np.ndarray:
        return batch.take(lanes, 0)
    return [copy_lane(batch, lane) for lane in lanes.tolist()]


def flatten_observations(space: Space[Any], values: Any) -> tuple[np.ndarray, bool]:
    """Flatten observations into the inputs of a network, as `gymnasium.spaces.flatten` would.

    Args:
        space: The space of one observation.
        values: One observation, or a batch of them.

    Returns:
        A float32 row for each observation, and whether `values` was a batch.
    """
    if isinstance(space, spaces.Dict | spaces.Tuple):
        keys: Any = list(space) if isinstance(space, spaces.Dict) else range(len(space))
        parts = [flatten_observations(space[key], values[key]) for key in keys]
        _, is_batch = parts[0]
        return np.hstack([rows for rows, _ in parts]), is_batch
    array = np.asarray(values)
    shape = space.shape or ()
    if shape not in (array.shape, array.shape[1:]):
        raise EvergymError(
            f"an observation has shape {array.shape}; expected {shape}, or a batch of those"
        )
    rows = array.reshape(-1, math.prod(shape))
    if isinstance(space, spaces.Discrete | spaces.MultiDiscrete):
        rows = _one_hot(space, rows)
    is_batch = array.shape != shape
    return np.ascontiguousarray(rows, np.float32), is_batch


def _one_hot(space: spaces.Discrete[Any] | spaces.MultiDiscrete, rows: np.ndarray) -> np.ndarray:
    """Encode each column of `rows` as one-hot, and put the encodings side by side."""
    sizes = np.ravel(space.n if isinstance(space, spaces.Discrete) else space.nvec)
    indices = rows - np.ravel(space.start)
    encodings = [
        column[:, None] == np.arange(size) for column, size in zip(indices.T, sizes, strict=True)
    ]
    return np.hstack(encodings)


def check_finite_observations(observations: np.ndarray) -> None:
    """Refuse flat observations, a row for each lane, that hold NaN or an infinity."""
    # The dot product is the quicker test, but huge finite values can overflow it.
    if math.isfinite(np.vdot(observations, observations)):
        return
    not_finite = np.argwhere(~np.isfinite(observations)).tolist()
    if not_finite:
        lane, entry = not_finite[0]
        raise EvergymError(
            f"the environment gave an observation that is not finite: entry {entry} is "
            f"{observations[lane, entry]}"
        )
