"""Random streams whose whole state is one 64-bit number, so that they are easy to save."""

import secrets

import numpy as np


def unseeded_streams(count: int) -> np.ndarray:
    """Return the states of `count` streams, drawn from the operating system's entropy."""
    return np.frombuffer(secrets.token_bytes(8 * count), np.uint64).copy()


def next_generator(streams: np.ndarray, lane: int) -> np.random.Generator:
    """Return a new generator that is seeded from a lane's stream, and advance that stream."""
    rng = np.random.default_rng(streams.item(lane))
    streams[lane] = rng.bit_generator.random_raw()
    return rng


def draw_seeds(rng: np.random.Generator, count: int) -> list[int]:
    """Draw `count` seeds, each of which fits a signed 64-bit integer."""
    return list(rng.integers(2**63, size=count).tolist())
