"""Turns a user's choice of environments in a batch into a list of lanes."""

import reprlib
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from evergym.core.errors import EvergymError


def chosen_lanes(indices: Any, num_lanes: int, *, allow_negative: bool = False) -> list[int]:
    """Return the lanes that a user has picked.

    Args:
        indices: An index, several indices, a boolean mask, or None for all of the lanes.
        num_lanes: The number of lanes in the batch.
        allow_negative: Whether an index below zero counts from the end. Otherwise it is refused.
    """
    if indices is None:
        return list(range(num_lanes))
    if isinstance(indices, np.ndarray | np.generic):
        indices = indices.tolist()
    entries = list(indices) if isinstance(indices, Iterable) else [indices]

    is_boolean = [isinstance(entry, bool | np.bool_) for entry in entries]
    if entries and all(is_boolean):
        if len(entries) != num_lanes:
            raise EvergymError(
                f"a mask of indices must be {num_lanes} booleans, not {len(entries)}"
            )
        return [lane for lane, is_chosen in enumerate(entries) if is_chosen]

    lowest = -num_lanes if allow_negative else 0
    are_in_range = all(
        isinstance(entry, Integral) and lowest <= int(entry) < num_lanes for entry in entries
    )
    if any(is_boolean) or not are_in_range:
        raise EvergymError(
            f"indices must be from {lowest} to {num_lanes - 1}, as whole numbers, or a mask of "
            f"{num_lanes} booleans, not {reprlib.repr(indices)}"
        )
    return [int(entry) % num_lanes for entry in entries]
