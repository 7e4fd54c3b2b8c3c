"""The compiled code that every creature's step uses. Arrays have a row for each lane."""

import numpy as np

from evergym.compiled.jit import inline, kernel
from evergym.core.simulator import STEP
from evergym.envs.creatures.bodies import QUATERNION_X, QUATERNION_Y
from evergym.envs.creatures.physics import MAX_VALUE


@kernel
def set_controls(
    orders: np.ndarray, actions: np.ndarray, strengths: np.ndarray, ctrl: np.ndarray
) -> int:
    """Write the motors' controls for the lanes that step, and return the number of those lanes."""
    num_stepping = 0
    for lane in range(len(orders)):
        if orders[lane] == STEP:
            num_stepping += 1
            for motor in range(ctrl.shape[1]):
                # Clip first, or a large action would make up for a weak leg.
                action = min(max(actions[lane, motor], -1.0), 1.0)
                ctrl[lane, motor] = action * strengths[lane, motor]
    return num_stepping


@kernel
def count_and_check_steps(
    orders: np.ndarray,
    qpos_qvel: np.ndarray,
    warnings: np.ndarray,
    steps: np.ndarray,
    max_steps: int,
    truncated: np.ndarray,
) -> bool:
    """Count a step for each lane that took one, and return whether none of them diverged.

    MuJoCo checks a state before it steps, so its `warnings` do not cover the last state.
    """
    all_stable = True
    for lane in range(len(orders)):
        if orders[lane] == STEP:
            steps[lane] += 1
            truncated[lane] = 0 < max_steps <= steps[lane]
            for index in range(warnings.shape[1]):
                all_stable &= warnings[lane, index] == 0
            for index in range(qpos_qvel.shape[1]):
                all_stable &= abs(qpos_qvel[lane, index]) < MAX_VALUE
    return all_stable


@inline
def uprightness(pose: np.ndarray) -> float:
    """Return the height of a torso's up axis: 1 when it is level, and -1 when it is upside down."""
    return 1 - 2 * (pose[QUATERNION_X] ** 2 + pose[QUATERNION_Y] ** 2)
