"""Records and compares the trajectories of single and vector environments."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import gymnasium as gym
import numpy as np
from gymnasium.utils import env_checker

from evergym.core.spaces import copy_lane

type Result = tuple[Any, ...]
"""A step's observation, reward, `terminated` and `truncated`; or a reset's observation alone."""


def random_actions(space: gym.Space[Any], count: int, seed: int = 0) -> list[Any]:
    """Seed an action space, and sample some actions from it."""
    space.seed(seed)
    return [space.sample() for _ in range(count)]


def is_identical(first: Any, second: Any) -> bool:
    """Return whether two nested structures of arrays have exactly the same types and values."""
    return env_checker.data_equivalence(first, second, exact=True)


def take_steps(env: Any, actions: Sequence[Any]) -> Iterator[Result]:
    """Yield the result of each action. A single environment is reset as its episodes end."""
    for action in actions:
        observation, reward, terminated, truncated, _ = env.step(action)
        yield observation, reward, terminated, truncated
        is_single = np.ndim(terminated) == 0
        if is_single and (terminated or truncated):
            observation, _ = env.reset()
            yield (observation,)


def record_trajectory(env: Any, actions: Sequence[Any], seed: int | None) -> list[Result]:
    """Reset an environment, take the actions, and return copies of all the results."""
    observation, _ = env.reset(seed=seed)
    trajectory: list[Result] = [(copy.deepcopy(observation),)]
    trajectory += [copy.deepcopy(result) for result in take_steps(env, actions)]
    return trajectory


def actions_of_lane(actions: Sequence[Any], lane: int) -> list[Any]:
    """Cut a vector environment's actions down to batches that hold one lane's alone."""
    return [action[[lane]] for action in actions]


def matches_lane(single: Sequence[Result], batch: Sequence[Result], lane: int) -> bool:
    """Return whether the trajectory of a batch of one is that of a lane in a larger batch."""
    expected = [copy_lane(result, 0) for result in single]
    actual = [copy_lane(result, lane) for result in batch]
    return is_identical(expected, actual)
