"""A finite MDP, counted from transitions, and its solution by value iteration."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import sparse

TERMINAL = -1  # the next cell of a step that ends the episode
# Value iteration stops once no value changes by more than this share of the largest reward. The
# error that remains is then at most this share of that reward, summed over all the future.
_TOLERANCE = 1e-6


class Counts(NamedTuple):
    """Weighted transitions: a row for each step from a cell, by an action, to a next cell."""

    cells: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    next_cells: np.ndarray
    weights: np.ndarray
    """How many real steps each row counts as."""

    @staticmethod
    def concatenate(parts: Sequence[Counts]) -> Counts:
        """Join the rows of all the parts."""
        return Counts(*(np.concatenate(arrays) for arrays in zip(*parts, strict=True)))


def value_iteration(
    counts: Counts, num_cells: int, num_actions: int, discount: float
) -> np.ndarray:
    """Give the optimal action values, by [cell, action], of the MDP that the counts estimate.

    An action that was never tried in a cell is taken to lead to a random cell, for the mean reward.
    """
    # Estimate the MDP. Its arrays have an entry for each pair of a cell and an action.
    num_pairs = num_cells * num_actions
    pairs = counts.cells * num_actions + counts.actions
    visits = np.bincount(pairs, counts.weights, num_pairs)
    is_untried = visits == 0
    probabilities = counts.weights / visits[pairs]
    rewards = np.bincount(pairs, probabilities * counts.rewards, num_pairs)
    rewards[is_untried] = np.average(counts.rewards, weights=counts.weights)
    continues = counts.next_cells != TERMINAL
    transition_matrix = sparse.csr_array(
        (probabilities[continues], (pairs[continues], counts.next_cells[continues])),
        shape=(num_pairs, num_cells),
    )

    # Apply the Bellman optimality update until the values settle.
    tolerance = _TOLERANCE * abs(rewards).max()
    values = np.zeros(num_cells)
    while True:
        next_values = transition_matrix @ values + is_untried * values.mean()
        q_values = (rewards + discount * next_values).reshape(num_cells, num_actions)
        new_values = np.maximum.reduce(list(q_values.T))  # max(axis=1) is slow on so short an axis
        if abs(new_values - values).max() <= tolerance:
            return np.asarray(q_values)
        values = new_values
