"""The (μ, λ) evolution strategy, whose individuals carry their own mutation distributions."""

from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from evergym.compiled.jit import kernel
from evergym.core.errors import EvergymError
from evergym.core.settings import Settings

MAX_ORDER = 16
MAX_ANGLES = 20_000_000  # in one generation
_ANGLE_STD = np.radians(5)  # of the mutation of a rotation angle, as Schwefel recommends
_LOG_RATE_STD = 0.3  # of the mutation of the log of a rate, when the rate above it is 1
_LOG_RATE_RANGE = np.log([1 / 8, 4])


class StrategyConfig(Settings):
    """The settings of the self-adaptive evolution strategy."""

    order: int = Field(
        1,
        ge=0,
        le=MAX_ORDER,
        description="the order of self-adaptation: at 0 the mutation is fixed, at 1 it evolves, "
        "at 2 so does the rate at which it evolves, and so on",
    )
    population: int = Field(
        100, ge=2, le=100_000, description="the number of offspring in a generation, λ"
    )
    parents: int = Field(15, ge=1, description="the number of the best offspring that breed, μ")
    sigma: float = Field(0.5, gt=0, le=1e6, description="the initial step size of the mutation")
    sigma_min: float = Field(1e-4, gt=0, description="the smallest step size of the mutation")
    sigma_max: float = Field(100, gt=0, le=1e9, description="the largest step size of the mutation")
    niche_radius: float = Field(
        0, ge=0, description="the radius of the niches that keep parents apart; 0 for no niches"
    )
    niche_size: int = Field(
        3, ge=1, description="the most parents that may lie within niche_radius of each other"
    )

    @model_validator(mode="after")
    def _check_ranges(self) -> Self:
        if self.parents >= self.population:
            raise ValueError(
                f"parents ({self.parents}) must be under population ({self.population})"
            )
        if not self.sigma_min <= self.sigma <= self.sigma_max:
            raise ValueError("sigma must lie between sigma_min and sigma_max")
        return self


class Population(NamedTuple):
    """Individuals and their mutation distributions. Each array has a row for each individual.

    A checkpoint holds the arrays in this order.
    """

    positions: np.ndarray
    log_sigmas: np.ndarray
    """The log of the step size along each principal axis."""

    angles: np.ndarray
    """A rotation in each plane (i, j) with i < j. With the step sizes, they give any covariance."""

    log_rates: np.ndarray
    """The logs of the mutation rates, of which there is one for each order above 1.

    The first scales the mutation of sigmas and angles. Each further one scales the mutation of the
    rate before it.
    """

    def take(self, rows: np.ndarray) -> Population:
        """Copy these individuals."""
        return Population(*(array[rows] for array in self))

    def mutation_steps(self, noise: np.ndarray) -> np.ndarray:
        """Stretch and rotate a row of standard normal noise by each individual's distribution."""
        steps = noise * np.exp(self.log_sigmas)
        _rotate(steps, np.cos(self.angles), np.sin(self.angles))
        return np.asarray(steps)

    def principal_axes(self) -> np.ndarray:
        """Give each individual's principal axes as the rows of A, where its covariance is AᵀA."""
        num_individuals, dimensions = self.positions.shape
        axes = [
            self.mutation_steps(np.tile(unit_vector, (num_individuals, 1)))
            for unit_vector in np.eye(dimensions)
        ]
        return np.stack(axes, axis=1)


@kernel
def _rotate(steps: np.ndarray, cosines: np.ndarray, sines: np.ndarray) -> None:
    """Rotate each row of `steps` in place, through each of its angles in turn."""
    dimensions = steps.shape[1]
    for row in range(len(steps)):
        plane = 0
        for i in range(dimensions):
            for j in range(i + 1, dimensions):
                x = steps[row, i]
                y = steps[row, j]
                cos = cosines[row, plane]
                sin = sines[row, plane]
                steps[row, i] = x * cos - y * sin
                steps[row, j] = x * sin + y * cos
                plane += 1


def initial_parents(config: StrategyConfig, start: np.ndarray) -> Population:
    """Make the first parents, whose mutation is the same in every direction.

    Args:
        config: The settings of the strategy.
        start: One position for all of them, or a row for each.
    """
    dimensions = start.shape[-1]
    num_planes = dimensions * (dimensions - 1) // 2
    num_angles = num_planes * config.population
    if num_angles > MAX_ANGLES:
        raise EvergymError(
            f"full covariances of {dimensions:,} numbers for {config.population:,} individuals "
            f"take {num_angles:,} angles; the limit is {MAX_ANGLES:,}. "
            "Use a smaller network or population, or cma-es"
        )
    return Population(
        positions=np.broadcast_to(start, (config.parents, dimensions)).astype(float),
        log_sigmas=np.full((config.parents, dimensions), np.log(config.sigma)),
        angles=np.zeros((config.parents, num_planes)),
        log_rates=np.zeros((config.parents, max(config.order - 1, 0))),
    )


def breed(config: StrategyConfig, parents: Population, rng: np.random.Generator) -> Population:
    """Copy the parents in turn to make the children, and mutate each child.

    A child mutates its rates, then its distribution at those rates, and then its position by that
    distribution. So selecting a good position also selects the distribution that produced it.
    """
    children = parents.take(np.arange(config.population) % len(parents.positions))
    rates = _mutate_rates(children, rng)
    if config.order > 0:
        _mutate_distributions(config, children, rates, rng)
    noise = rng.standard_normal(children.positions.shape)
    children.positions[...] += children.mutation_steps(noise)
    return children


def _mutate_rates(children: Population, rng: np.random.Generator) -> np.ndarray:
    """Mutate the rates in place, from the highest order down, and give each child's lowest."""
    num_children, num_levels = children.log_rates.shape
    rates = np.ones(num_children)
    for level in reversed(range(num_levels)):
        changes = _LOG_RATE_STD * rates * rng.standard_normal(num_children)
        log_rates = (children.log_rates[:, level] + changes).clip(*_LOG_RATE_RANGE)
        children.log_rates[:, level] = log_rates
        rates = np.exp(children.log_rates[:, level])
    return rates


def _mutate_distributions(
    config: StrategyConfig, children: Population, rates: np.ndarray, rng: np.random.Generator
) -> None:
    """Mutate the step sizes and angles in place by Schwefel's rule, scaled by each child's rate."""
    num_children, dimensions = children.positions.shape
    log_sigmas = children.log_sigmas
    angles = children.angles
    overall_changes = rng.standard_normal((num_children, 1)) / np.sqrt(2 * dimensions)
    axis_changes = rng.standard_normal(log_sigmas.shape) / np.sqrt(2 * np.sqrt(dimensions))
    log_sigmas += rates[:, None] * (overall_changes + axis_changes)
    log_sigmas.clip(np.log(config.sigma_min), np.log(config.sigma_max), out=log_sigmas)
    angles += rates[:, None] * _ANGLE_STD * rng.standard_normal(angles.shape)


def select(config: StrategyConfig, children: Population, fitness: np.ndarray) -> Population:
    """Choose the next parents from the children, with the fittest first.

    Parents never survive, as their fitness may be out of date.
    """
    ranking = np.argsort(-fitness, kind="stable")
    if config.niche_radius > 0:
        _clear_niches(
            children.positions, ranking, config.niche_radius, config.niche_size, config.parents
        )
    return children.take(ranking[: config.parents])


@kernel
def _clear_niches(
    positions: np.ndarray, ranking: np.ndarray, radius: float, niche_size: int, num_parents: int
) -> None:
    """Reorder `ranking` in place by clearing (Pétrowski 1996).

    From the fittest down, an individual moves to the front unless `niche_size` of those that have
    moved there already lie within `radius` of it.
    """
    num_chosen = 0
    for rank in range(len(ranking)):
        num_near = 0
        for chosen in range(num_chosen):
            squared_distance = 0.0
            for i in range(positions.shape[1]):
                difference = positions[ranking[rank], i] - positions[ranking[chosen], i]
                squared_distance += difference**2
            if squared_distance < radius**2:
                num_near += 1
        if num_near < niche_size and num_chosen < num_parents:
            for place in range(rank, num_chosen, -1):
                ranking[place], ranking[place - 1] = ranking[place - 1], ranking[place]
            num_chosen += 1
