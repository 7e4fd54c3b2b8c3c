"""Counts for the cells that attempts have not reached, from the steps recorded near them."""

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import qmc

from evergym.algorithms.dynamic_programming.mdp import END, Counts
from evergym.algorithms.experience import Transitions, Walls
from evergym.core.network import Network

_RIDGE = 1e-3  # on the slopes, in units of each input's spread


def _bounds(edges: tuple[float, ...], seen: np.ndarray, walls: np.ndarray) -> np.ndarray:
    """The edges, with the open-ended cells closed: at a wall, or as wide as their neighbours."""
    ends = seen.min(), seen.max()
    if len(edges) > 1:
        ends = 2 * edges[0] - edges[1], 2 * edges[-1] - edges[-2]
    low, high = np.where(np.isfinite(walls), walls, ends)
    return np.array([min([low, *edges]), *edges, max([high, *edges])])


def _local_fits(
    inputs: np.ndarray, outputs: np.ndarray, centres: np.ndarray, neighbours: int
) -> np.ndarray:
    """Around each centre, the linear fit to its nearest rows: an intercept, then the slopes."""
    count = min(neighbours, len(inputs))
    nearest = KDTree(inputs).query(centres, count)[1].reshape(len(centres), count)
    offsets = inputs[nearest] - centres[:, None]
    design = np.concatenate([np.ones((*nearest.shape, 1)), offsets], axis=2)
    penalty = np.diag([0] + [_RIDGE] * inputs.shape[1])
    return np.linalg.solve(design.mT @ design + penalty, design.mT @ outputs[nearest])


def imagined_counts(
    data: Transitions, actions: np.ndarray, table: Network, neighbours: int, samples: int
) -> Counts:
    """From points spread over each cell, the step that the nearest recorded steps suggest.

    The weights of each cell and action sum to 1.
    """
    walls = Walls.learn(data)
    bounds = list(map(_bounds, table.edges or (), data.before.T, walls.limits.T))
    places = np.indices(table.grid).reshape(len(bounds), -1)
    low, high = (
        np.column_stack([own[place + side] for own, place in zip(bounds, places, strict=True)])
        for side in (0, 1)
    )
    centres = (low + high) / 2
    shares = qmc.Halton(len(bounds), scramble=False).random(samples // 2 + 1)[1:] - 0.5
    offsets = np.concatenate([shares, -shares]) * (high - low)[:, None]
    cells = np.repeat(np.arange(len(centres)), offsets.shape[1])
    spread, parts = data.before.std(axis=0) + 1e-9, []
    outputs = np.column_stack([data.after - data.before, data.running_rewards])
    for action in np.unique(actions):
        own = actions == action
        fits = _local_fits(data.before[own] / spread, outputs[own], centres / spread, neighbours)
        predicted = fits[:, :1] + (offsets / spread) @ fits[:, 1:]
        after = (centres[:, None] + offsets + predicted[..., :-1]).reshape(len(cells), -1)
        rewards = predicted[..., -1].ravel().clip(data.rewards.min(), data.rewards.max())
        ended, last_rewards = walls.crossed(after)
        parts.append(
            Counts(
                cells,
                np.full(len(cells), action),
                np.where(ended, last_rewards, rewards),
                np.where(ended, END, table.cells(after)),
                np.full(len(cells), 1 / offsets.shape[1]),
            )
        )
    return Counts(*map(np.concatenate, zip(*parts, strict=True)))
