"""The Hexapod's controls, observation, reward and fall."""

import numpy as np

from evergym.core.compiled.jit import kernel


@kernel
def control(actions: np.ndarray, strengths: np.ndarray, ctrl: np.ndarray) -> None:
    for lane in range(len(ctrl)):
        for hinge in range(ctrl.shape[1]):
            # Clipped first, or a large action would make up for a weak leg.
            ctrl[lane, hinge] = min(max(actions[lane, hinge], -1.0), 1.0) * strengths[lane, hinge]


@kernel
def observe(lanes: np.ndarray, motion: np.ndarray, observations: np.ndarray) -> None:
    left_out = motion.shape[1] - observations.shape[1]
    for lane in lanes:
        for index in range(observations.shape[1]):
            observations[lane, index] = motion[lane, left_out + index]


@kernel
def judge(
    lanes: np.ndarray,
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
    for lane in lanes:
        x, tilt_x, tilt_y = qpos[lane, 0], qpos[lane, 4], qpos[lane, 5]
        rewards[lane], last_x[lane] = x - last_x[lane], x
        distances[lane] += rewards[lane]
        success[lane] = distances[lane] >= goals[lane]
        # From the quaternion: the height of the torso's own up axis.
        fell[lane] = 1 - 2 * (tilt_x**2 + tilt_y**2) < 0
        any_fell |= fell[lane]
    return any_fell
