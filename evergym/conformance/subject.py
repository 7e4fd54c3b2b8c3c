"""The environment that is being checked, and the ways in which checks make it."""

from contextlib import closing
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import gymnasium as gym
import numpy as np

from evergym.core.environment import Environment
from evergym.core.task import Task
from evergym.policies.network import Network
from evergym.policies.policy import Policy
from evergym.registry import environments
from evergym.rollout.jobs import Job
from evergym.rollout.rollout import Rollout

MAX_EPISODE_STEPS = 200
"""The step limit of the episodes from which `usual_length` is measured."""


@dataclass
class Subject:
    """An environment's id, with the options that it is checked under."""

    id: str
    options: dict[str, Any]

    def make(self, **arguments: Any) -> Any:
        """Make the Gymnasium environment, for a `with` block that closes it."""
        arguments = self.options | arguments
        return closing(gym.make(self.id, disable_env_checker=True, **arguments))

    def make_vec(self, *positional: Any, **arguments: Any) -> Any:
        """Make the Gymnasium vector environment, for a `with` block that closes it."""
        arguments = self.options | arguments
        return closing(gym.make_vec(self.id, *positional, **arguments))

    def environment(self, **arguments: Any) -> Environment:
        """Return the `Environment`, from which simulators and rollouts are made."""
        arguments = self.options | arguments
        return environments.environment(self.id, **arguments)

    def sampled_task(self, seed: int) -> Task:
        """Sample one of the environment's tasks."""
        return environments.task_type(self.id).sample(np.random.default_rng(seed))

    @cached_property
    def usual_length(self) -> int:
        """A step limit that some random episodes reach, and some do not."""
        rollout = Rollout(self.environment(max_episode_steps=MAX_EPISODE_STEPS))
        network = Network(rollout.observation_space, rollout.action_space, ())
        policy = Policy(network, np.zeros(network.num_weights))
        jobs = [Job(policy, rollout.env.task, seed, explore=1) for seed in range(16)]
        return int(np.median(rollout.run(jobs).lengths)) + 1
