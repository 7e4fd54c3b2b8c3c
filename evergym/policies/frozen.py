"""The strategy that does not adapt."""

from typing import Any, override

import numpy as np

from evergym.core.strategy import Experience, Strategy
from evergym.policies.policy import Policy


class Frozen(Strategy):
    """Plays a policy as it is. This is the baseline for the strategies that adapt.

    Args:
        policy: The policy to play. If it has memory, that is cleared after each episode.
    """

    needs_steps = False

    def __init__(self, policy: Policy) -> None:
        self.policy = policy

    @override
    def reset(self, num_lanes: int, rng: np.random.Generator) -> None:
        self.policy.seed(int(rng.integers(2**63)))
        self.memory: Any = None

    @override
    def act(self, observations: Any, rewards: np.ndarray, running: np.ndarray) -> np.ndarray:
        actions, self.memory = self.policy.predict(
            observations, self.memory, None, self.deterministic
        )
        return actions

    @override
    def learn(self, episodes: Experience) -> None:
        self.memory = None
