"""The strategy that does not adapt."""

from typing import Any

import numpy as np

from evergym.core.strategy import Experience, Strategy
from evergym.policies.policy import Policy


class Frozen(Strategy):
    """No adaptation: a policy as it is."""

    needs_steps = False

    def __init__(self, policy: Policy) -> None:
        self.policy = policy

    def reset(self, num_lanes: int, rng: np.random.Generator) -> None:
        self.policy.seed(int(rng.integers(2**63)))
        self.memory: Any = None

    def act(self, observations: Any, rewards: np.ndarray, running: np.ndarray) -> np.ndarray:
        actions, self.memory = self.policy.predict(
            observations, self.memory, None, self.deterministic
        )
        return actions

    def learn(self, episodes: Experience) -> None:
        self.memory = None
