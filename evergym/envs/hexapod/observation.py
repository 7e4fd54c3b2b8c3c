"""What the Hexapod observes: MuJoCo's `qpos` and `qvel`, with or without the torso's x and y."""

import numpy as np

from evergym.compiled.jit import kernel
from evergym.core.simulator import HOLD
from evergym.envs.creatures.bodies import CREATURES, POSE_NAMES, VELOCITY_NAMES

_HINGE_NAMES = CREATURES["bug"].hinge_names

TYPICAL_SIZES = {
    **dict.fromkeys(POSE_NAMES, 1),
    "x": 20,
    "y": 5,
    **dict.fromkeys(_HINGE_NAMES, 1),
    **dict.fromkeys(VELOCITY_NAMES, 3),
    **{f"{hinge}_speed": 5 for hinge in _HINGE_NAMES},
}
"""The typical size of each entry of the full observation, by name and in order."""


def observation_names(position: bool) -> tuple[str, ...]:
    """Return the names of the observed entries. `position` says whether x and y are among them."""
    return tuple(name for name in TYPICAL_SIZES if position or name not in ("x", "y"))


@kernel
def write_observations(orders: np.ndarray, qpos_qvel: np.ndarray, observations: np.ndarray) -> None:
    """Write the observation of each lane that is not on hold. A narrower one lacks x and y."""
    num_left_out = qpos_qvel.shape[1] - observations.shape[1]
    for lane in range(len(orders)):
        if orders[lane] != HOLD:
            for index in range(observations.shape[1]):
                observations[lane, index] = qpos_qvel[lane, num_left_out + index]
