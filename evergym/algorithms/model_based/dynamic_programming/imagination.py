"""Imagined steps for the cells that attempts have not reached, from those recorded near them."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
from scipy.spatial import KDTree
from scipy.stats import qmc

from evergym.algorithms.model_based.dynamic_programming.config import DynamicProgrammingConfig
from evergym.algorithms.model_based.dynamic_programming.mdp import TERMINAL, Counts
from evergym.algorithms.model_based.real_system import Transitions
from evergym.algorithms.model_based.termination import TerminationLimits
from evergym.policies.network import Network

_RIDGE = 0.1  # the penalty of a local fit, whose inputs are in units of their standard deviation
_EPSILON = 1e-9  # for an observation that never varied


def imagined_counts(
    transitions: Transitions,
    table: Network,
    config: DynamicProgrammingConfig,
    rng: np.random.Generator,
    threads: int,
) -> Counts:
    """Predict a step by each action from points spread over each cell, and count those steps.

    A prediction is a linear fit to the recorded steps nearest to the cell's centre. The points, and
    the widths of the open-ended cells, are drawn afresh each time, so that an attempt which taught
    nothing new is not simply repeated.

    Args:
        transitions: The recorded steps, with actions numbered from 0.
        table: The network whose edges define the cells.
        config: The settings of the prior.
        rng: The source of the points and the widths.
        threads: How many actions to work on at once.
    """
    termination = TerminationLimits.learn(transitions)
    lows, highs = _cell_corners(transitions, table, termination, rng)
    centres = (lows + highs) / 2
    offsets = _sample_offsets(highs - lows, config.samples, rng)
    num_cells, points_per_cell, _ = offsets.shape
    cells = np.repeat(np.arange(num_cells), points_per_cell)
    weights = np.full(len(cells), config.prior / points_per_cell)

    stds = transitions.observations.std(axis=0) + _EPSILON
    targets = transitions.model_targets
    lowest_reward = transitions.rewards.min()
    highest_reward = transitions.rewards.max()
    # Nothing is known beyond the grid, so leaving it is as bad as anything can be.
    worst_return = min(0, lowest_reward) / (1 - config.discount)

    def imagine_steps(action: float) -> Counts:
        rows = transitions.actions[:, 0] == action
        inputs = transitions.observations[rows] / stds
        fits = _local_linear_fits(inputs, targets[rows], centres / stds, config.neighbours)
        intercepts = fits[:, :1]
        slopes = fits[:, 1:]
        predictions = intercepts + (offsets / stds) @ slopes
        changes = predictions[..., :-1]
        rewards = predictions[..., -1].ravel().clip(lowest_reward, highest_reward)
        next_observations = (centres[:, None] + offsets + changes).reshape(len(cells), -1)

        terminated, terminal_rewards = termination.crossed(next_observations)
        is_below = next_observations < lows.min(axis=0)
        is_above = next_observations > highs.max(axis=0)
        leaves_grid = (is_below | is_above).any(axis=1)
        rewards = np.select([terminated, leaves_grid], [terminal_rewards, worst_return], rewards)
        next_cells = np.where(terminated | leaves_grid, TERMINAL, table.cells(next_observations))
        return Counts(cells, np.full(len(cells), int(action)), rewards, next_cells, weights)

    with ThreadPoolExecutor(threads) as pool:
        return Counts.concatenate(list(pool.map(imagine_steps, np.unique(transitions.actions))))


def _cell_corners(
    transitions: Transitions,
    table: Network,
    termination: TerminationLimits,
    rng: np.random.Generator,
) -> tuple[np.ndarray, np.ndarray]:
    """Give the lowest and the highest corner of every cell, each by [cell, observation]."""
    outer_widths = 2 ** rng.uniform(-1, 1, table.num_inputs)
    cell_bins = np.indices(table.grid).reshape(table.num_inputs, -1)  # by [observation, cell]
    lows = []
    highs = []
    for index, inner_edges in enumerate(table.edges or ()):
        edges = _closed_edges(
            inner_edges,
            recorded=transitions.observations[:, index],
            limits=termination.limits[:, index],
            outer_width=outer_widths[index],
        )
        lows.append(edges[cell_bins[index]])
        highs.append(edges[cell_bins[index] + 1])
    return np.column_stack(lows), np.column_stack(highs)


def _closed_edges(
    edges: tuple[float, ...], recorded: np.ndarray, limits: np.ndarray, outer_width: float
) -> np.ndarray:
    """Add an outer edge at each end of one observation's edges, to close its open-ended cells.

    Args:
        edges: The values at which its cells meet.
        recorded: Its recorded values. Their range is used if there are too few edges for a width.
        limits: The low and high values at which episodes end. No outer cell reaches past them.
        outer_width: The width of each outer cell, as a multiple of its neighbour's.
    """
    if len(edges) > 1:
        low = edges[0] - outer_width * (edges[1] - edges[0])
        high = edges[-1] + outer_width * (edges[-1] - edges[-2])
    else:
        low = recorded.min()
        high = recorded.max()
    low_limit, high_limit = limits
    low = max(low, low_limit)
    high = min(high, high_limit)
    return np.array([min([low, *edges]), *edges, max([high, *edges])])


def _sample_offsets(sizes: np.ndarray, num_samples: int, rng: np.random.Generator) -> np.ndarray:
    """Spread mirrored pairs of points over cells whose sizes are given by [cell, observation].

    The result is each point's offset from its cell's centre, by [cell, point, observation].
    """
    # It gets a seed, as from a generator SciPy would spawn a stream that no checkpoint holds.
    halton = qmc.Halton(sizes.shape[1], rng=rng.integers(2**63))
    unit_offsets = halton.random(num_samples // 2) - 0.5
    return np.asarray(np.concatenate([unit_offsets, -unit_offsets]) * sizes[:, None])


def _local_linear_fits(
    inputs: np.ndarray, targets: np.ndarray, centres: np.ndarray, neighbours: int
) -> np.ndarray:
    """Fit the targets around each centre, by ridge regression on its nearest rows of inputs.

    A local fit corrects the fit to all rows, and so falls back on that where its own rows leave it
    open. The result is by [centre, coefficient, target]: the value at the centre, then the slopes.
    """
    ones = np.ones((len(inputs), 1))
    global_fit, *_ = np.linalg.lstsq(np.hstack([ones, inputs]), targets)
    global_intercepts = global_fit[0]
    global_slopes = global_fit[1:]
    residuals = targets - global_intercepts - inputs @ global_slopes

    num_nearest = min(neighbours, len(inputs))
    _, nearest = KDTree(inputs).query(centres, num_nearest)
    nearest = nearest.reshape(len(centres), num_nearest)
    centred_inputs = inputs.take(nearest, 0) - centres[:, None]
    design = np.concatenate([ones.take(nearest, 0), centred_inputs], axis=2)
    gram = design.mT @ design + _RIDGE * np.eye(len(global_fit))
    corrections = np.linalg.solve(gram, design.mT @ residuals.take(nearest, 0))

    fits = global_fit + corrections
    fits[:, 0] += (
        centres @ global_slopes
    )  # moves the global intercept from the origin to the centre
    return np.asarray(fits)
