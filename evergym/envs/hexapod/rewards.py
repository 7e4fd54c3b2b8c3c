"""The Hexapod's reward, which is the distance run east, and the fall that ends its episode."""

import numpy as np

from evergym.compiled.jit import kernel
from evergym.core.simulator import STEP
from evergym.envs.creatures.bodies import X
from evergym.envs.creatures.kernels import uprightness


@kernel
def compute_rewards(
    orders: np.ndarray,
    qpos: np.ndarray,
    goals: np.ndarray,
    previous_x: np.ndarray,
    distances: np.ndarray,
    rewards: np.ndarray,
    success: np.ndarray,
    terminated: np.ndarray,
) -> bool:
    """Update the results of each lane that stepped, and return whether any has turned over.

    It reads the first three arrays, and updates the others. Each has a row for each lane.
    """
    any_terminated = False
    for lane in range(len(orders)):
        if orders[lane] != STEP:
            continue
        x = qpos[lane, X]
        rewards[lane] = x - previous_x[lane]
        previous_x[lane] = x
        distances[lane] += rewards[lane]
        success[lane] = distances[lane] >= goals[lane]
        terminated[lane] = uprightness(qpos[lane]) < 0
        any_terminated |= terminated[lane]
    return any_terminated
