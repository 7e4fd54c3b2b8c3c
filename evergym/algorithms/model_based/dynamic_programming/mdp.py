"""A finite MDP, counted from transitions, and its solution."""

from typing import NamedTuple

import numpy as np
from scipy import sparse

END = -1  # the cell that a step which ends the episode leads to
_TOLERANCE = 1e-6  # of the largest reward, summed over all the future


class Counts(NamedTuple):
    """A row for each step from a cell, by an action, to a cell."""

    cells: np.ndarray
    actions: np.ndarray
    rewards: np.ndarray
    next_cells: np.ndarray
    weights: np.ndarray

    @staticmethod
    def joined(parts: list[Counts]) -> Counts:
        return Counts(*map(np.concatenate, zip(*parts, strict=True)))


def action_values(counts: Counts, num_cells: int, num_actions: int, discount: float) -> np.ndarray:
    """Value iteration: the optimal return of each action in each cell.

    An action that was never tried leads to a random cell, for the mean reward.
    """
    pairs, size = counts.cells * num_actions + counts.actions, num_cells * num_actions
    totals = np.bincount(pairs, counts.weights, size)
    shares, untried = counts.weights / totals[pairs], totals == 0
    rewards = np.bincount(pairs, shares * counts.rewards, size)
    rewards[untried] = np.average(counts.rewards, weights=counts.weights)
    goes_on = counts.next_cells != END
    moves = sparse.csr_array(
        (shares[goes_on], (pairs[goes_on], counts.next_cells[goes_on])), (size, num_cells)
    )
    values, precision = np.zeros(num_cells), _TOLERANCE * abs(rewards).max()
    while True:
        ahead = moves @ values + untried * values.mean()
        q = (rewards + discount * ahead).reshape(num_cells, num_actions)
        values, last = np.maximum.reduce(list(q.T)), values
        if abs(values - last).max() <= precision:
            return np.asarray(q)
