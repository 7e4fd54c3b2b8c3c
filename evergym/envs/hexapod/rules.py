"""The Hexapod's observation, reward and fall."""

import numpy as np

from evergym.compiled.jit import kernel
from evergym.core.simulator import HOLD, STEP


@kernel
def observe(orders: np.ndarray, motion: np.ndarray, observations: np.ndarray) -> None:
    left_out = motion.shape[1] - observations.shape[1]
    for lane in range(len(orders)):
        if orders[lane] != HOLD:
            for index in range(observations.shape[1]):
                observations[lane, index] = motion[lane, left_out + index]


@kernel
def judge(
    orders: np.ndarray,
    qpos: np.ndarray,
    goals: np.ndarray,
    last_x: np.ndarray,
    distances: np.ndarray,
    rewards: np.ndarray,
    success: np.ndarray,
    fell: np.ndarray,
) -> bool:
    """Returns whether any lane fell."""
    any_fell = False
    for lane in range(len(orders)):
        if orders[lane] != STEP:
            continue
        x, tilt_x, tilt_y = qpos[lane, 0], qpos[lane, 4], qpos[lane, 5]
        rewards[lane], last_x[lane] = x - last_x[lane], x
        distances[lane] += rewards[lane]
        success[lane] = distances[lane] >= goals[lane]
        # From the quaternion: the height of the torso's own up axis.
        fell[lane] = 1 - 2 * (tilt_x**2 + tilt_y**2) < 0
        any_fell |= fell[lane]
    return any_fell
