"""Discounted sums, and generalised advantage estimation (Schulman et al. 2016)."""

import numpy as np
from scipy.signal import lfilter


def discounted_cumsum(rows: np.ndarray, discount: float) -> np.ndarray:
    """Return `sums`, where `sums[..., t] = rows[..., t] + discount * sums[..., t - 1]`."""
    return np.asarray(lfilter([1], [1, -discount], rows))


def generalised_advantages(
    rewards: np.ndarray, values: np.ndarray, mask: np.ndarray, gamma: float, gae_lambda: float
) -> np.ndarray:
    """Estimate the advantages of one episode in each lane, indexed by [lane, step].

    Args:
        rewards: The reward of each step.
        values: The value of each observation, so one more than the steps. It must be 0 where the
            episode terminated.
        mask: True at the steps that were played, and false in the padding after them.
        gamma: The discount factor.
        gae_lambda: The λ that trades the estimate's bias against its variance.
    """
    deltas = (rewards + gamma * values[:, 1:] - values[:, :-1]) * mask
    backwards = discounted_cumsum(deltas[:, ::-1], gamma * gae_lambda)
    return backwards[:, ::-1].copy()
