"""The running statistics that scale the meta-learner's observations and rewards."""

from typing import Any

import numpy as np

from evergym.core.strategy import Experience
from evergym.learning.actor_critic import ActorCritic
from evergym.learning.advantages import discounted_cumsum
from evergym.learning.moments import RunningMoments


class RunningStatistics:
    """The moments of observations, of their changes from step to step, and of discounted returns.

    They take in every episode, but reach the agent only through `apply_to`. So its scales stay
    fixed from playing an episode to training on it.
    """

    def __init__(self, observation_size: int, gamma: float) -> None:
        self.gamma = gamma
        self.observations = RunningMoments(shape=(observation_size,))
        self.changes = RunningMoments(shape=(observation_size,))
        self.returns = RunningMoments(shape=())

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
        agent.normaliser = self.observations.normaliser()
        agent.reward_scale = float(self.returns.std)
        agent.change_scale = np.hypot(self.changes.std, self.changes.mean)  # their root mean square

    def state(self) -> dict[str, Any]:
        """Return the statistics, for a checkpoint."""
        return {key: moments.state() for key, moments in self._by_saved_key().items()}

    def restore(self, state: dict[str, Any]) -> None:
        """Continue from what `state` gave."""
        for key, moments in self._by_saved_key().items():
            moments.restore(state[key])

    def _by_saved_key(self) -> dict[str, RunningMoments]:
        return {"seen": self.observations, "changes": self.changes, "returns": self.returns}
