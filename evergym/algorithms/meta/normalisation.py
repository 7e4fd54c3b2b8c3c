"""The running statistics that scale the meta-learner's observations and rewards."""

from typing import Any

import numpy as np
from stable_baselines3.common.running_mean_std import RunningMeanStd

from evergym.core.strategy import Experience
from evergym.learning.actor_critic import ActorCritic
from evergym.learning.advantages import discounted_cumsum
from evergym.learning.moments import VARIANCE_FLOOR


class RunningStatistics:
    """The moments of observations, of their changes from step to step, and of discounted returns.

    They take in every episode, but reach the agent only through `apply_to`. So its scales stay
    fixed from playing an episode to training on it.
    """

    def __init__(self, observation_size: int, gamma: float) -> None:
        self.gamma = gamma
        self.observations = RunningMeanStd(shape=(observation_size,))
        self.changes = RunningMeanStd(shape=(observation_size,))
        self.returns = RunningMeanStd(shape=())

    @property
    def has_samples(self) -> bool:
        """Whether any episode has been measured."""
        return bool(self.returns.count >= 1)

    def update(self, episodes: Experience) -> None:
        """Take in one episode of each lane."""
        mask = np.arange(episodes.rewards.shape[1]) < episodes.lengths[:, None]
        self.observations.update(episodes.observations[:, :-1][mask])
        self.changes.update(np.diff(episodes.observations, axis=1)[mask])
        self.returns.update(discounted_cumsum(episodes.rewards, self.gamma)[mask])

    def apply_to(self, agent: ActorCritic) -> None:
        """Set the agent's scales from the statistics so far."""
        observation_std = np.sqrt(self.observations.var + VARIANCE_FLOOR)
        agent.normaliser = np.array([self.observations.mean, observation_std], np.float32)
        agent.reward_scale = float(np.sqrt(self.returns.var + VARIANCE_FLOOR))
        change_std = np.sqrt(self.changes.var + VARIANCE_FLOOR)
        agent.change_scale = np.hypot(change_std, self.changes.mean)  # their root mean square

    def state(self) -> dict[str, Any]:
        """Return the statistics, for a checkpoint."""
        return {key: vars(moments) for key, moments in self._by_saved_key().items()}

    def restore(self, state: dict[str, Any]) -> None:
        """Continue from what `state` gave."""
        for key, moments in self._by_saved_key().items():
            vars(moments).update(state[key])

    def _by_saved_key(self) -> dict[str, RunningMeanStd]:
        return {"seen": self.observations, "changes": self.changes, "returns": self.returns}
