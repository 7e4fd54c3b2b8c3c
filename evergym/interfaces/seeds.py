"""Checks the seeds that users give an interface, and makes seeds where they give none."""

import secrets
from typing import Any

import numpy as np

from evergym.core.errors import EvergymError

SEED_RANGE = 2**32  # `np.random.RandomState`, which other packages use, takes no larger seed
_DRAWN_BITS = 31  # with a lane's number added, a seed that we draw is still within that range


def check_seed(seed: Any) -> None:
    """Refuse anything but a whole number from 0."""
    if not (isinstance(seed, int | np.integer) and seed >= 0):
        raise EvergymError(f"a seed must be a whole number from 0, not {seed!r}")


def random_seed() -> int:
    """Draw a seed from the operating system's entropy."""
    return secrets.randbits(_DRAWN_BITS)


def seed_from_generator(generator: np.random.Generator) -> int:
    """Derive a seed from a generator. An unused `default_rng(seed)` gives that very seed."""
    if not isinstance(generator, np.random.Generator):
        raise EvergymError(f"np_random must be a NumPy Generator, not a {type(generator).__name__}")
    bit_generator = generator.bit_generator
    original_seed = getattr(bit_generator.seed_seq, "entropy", None)
    is_unused = (
        type(bit_generator) is np.random.PCG64
        and bit_generator.state == np.random.PCG64(original_seed).state
    )
    drawn_seed = int(generator.integers(2**_DRAWN_BITS))  # in any case, so that it moves on
    if is_unused and isinstance(original_seed, int) and original_seed < SEED_RANGE:
        return original_seed
    return drawn_seed
