"""Limits on what a user may ask for, and the checks that hold them."""

import os
from numbers import Integral
from typing import Any

from evergym.core.errors import EvergymError

MAX_LANES = 65_536
MAX_THREADS = 1024
MAX_EPISODES = 10**9  # in a trial, or in a pass of a drift
MAX_STEPS = 2**62  # steps are counted in 64-bit integers


def checked_count(name: str, value: Any, most: int) -> int:
    """Return a user's count as an `int`, or raise `EvergymError` if it is not from 1 to `most`.

    Args:
        name: What the error calls the count, such as "the number of threads".
        value: What the user gave.
        most: The largest count allowed.
    """
    if not isinstance(value, Integral) or not 1 <= int(value) <= most:
        raise EvergymError(f"{name} must be a whole number from 1 to {most:,}, not {value!r}")
    return int(value)


def thread_count(threads: int | None) -> int:
    """Return a checked number of threads. None stands for every core that this process may use."""
    if threads is None:
        return os.process_cpu_count() or 1
    return checked_count("the number of threads", threads, MAX_THREADS)
