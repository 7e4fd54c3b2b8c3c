"""The loop of the strategy on an objective function, as a stream of generations."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
from pydantic import Field

from evergym.algorithms.evolution.self_adaptive.strategy import (
    Population,
    StrategyConfig,
    breed,
    initial_parents,
    select,
)
from evergym.core.errors import EvergymError
from evergym.core.settings import Seed

Objective = Callable[[np.ndarray, int], np.ndarray]
"""Takes a row for each point, and the generation. Gives each point's fitness: higher is better."""


class TrackConfig(StrategyConfig):
    """The settings of the strategy, and of one run of it on an objective function."""

    generations: int = Field(800, ge=1, le=1_000_000, description="the number of generations")
    seed: Seed = Field(0, description="the seed of all the run's random numbers")


class Generation(NamedTuple):
    """The children of one generation, their fitness, and those that were selected."""

    children: Population
    fitness: np.ndarray
    parents: Population
    """The children that were chosen to breed, with the fittest first."""

    @property
    def best_position(self) -> np.ndarray:
        """The position of the fittest child."""
        return np.asarray(self.parents.positions[0])

    @property
    def best_sigma(self) -> float:
        """The geometric mean of the fittest child's step sizes."""
        return float(np.exp(self.parents.log_sigmas[0].mean()))


def evolve(objective: Objective, bounds: np.ndarray, config: TrackConfig) -> Iterator[Generation]:
    """Run the strategy, and yield each generation once its parents have been selected.

    Args:
        objective: The function to maximise.
        bounds: A row of (low, high) for each dimension, within which the first parents are drawn.
        config: The settings of the strategy.
    """
    rng = np.random.default_rng(config.seed)
    low, high = bounds.T
    parents = initial_parents(config, rng.uniform(low, high, (config.parents, len(bounds))))
    for generation in range(config.generations):
        children = breed(config, parents, rng)
        fitness = _evaluate(objective, children.positions, generation)
        parents = select(config, children, fitness)
        yield Generation(children, fitness, parents)


def _evaluate(objective: Objective, positions: np.ndarray, generation: int) -> np.ndarray:
    """Call the user's objective on a copy of the positions, and check what it gives."""
    fitness = np.asarray(objective(positions.copy(), generation), float)
    if fitness.shape != (len(positions),):
        raise EvergymError(
            f"the objective must give a number for each of its {len(positions)} rows; "
            f"it gave shape {fitness.shape}"
        )
    if np.isnan(fitness).any():
        raise EvergymError(f"the objective gave NaN in generation {generation}")
    return fitness
