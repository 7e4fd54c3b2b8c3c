"""A model of when episodes end, learned from recorded steps."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from evergym.algorithms.model_based.real_system import Transitions

_EPSILON = 1e-9  # for an observation that never varied


@dataclass(frozen=True)
class TerminationLimits:
    """The limits on single observations beyond which episodes have been seen to end.

    Each array is by [side, observation], with the low side first.
    """

    limits: np.ndarray
    """A side that has no limit is infinite."""

    rewards: np.ndarray
    """The mean reward of a step that crosses each limit."""

    @classmethod
    def learn(cls, transitions: Transitions) -> Self:
        """Find few limits that explain the terminal steps, and that no episode has survived.

        The candidates are the extremes of the observations after which an episode went on. They
        are chosen greedily: each time, the one that the most unexplained endings lie beyond.
        """
        terminated = transitions.terminated
        survived = np.concatenate(
            [transitions.observations, transitions.next_observations[~terminated]]
        )
        endings = transitions.next_observations[terminated]
        ending_rewards = transitions.rewards[terminated]

        # With the low side negated, both sides are upper limits. The arrays that have three axes
        # are by [side, ending, observation].
        signs = np.array([-1, 1])[:, None, None]
        extremes = (signs * survived).max(axis=1)
        is_beyond = signs * endings > extremes[:, None]
        margins = (signs * endings - extremes[:, None]) / (np.ptp(survived, axis=0) + _EPSILON)

        limits = np.full(extremes.shape, np.inf)
        rewards = np.zeros(extremes.shape)
        while is_beyond.any():
            # The margins add less than one vote, so they only break ties.
            tie_breaks = np.tanh((is_beyond * margins).sum(axis=1)) / 2
            votes = is_beyond.sum(axis=1) + tie_breaks
            side, observation = np.unravel_index(votes.argmax(), votes.shape)
            is_explained = is_beyond[side, :, observation].copy()
            limits[side, observation] = extremes[side, observation]
            rewards[side, observation] = ending_rewards[is_explained].mean()
            is_beyond[:, is_explained] = False
        return cls(limits * signs[:, 0], rewards)

    def crossed(self, observations: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Tell whether each row is beyond a limit, and give the reward of the first such limit."""
        low, high = self.limits
        is_beyond = np.hstack([observations < low, observations > high])
        return np.asarray(is_beyond.any(axis=1)), self.rewards.ravel()[is_beyond.argmax(axis=1)]
