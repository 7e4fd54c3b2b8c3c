"""Evolution strategies (Salimans et al. 2017): follow the gradient that perturbed copies reveal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pydantic import Field, field_validator

from evergym.core.algorithm import Agent, Algorithm
from evergym.core.optimiser import Climb, Optimiser, Stepped
from evergym.core.seeding import draw_seeds
from evergym.policies.config import Layers, NetworkConfig, layers_field
from evergym.policies.policy import Policy, check_weights
from evergym.rollout.jobs import NOISE_OFFSETS, Job, Scores, Stall, noise_table
from evergym.rollout.rollout import Rollout

_BETA1, _BETA2, _EPSILON = 0.9, 0.999, 1e-8
_LEAST_DEVIATION = 0.1  # so that an input that has hardly varied yet is not blown up


class ESConfig(NetworkConfig):
    population: int = Field(
        64, ge=2, le=100_000, description="episodes in a step: mirrored pairs, so even"
    )
    hidden: Layers = layers_field(32)
    normalise: bool = Field(
        True, description="scale observations by their running mean and deviation"
    )
    init_std: float = Field(0.1, ge=0, description="of the first weights")
    sigma: float = Field(0.1, gt=0, description="of the perturbations, at first")
    sigma_decay: float = Field(0.999, gt=0, le=1, description="factor for each step")
    sigma_min: float = Field(0.01, gt=0, description="where the decay stops")
    learning_rate: float = Field(0.03, gt=0, description="of Adam, at first")
    learning_rate_decay: float = Field(0.9999, gt=0, le=1, description="factor for each step")
    learning_rate_min: float = Field(0.001, ge=0, description="where the decay stops")
    weight_decay: float = Field(0.01, ge=0, description="L2 coefficient")
    stall_steps: int = Field(
        0, ge=0, le=2**62, description="end a training episode after so many with no gain; or 0"
    )
    stall_gain: float = Field(1, gt=0, description="the least rise in its return that is a gain")
    stall_cost: float = Field(0, ge=0, description="taken from the return of one that ends so")

    @field_validator("population")
    @classmethod
    def _check_even(cls, population: int) -> int:
        if population % 2:
            raise ValueError("must be even, as perturbations come in mirrored pairs")
        return population


def centred_ranks(returns: np.ndarray) -> np.ndarray:
    """Ranks mapped to [-0.5, 0.5]. Ties share their mean rank."""
    _, groups, counts = np.unique(returns, return_inverse=True, return_counts=True)
    ranks = np.cumsum(counts) - (counts + 1) / 2
    return np.array(ranks[groups] / max(len(returns) - 1, 1) - 0.5)


@dataclass(frozen=True)
class Climber:
    """One agent under ES. A step makes a new one, so climbers can be shared freely."""

    weights: np.ndarray
    momentum: np.ndarray
    variance: np.ndarray
    age: int  # steps since Adam and the decays last started
    first_rate: float  # the learning rate that they started from
    observation_sums: np.ndarray
    observations: int


class ESOptimiser(Optimiser):
    """Evolution strategies, with all climbers' episodes in one rollout."""

    Config = ESConfig
    config: ESConfig

    def __init__(self, config: ESConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        super().__init__(config, rollout, rng)
        self.network = config.network(rollout, config.normalise)

    def restarted(self, climber: Climber, share: float) -> Climber:
        zeros, rate = np.zeros_like(climber.weights), share * self.config.learning_rate
        return replace(climber, momentum=zeros, variance=zeros, age=0, first_rate=rate)

    def saved(self, climber: Climber) -> dict[str, Any]:
        return vars(climber)

    def restored(self, saved: dict[str, Any]) -> Climber:
        return Climber(**saved)

    def first(self) -> Climber:
        weights = self.config.init_std * self.rng.standard_normal(
            self.network.num_weights, np.float32
        )
        weights += self.network.neutral_weights()
        sums = np.zeros((2, self.network.num_inputs * self.network.normalised))
        return Climber(weights, 0 * weights, 0 * weights, 0, self.config.learning_rate, sums, 0)

    def policy(self, climber: Climber) -> Policy:
        if not self.network.normalised:
            return Policy(self.network, climber.weights)
        mean, square = climber.observation_sums / max(climber.observations, 1)
        variance = square - mean**2 if climber.observations else np.ones_like(mean)
        deviation = np.sqrt(np.maximum(variance, _LEAST_DEVIATION**2))
        return Policy(self.network, climber.weights, np.array([mean, deviation], np.float32))

    def sigma(self, climber: Climber) -> float:
        c = self.config
        return max(c.sigma * c.sigma_decay**climber.age, min(c.sigma_min, c.sigma))

    def step(self, climbs: Sequence[Climb]) -> list[Stepped]:
        return [Stepped(own, int(scores.lengths.sum())) for own, scores in self.scored_step(climbs)]

    def scored_step(self, climbs: Sequence[Climb]) -> list[tuple[Climber, Scores]]:
        size, jobs = self.config.population, []
        offsets = self.rng.integers(NOISE_OFFSETS, size=(len(climbs), size // 2))
        for (climber, task, start), noises in zip(climbs, offsets.tolist(), strict=True):
            policy, sigma = self.policy(climber), self.sigma(climber)
            seeds = draw_seeds(self.rng, len(noises)) if start is None else [start] * len(noises)
            for noise, seed in zip(noises, seeds, strict=True):
                jobs += [
                    Job(policy, task, seed, noise, sigma),
                    Job(policy, task, seed, noise, -sigma),
                ]
        stall = Stall(self.config.stall_steps, self.config.stall_gain)
        scores, stepped = self.rollout.run(jobs, stall=stall), []
        for index, (climber, _, _) in enumerate(climbs):
            own = Scores(*(column[index * size : (index + 1) * size] for column in scores))
            stepped.append((self._update(climber, offsets[index], own), own))
        return stepped

    @np.errstate(over="ignore", invalid="ignore")  # `check_weights` names the cause
    def _update(self, climber: Climber, offsets: np.ndarray, scores: Scores) -> Climber:
        c, size = self.config, self.network.num_weights
        ranks = centred_ranks(scores.returns - c.stall_cost * scores.stalled)
        noise, gradient = noise_table(size), np.zeros(size, np.float32)
        # Summed in order, and not by BLAS, whose rounding depends on its threads.
        for offset, lead in zip(offsets.tolist(), (ranks[::2] - ranks[1::2]).tolist(), strict=True):
            gradient += lead * noise[offset : offset + size]
        gradient = (
            gradient / (len(offsets) * self.sigma(climber)) - c.weight_decay * climber.weights
        )

        age = climber.age + 1
        momentum = _BETA1 * climber.momentum + (1 - _BETA1) * gradient
        variance = _BETA2 * climber.variance + (1 - _BETA2) * gradient**2
        rate = climber.first_rate * c.learning_rate_decay**climber.age
        rate = max(rate, min(c.learning_rate_min, climber.first_rate))
        rate *= (1 - _BETA2**age) ** 0.5 / (1 - _BETA1**age)
        weights = climber.weights + rate * momentum / (np.sqrt(variance) + _EPSILON)
        check_weights(weights)
        return Climber(
            weights,
            momentum,
            variance,
            age,
            climber.first_rate,
            climber.observation_sums + scores.observation_sums.sum(axis=0),
            climber.observations + int(scores.lengths.sum()),
        )


class ES(Algorithm):
    """Evolution strategies, for MLP and recurrent policies on any environment."""

    Config = ESConfig

    def __init__(self, config: ESConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        super().__init__(config, rollout, rng)
        self.optimiser = ESOptimiser(config, rollout, rng)
        self.climber = self.optimiser.first()

    def iterate(self) -> dict[str, Any]:
        climb = Climb(self.climber, self.rollout.env.task, None)
        [(self.climber, scores)] = self.optimiser.scored_step([climb])
        return {
            "mean_return": scores.returns.mean(),
            "best_return": scores.returns.max(),
            "episode_length": scores.lengths.mean(),
        }

    def agents(self) -> dict[str, Agent]:
        return {"default": Agent(self.optimiser.policy(self.climber), self.rollout.env.task)}

    def state(self) -> dict[str, Any]:
        return vars(self.climber)

    def restore(self, state: dict[str, Any]) -> None:
        self.climber = Climber(**state)
