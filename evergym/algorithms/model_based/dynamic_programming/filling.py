"""Counts for the cells that attempts have not reached, from the steps recorded near them."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import qmc

from evergym.algorithms.model_based.dynamic_programming.config import DPConfig
from evergym.algorithms.model_based.dynamic_programming.mdp import END, Counts
from evergym.algorithms.model_based.real_system import Transitions, Walls
from evergym.policies.network import Network

_RIDGE = 0.1  # in units of each input's spread


def _bounds(
    edges: tuple[float, ...], seen: np.ndarray, walls: np.ndarray, width: float
) -> np.ndarray:
    """The edges, with open-ended cells closed at `width` times their neighbours', or at a wall."""
    low, high = seen.min(), seen.max()
    if len(edges) > 1:
        low = edges[0] - width * (edges[1] - edges[0])
        high = edges[-1] + width * (edges[-1] - edges[-2])
    low, high = max(low, walls[0]), min(high, walls[1])
    return np.array([min([low, *edges]), *edges, max([high, *edges])])


def _local_fits(
    inputs: np.ndarray, outputs: np.ndarray, centres: np.ndarray, neighbours: int
) -> np.ndarray:
    """Around each centre, the linear fit to its nearest rows: an intercept, then the slopes.

    Where those rows leave it open, it falls back on the fit to all rows.
    """
    count, ones = min(neighbours, len(inputs)), np.ones((len(inputs), 1))
    overall = np.linalg.lstsq(np.hstack([ones, inputs]), outputs)[0]
    residuals = outputs - overall[0] - inputs @ overall[1:]
    nearest = KDTree(inputs).query(centres, count)[1].reshape(len(centres), count)
    design = np.concatenate(
        [ones.take(nearest, 0), inputs.take(nearest, 0) - centres[:, None]], axis=2
    )
    gram = design.mT @ design + _RIDGE * np.eye(len(overall))
    fits = overall + np.linalg.solve(gram, design.mT @ residuals.take(nearest, 0))
    fits[:, 0] += centres @ overall[1:]
    return np.asarray(fits)


def imagined_counts(
    data: Transitions, table: Network, config: DPConfig, rng: np.random.Generator, threads: int
) -> Counts:
    """From points spread over each cell, the step that the nearest recorded steps suggest.

    The points, and the widths of the open-ended cells, are drawn afresh each time. So an attempt
    that taught nothing new is not simply repeated.
    """
    walls, widths = Walls.learn(data), 2 ** rng.uniform(-1, 1, table.num_inputs)
    bounds = list(
        map(_bounds, table.edges or (), data.before.T, walls.limits.T, widths, strict=True)
    )
    places = np.indices(table.grid).reshape(len(bounds), -1)
    low, high = (
        np.column_stack([own[place + side] for own, place in zip(bounds, places, strict=True)])
        for side in (0, 1)
    )
    centres = (low + high) / 2
    # From a seed, as SciPy would spawn a stream that a checkpoint does not hold.
    shares = qmc.Halton(len(bounds), rng=rng.integers(2**63)).random(config.samples // 2) - 0.5
    offsets = np.concatenate([shares, -shares]) * (high - low)[:, None]
    cells = np.repeat(np.arange(len(centres)), offsets.shape[1])
    weights = np.full(len(cells), config.prior / offsets.shape[1])
    spread = data.before.std(axis=0) + 1e-9
    outputs = np.column_stack([data.after - data.before, data.running_rewards])
    # Nothing is known beyond the grid, so leaving it is as bad as anything can be.
    worst = min(0, data.rewards.min()) / (1 - config.discount)

    def imagine(action: float) -> Counts:
        own = data.actions[:, 0] == action
        inputs = data.before[own] / spread
        fits = _local_fits(inputs, outputs[own], centres / spread, config.neighbours)
        predicted = fits[:, :1] + (offsets / spread) @ fits[:, 1:]
        after = (centres[:, None] + offsets + predicted[..., :-1]).reshape(len(cells), -1)
        rewards = predicted[..., -1].ravel().clip(data.rewards.min(), data.rewards.max())
        ended, last_rewards = walls.crossed(after)
        lost = ((after < low.min(axis=0)) | (after > high.max(axis=0))).any(axis=1)
        rewards = np.select([ended, lost], [last_rewards, worst], rewards)
        next_cells = np.where(ended | lost, END, table.cells(after))
        return Counts(cells, np.full(len(cells), int(action)), rewards, next_cells, weights)

    with ThreadPoolExecutor(threads) as pool:
        return Counts.joined(list(pool.map(imagine, np.unique(data.actions))))
