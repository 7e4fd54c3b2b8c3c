"""Random streams that are one 64-bit number for each lane, and so are easy to save."""

import secrets

import numpy as np


def unseeded_streams(count: int) -> np.ndarray:
    return np.frombuffer(secrets.token_bytes(8 * count), np.uint64).copy()


def next_generator(streams: np.ndarray, lane: int) -> np.random.Generator:
    """A fresh generator from a lane's stream, which moves on."""
    rng = np.random.default_rng(streams.item(lane))
    streams[lane] = rng.bit_generator.random_raw()
    return rng


def draw_seeds(rng: np.random.Generator, count: int) -> list[int]:
    return list(rng.integers(2**63, size=count).tolist())
