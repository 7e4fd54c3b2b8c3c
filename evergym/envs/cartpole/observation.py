"""What the agent observes: the state, with the sensors' noise, clipped to the observation space."""

import numpy as np

from evergym.compiled.jit import inline
from evergym.compiled.maths import normal
from evergym.compiled.simd import clamp, f32
from evergym.compiled.structs import Bits64
from evergym.envs.cartpole.state import STATE_SIZE, Block, load_column, store_column

BOUNDS = f32([4.8, 100, np.pi, 1000, np.pi, 1000])
"""The magnitude at which each entry of the state is clipped."""

SCALE: tuple[float, ...] = (4.8, 2, 0.52, 2, 0.52, 2)
"""What the benchmark's networks divide each entry by."""


@inline
def read_sensors(block: Block) -> None:
    """Set the readings of all of a block's lanes, without noise."""
    for entry in range(STATE_SIZE):
        readings = clamp(load_column(block.state[entry]), -BOUNDS[entry], BOUNDS[entry])
        store_column(block.shown[entry], readings)


@inline
def read_noisy_sensors(block: Block, slot: int, noise_bits: Bits64) -> None:
    """Set one lane's readings, with Gaussian noise that is made from 64 random bits."""
    for entry in range(STATE_SIZE):
        noise = block.sensor_noise.of[slot] * normal(noise_bits, entry)
        reading = block.state[entry].of[slot] + noise
        block.shown[entry].of[slot] = clamp(reading, -BOUNDS[entry], BOUNDS[entry])


@inline
def write_observation(
    block: Block, slot: int, observation: list[float], size: int, stride: int
) -> None:
    """Copy `size` of a lane's readings into its observation, taking every `stride`-th one."""
    for index in range(size):
        observation[index] = block.shown[index * stride].of[slot]
