"""The contract of an adaptation strategy: how an agent acts and learns as its task changes."""

from abc import ABC, abstractmethod
from typing import Any, NamedTuple

import numpy as np


class Experience(NamedTuple):
    """Holds one finished episode of each lane, for a `Strategy` to learn from.

    The first three arrays are indexed by [lane, step], and are padded past a lane's length. The
    others have one value for each lane.

    Args:
        observations: The flat observations. They have one more step, for the final observation.
        actions: The actions as `Strategy.act` gave them, before any clipping.
        rewards: The reward of each step, and zero in the padding.
        returns: The undiscounted return of each episode.
        lengths: The number of steps in each episode.
        terminated: Whether each episode reached a terminal state, and was not just truncated.
        successes: Whether each episode met its goal.
        ends_round: Whether the agent should adapt now. Where a drift has rounds of several
            episodes, this is true only for the last of each round.
    """

    observations: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    returns: np.ndarray
    lengths: np.ndarray
    terminated: np.ndarray
    successes: np.ndarray
    ends_round: bool = True


class Strategy(ABC):
    """Acts in a batch of lanes, and adapts between episodes while their tasks drift.

    A subclass implements `reset`, `act` and `learn`. After `reset`, `act` is called at each step
    until every lane has ended its episode. Then `learn` is called, and the next episodes begin.

    Each lane is a separate agent: nothing that one lane meets may change how another acts.
    """

    needs_steps: bool = True
    """Whether `learn` reads single steps. If not, none are kept, so long episodes use no memory."""

    deterministic: bool = False
    """Whether to take the likeliest actions in place of sampled ones. The caller may set it."""

    @abstractmethod
    def reset(self, num_lanes: int, rng: np.random.Generator) -> None:
        """Start over, and forget everything that was learned since training.

        Args:
            num_lanes: The number of lanes to act in from now on.
            rng: The source of all of the strategy's randomness, until the next reset.
        """

    @abstractmethod
    def act(self, observations: Any, rewards: np.ndarray, running: np.ndarray) -> np.ndarray:
        """Return an action for each lane.

        Args:
            observations: The latest observation of each lane.
            rewards: The reward of each lane's last step, or 0 as an episode begins.
            running: Whether each lane's episode is still going. The others wait for the rest to
                end, and their actions are ignored.
        """

    @abstractmethod
    def learn(self, episodes: Experience) -> None:
        """Adapt to the episodes that have just ended. The next `act` begins new ones."""
