"""Same-step autoreset: the step that ends an episode also begins the next one.

That step returns the old episode's reward and flags, but the new episode's first observation. The
old episode's final observation, which a learner needs to bootstrap from, goes into `info`.

Callers first find the lanes that ended, so a step that ends no episode makes no call here.
"""

from collections.abc import Iterable
from typing import Any

import numpy as np

from evergym.core.simulator import RESET, Simulator
from evergym.core.spaces import copy_lanes

_RESET = np.array(RESET, np.uint8)  # NumPy would convert a scalar to an array at each use


def reset_ended_lanes(
    simulator: Simulator, dones: np.ndarray, ended_lanes: np.ndarray, observations: Any
) -> Iterable[Any]:
    """Reset the lanes whose episodes have ended, and return a copy of each final observation.

    The reset overwrites those lanes' rewards, flags and infos, so read them first.

    Args:
        simulator: The simulator, which has just stepped.
        dones: Whether each lane's episode terminated or was truncated.
        ended_lanes: The indices at which `dones` is true.
        observations: The step's batch of observations, in the form that the caller returns them.
    """
    final_observations = copy_lanes(observations, ended_lanes)
    simulator.advance(dones * _RESET, None)  # the other lanes get 0, which is HOLD
    return final_observations


def reset_ended_lanes_for_sb3(
    simulator: Simulator,
    dones: np.ndarray,
    ended_lanes: np.ndarray,
    observations: Any,
    infos: list[dict[str, Any]],
) -> None:
    """Call `reset_ended_lanes`, and record each ending in `infos` as Stable-Baselines3 expects."""
    terminations = simulator.terminated[ended_lanes].tolist()
    final_observations = reset_ended_lanes(simulator, dones, ended_lanes, observations)
    for lane, terminated, final_observation in zip(
        ended_lanes.tolist(), terminations, final_observations, strict=True
    ):
        info = infos[lane]
        info["TimeLimit.truncated"] = not terminated
        info["terminal_observation"] = final_observation
