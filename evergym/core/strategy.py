"""A strategy: how an agent acts, and what it makes of each episode, as its tasks change."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np


class Experience(NamedTuple):
    """One finished episode of each lane, by [lane, step]. Past a lane's length is padding."""

    observations: np.ndarray
    """Flat, with one more step for the last."""

    actions: np.ndarray
    """As `act` gave them: before clipping."""

    rewards: np.ndarray
    """Zero in the padding."""

    returns: np.ndarray
    lengths: np.ndarray
    terminated: np.ndarray
    successes: np.ndarray
    ends_round: bool = True
    """Where a drift has rounds of several episodes, an agent adapts only after the last of each."""


class Strategy(ABC):
    """Each lane is an agent of its own: nothing that one lane meets may change another."""

    needs_steps: bool = True
    """If not, `learn` gets episodes with no steps in them, so that long ones take no memory."""

    deterministic: bool = False
    """Set to ask for the likeliest actions, in place of sampled ones."""

    @abstractmethod
    def reset(self, num_lanes: int, rng: np.random.Generator) -> None:
        """Start over, and forget everything that was learned since training."""

    @abstractmethod
    def act(self, observations: Any, rewards: np.ndarray, running: np.ndarray) -> np.ndarray:
        """An action for each lane. `rewards` are the last step's, or 0 as an episode begins.

        A lane that is not `running` has ended its episode, and waits for the others.
        """

    @abstractmethod
    def learn(self, episodes: Experience) -> None:
        """Called when every lane has ended its episode. The next `act` begins another."""
