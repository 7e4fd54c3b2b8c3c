"""Turns a user's choice of environments in a batch into a list of lanes."""

import reprlib
from collections.abc import Iterable
from numbers import Integral
from typing import Any

import numpy as np

from evergym.core.errors import EvergymError


def chosen_lanes(indices: Any, count: int, *, negatives: bool = False) -> list[int]:
    """The lanes that an index, several indices or a boolean mask picks. None picks them all.

    With `negatives`, an index below zero counts from the end.
    """
    if indices is None:
        return list(range(count))
    if isinstance(indices, np.ndarray | np.generic):
        indices = indices.tolist()
    entries = list(indices) if isinstance(indices, Iterable) else [indices]
    is_boolean = [isinstance(entry, bool | np.bool_) for entry in entries]
    if entries and all(is_boolean):
        if len(entries) != count:
            raise EvergymError(f"a mask of indices must be {count} booleans, not {len(entries)}")
        return [lane for lane, is_chosen in enumerate(entries) if is_chosen]
    lowest = -count if negatives else 0
    if any(is_boolean) or not all(
        isinstance(entry, Integral) and lowest <= int(entry) < count for entry in entries
    ):
        raise EvergymError(
            f"indices must be from {lowest} to {count - 1}, as whole numbers, or a mask of "
            f"{count} booleans, not {reprlib.repr(indices)}"
        )
    return [int(entry) % count for entry in entries]
