"""The (μ, λ) evolution strategy, whose individuals carry their own mutation distributions."""

from typing import NamedTuple, Self

import numpy as np
from pydantic import Field, model_validator

from evergym.compiled.jit import kernel
from evergym.core.errors import EvergymError
from evergym.core.settings import Settings

MAX_ORDER = 16
MAX_ANGLES = 20_000_000  # in one generation
_ANGLE_STEP = np.radians(5)
_RATE_STEP = 0.3  # of the log of a rate, when the rate above it is 1
_RATE_RANGE = np.log([1 / 8, 4])


class StrategyConfig(Settings):
    order: int = Field(
        1,
        ge=0,
        le=MAX_ORDER,
        description="0: fixed mutation; 1: it evolves; 2: its rate does too...",
    )
    population: int = Field(100, ge=2, le=100_000, description="offspring in a generation, λ")
    parents: int = Field(15, ge=1, description="the best offspring, which breed: μ")
    sigma: float = Field(0.5, gt=0, le=1e6, description="every step size, at first")
    sigma_min: float = Field(1e-4, gt=0, description="the smallest step size")
    sigma_max: float = Field(100, gt=0, le=1e9, description="the largest")
    niche_radius: float = Field(0, ge=0, description="keeps parents on separate peaks; 0 for off")
    niche_size: int = Field(
        3, ge=1, description="parents that may be within that radius of a better"
    )

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.parents >= self.population:
            raise ValueError(
                f"parents ({self.parents}) must be under population ({self.population})"
            )
        if not self.sigma_min <= self.sigma <= self.sigma_max:
            raise ValueError("sigma must lie between sigma_min and sigma_max")
        return self


class Population(NamedTuple):
    """A row for each individual."""

    positions: np.ndarray
    log_sigmas: np.ndarray
    angles: np.ndarray
    """One for each plane (i, j) with i < j. With the step sizes, they give any covariance."""

    log_rates: np.ndarray
    """For orders above 1. The first scales the mutation of sigmas and angles; each further one
    scales the mutation of the rate before it."""

    def take(self, rows: np.ndarray) -> Population:
        return Population(*(column[rows] for column in self))

    def steps(self, noise: np.ndarray) -> np.ndarray:
        """Rows of standard normal noise, stretched and turned by each individual's distribution."""
        steps = noise * np.exp(self.log_sigmas)
        _rotate(steps, np.cos(self.angles), np.sin(self.angles))
        return np.asarray(steps)

    def axes(self) -> np.ndarray:
        """Each individual's principal axes, as rows A. Its covariance is AᵀA."""
        count, size = self.positions.shape
        return np.stack([self.steps(np.tile(unit, (count, 1))) for unit in np.eye(size)], axis=1)


@kernel
def _rotate(steps: np.ndarray, cosines: np.ndarray, sines: np.ndarray) -> None:
    for row in range(len(steps)):
        plane = 0
        for i in range(steps.shape[1]):
            for j in range(i + 1, steps.shape[1]):
                a, b, cos, sin = (
                    steps[row, i],
                    steps[row, j],
                    cosines[row, plane],
                    sines[row, plane],
                )
                steps[row, i], steps[row, j] = a * cos - b * sin, a * sin + b * cos
                plane += 1


def founders(config: StrategyConfig, start: np.ndarray) -> Population:
    """The first parents: one start for all, or a row for each."""
    count, size = config.parents, start.shape[-1]
    planes = size * (size - 1) // 2
    if planes * config.population > MAX_ANGLES:
        raise EvergymError(
            f"full covariances of {size:,} numbers for {config.population:,} individuals take "
            f"{planes * config.population:,} angles; the limit is {MAX_ANGLES:,}. "
            "Use a smaller network or population, or cma-es"
        )
    return Population(
        np.broadcast_to(start, (count, size)).astype(float),
        np.full((count, size), np.log(config.sigma)),
        np.zeros((count, planes)),
        np.zeros((count, max(config.order - 1, 0))),
    )


def breed(config: StrategyConfig, parents: Population, rng: np.random.Generator) -> Population:
    """Each child mutates its rates from the top down, then its distribution, then its position."""
    count, size = config.population, parents.positions.shape[1]
    children = parents.take(np.arange(count) % len(parents.positions))
    _, log_sigmas, angles, log_rates = children
    rate = np.ones(count)
    for level in reversed(range(config.order - 1)):
        moved = log_rates[:, level] + _RATE_STEP * rate * rng.standard_normal(count)
        log_rates[:, level] = moved.clip(*_RATE_RANGE)
        rate = np.exp(log_rates[:, level])
    if config.order:
        shared = rng.standard_normal((count, 1)) / np.sqrt(2 * size)
        own = rng.standard_normal((count, size)) / np.sqrt(2 * np.sqrt(size))
        log_sigmas += rate[:, None] * (shared + own)
        log_sigmas.clip(np.log(config.sigma_min), np.log(config.sigma_max), out=log_sigmas)
        angles += rate[:, None] * _ANGLE_STEP * rng.standard_normal(angles.shape)
    children.positions[...] += children.steps(rng.standard_normal((count, size)))
    return children


def select(config: StrategyConfig, children: Population, fitness: np.ndarray) -> Population:
    """The fittest first. Parents never survive: their fitness may be out of date."""
    ranking = np.argsort(-fitness, kind="stable")
    if config.niche_radius:
        _clear(children.positions, ranking, config.niche_radius, config.niche_size, config.parents)
    return children.take(ranking[: config.parents])


@kernel
def _clear(
    positions: np.ndarray, ranking: np.ndarray, radius: float, size: int, wanted: int
) -> None:
    """Clearing (Pétrowski 1996): move to the front those who do not crowd the ones before them."""
    chosen = 0
    for place in range(len(ranking)):
        near = 0
        for earlier in range(chosen):
            squared = 0.0
            for i in range(positions.shape[1]):
                squared += (positions[ranking[place], i] - positions[ranking[earlier], i]) ** 2
            near += squared < radius**2
        if near < size and chosen < wanted:
            for back in range(place, chosen, -1):
                ranking[back], ranking[back - 1] = ranking[back - 1], ranking[back]
            chosen += 1
