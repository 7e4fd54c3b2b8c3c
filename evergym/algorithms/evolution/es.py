"""Evolution strategies (Salimans et al. 2017): follow the gradient that perturbed copies reveal."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, override

import numpy as np
from pydantic import Field, field_validator

from evergym.core.algorithm import Agent, Algorithm
from evergym.core.limits import MAX_STEPS
from evergym.core.optimiser import Climb, Optimiser, Stepped
from evergym.core.seeding import draw_seeds
from evergym.policies.config import Layers, NetworkConfig, layers_field
from evergym.policies.moments import Moments
from evergym.policies.policy import Policy, check_weights
from evergym.rollout.jobs import NOISE_OFFSETS, Job, Scores, Stall, noise_table
from evergym.rollout.rollout import Rollout

_ADAM_BETA1 = 0.9
_ADAM_BETA2 = 0.999
_ADAM_EPSILON = 1e-8
_MIN_OBSERVATION_STD = 0.1  # so that an input that has hardly varied yet is not blown up


class ESConfig(NetworkConfig):
    """The settings of evolution strategies."""

    population: int = Field(
        64,
        ge=2,
        le=100_000,
        description="the number of episodes in an ES step; even, as they come in mirrored pairs",
    )
    hidden: Layers = layers_field(32)
    normalise: bool = Field(
        True, description="normalise observations by their running mean and standard deviation"
    )
    init_std: float = Field(0.1, ge=0, description="the standard deviation of the initial weights")
    sigma: float = Field(
        0.1, gt=0, description="the initial standard deviation of the weights' perturbations"
    )
    sigma_decay: float = Field(
        0.999, gt=0, le=1, description="the factor that multiplies sigma at each ES step"
    )
    sigma_min: float = Field(0.01, gt=0, description="the value at which sigma stops decaying")
    learning_rate: float = Field(
        0.03, gt=0, description="the initial learning rate of the Adam optimiser"
    )
    learning_rate_decay: float = Field(
        0.9999,
        gt=0,
        le=1,
        description="the factor that multiplies the learning rate at each ES step",
    )
    learning_rate_min: float = Field(
        0.001, ge=0, description="the value at which the learning rate stops decaying"
    )
    weight_decay: float = Field(
        0.01, ge=0, description="the coefficient of the L2 penalty on the weights"
    )
    stall_steps: int = Field(
        0,
        ge=0,
        le=MAX_STEPS,
        description="end a training episode once its return has stalled for this many steps; "
        "0 for never",
    )
    stall_gain: float = Field(
        1, gt=0, description="the rise in an episode's return below which it counts as stalled"
    )
    stall_cost: float = Field(
        0, ge=0, description="the penalty on the return of an episode that ends by stalling"
    )

    @field_validator("population")
    @classmethod
    def _check_even(cls, population: int) -> int:
        if population % 2:
            raise ValueError("must be even, as perturbations come in mirrored pairs")
        return population


def centred_ranks(returns: np.ndarray) -> np.ndarray:
    """Rank the returns, and map the ranks to [-0.5, 0.5]. Ties share their mean rank."""
    _, tie_groups, group_sizes = np.unique(returns, return_inverse=True, return_counts=True)
    mean_ranks = np.cumsum(group_sizes) - (group_sizes + 1) / 2
    highest_rank = max(len(returns) - 1, 1)
    return np.array(mean_ranks[tie_groups] / highest_rank - 0.5)


@dataclass(frozen=True)
class ESState:
    """One agent under ES: its weights, Adam's estimates, and the statistics of its observations.

    A step makes a new state, so states can be shared freely.
    """

    weights: np.ndarray
    first_moment: np.ndarray
    """Adam's running mean of the gradient."""

    second_moment: np.ndarray
    """Adam's running mean of the squared gradient."""

    num_updates: int
    """The ES steps since Adam and the decays of sigma and the learning rate last started."""

    initial_learning_rate: float
    """The learning rate at that start."""

    observation_sums: np.ndarray
    """Two rows: the sums of the observations, and of their squares. Empty if not normalising."""

    num_observations: int


# The key in a checkpoint of each field of `ESState`.
_CHECKPOINT_KEYS = {
    "weights": "weights",
    "first_moment": "momentum",
    "second_moment": "variance",
    "num_updates": "age",
    "initial_learning_rate": "first_rate",
    "observation_sums": "observation_sums",
    "num_observations": "observations",
}


class ESOptimiser(Optimiser):
    """Evolution strategies, with all agents' episodes in one rollout."""

    Config = ESConfig
    config: ESConfig

    def __init__(self, config: ESConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        super().__init__(config, rollout, rng)
        self.network = config.network(rollout, config.normalise)

    @override
    def first(self) -> ESState:
        network = self.network
        weights = self.config.init_std * self.rng.standard_normal(network.num_weights, np.float32)
        weights += network.neutral_weights()
        num_normalised = network.num_inputs if network.normalised else 0
        return ESState(
            weights=weights,
            first_moment=np.zeros_like(weights),
            second_moment=np.zeros_like(weights),
            num_updates=0,
            initial_learning_rate=self.config.learning_rate,
            observation_sums=np.zeros((2, num_normalised)),
            num_observations=0,
        )

    @override
    def step(self, climbs: Sequence[Climb]) -> list[Stepped]:
        results = self.step_with_scores(climbs)
        return [Stepped(state, int(scores.lengths.sum())) for state, scores in results]

    def step_with_scores(self, requests: Sequence[Climb]) -> list[tuple[ESState, Scores]]:
        """Take one ES step for each agent. Give its new state, and its perturbed copies' scores."""
        config = self.config
        population = config.population

        # Sample the perturbations. Each is named by its offset into a shared table of noise.
        noise_offsets = self.rng.integers(NOISE_OFFSETS, size=(len(requests), population // 2))

        # Play one episode with each perturbation added to the weights, and one with it subtracted.
        jobs = []
        for request, offsets in zip(requests, noise_offsets.tolist(), strict=True):
            jobs += self._mirrored_jobs(request, offsets)
        all_scores = self.rollout.run(jobs, stall=Stall(config.stall_steps, config.stall_gain))

        # Estimate each agent's gradient from its returns, and follow it.
        results = []
        for index, (state, _, _) in enumerate(requests):
            episodes = slice(index * population, (index + 1) * population)
            scores = Scores(*(column[episodes] for column in all_scores))
            # Weights that overflow are refused by `check_weights`, which names the cause.
            with np.errstate(over="ignore", invalid="ignore"):
                gradient = self._estimate_gradient(state, noise_offsets[index], scores)
                results.append((self._update(state, gradient, scores), scores))
        return results

    def _mirrored_jobs(self, request: Climb, noise_offsets: list[int]) -> list[Job]:
        """Give two episodes for each perturbation, of opposite signs and with the same seed."""
        state, task, start_seed = request
        policy = self.policy(state)
        sigma = self._sigma(state)
        if start_seed is None:
            seeds = draw_seeds(self.rng, len(noise_offsets))
        else:
            seeds = [start_seed] * len(noise_offsets)
        jobs = []
        for offset, seed in zip(noise_offsets, seeds, strict=True):
            jobs.append(Job(policy, task, seed, offset, sigma))
            jobs.append(Job(policy, task, seed, offset, -sigma))
        return jobs

    def _estimate_gradient(
        self, state: ESState, noise_offsets: np.ndarray, scores: Scores
    ) -> np.ndarray:
        """Estimate the gradient of the centred rank of the return, less the weight decay."""
        config = self.config
        num_weights = self.network.num_weights
        ranks = centred_ranks(scores.returns - config.stall_cost * scores.stalled)
        rank_differences = ranks[::2] - ranks[1::2]  # of each mirrored pair

        # The sum is taken in order, and not by BLAS, whose rounding depends on its threads.
        noise = noise_table(num_weights)
        weighted_noise = np.zeros(num_weights, np.float32)
        for offset, difference in zip(
            noise_offsets.tolist(), rank_differences.tolist(), strict=True
        ):
            weighted_noise += difference * noise[offset : offset + num_weights]
        gradient = weighted_noise / (len(noise_offsets) * self._sigma(state))
        return gradient - config.weight_decay * state.weights

    def _update(self, state: ESState, gradient: np.ndarray, scores: Scores) -> ESState:
        """Take one step of Adam up the gradient, and add the episodes' observations to the sums."""
        num_updates = state.num_updates + 1
        first_moment = _ADAM_BETA1 * state.first_moment + (1 - _ADAM_BETA1) * gradient
        second_moment = _ADAM_BETA2 * state.second_moment + (1 - _ADAM_BETA2) * gradient**2
        bias_correction = (1 - _ADAM_BETA2**num_updates) ** 0.5 / (1 - _ADAM_BETA1**num_updates)
        step_size = self._learning_rate(state) * bias_correction
        change = step_size * first_moment / (np.sqrt(second_moment) + _ADAM_EPSILON)
        weights = state.weights + change
        check_weights(weights)
        return ESState(
            weights=weights,
            first_moment=first_moment,
            second_moment=second_moment,
            num_updates=num_updates,
            initial_learning_rate=state.initial_learning_rate,
            observation_sums=state.observation_sums + scores.observation_sums.sum(axis=0),
            num_observations=state.num_observations + int(scores.lengths.sum()),
        )

    def _sigma(self, state: ESState) -> float:
        config = self.config
        return _decayed(config.sigma, config.sigma_decay, config.sigma_min, state.num_updates)

    def _learning_rate(self, state: ESState) -> float:
        config = self.config
        return _decayed(
            state.initial_learning_rate,
            config.learning_rate_decay,
            config.learning_rate_min,
            state.num_updates,
        )

    @override
    def policy(self, state: ESState) -> Policy:
        if not self.network.normalised:
            return Policy(self.network, state.weights)
        sums, sums_of_squares = state.observation_sums
        if state.num_observations == 0:
            moments = Moments(np.zeros_like(sums), np.ones_like(sums), 0)
        else:
            moments = Moments.from_sums(sums, sums_of_squares, state.num_observations)
        std = np.sqrt(np.maximum(moments.variance, _MIN_OBSERVATION_STD**2))
        return Policy(self.network, state.weights, np.array([moments.mean, std], np.float32))

    @override
    def restarted(self, state: ESState, share: float) -> ESState:
        zeros = np.zeros_like(state.weights)
        return replace(
            state,
            first_moment=zeros,
            second_moment=zeros,
            num_updates=0,
            initial_learning_rate=share * self.config.learning_rate,
        )

    @override
    def saved(self, state: ESState) -> dict[str, Any]:
        return {key: getattr(state, name) for name, key in _CHECKPOINT_KEYS.items()}

    @override
    def restored(self, saved: dict[str, Any]) -> ESState:
        return ESState(**{name: saved[key] for name, key in _CHECKPOINT_KEYS.items()})


def _decayed(initial: float, decay: float, minimum: float, num_steps: int) -> float:
    """Decay a value exponentially, down to `minimum`. One that starts below it stays as it is."""
    return max(initial * decay**num_steps, min(minimum, initial))


class ES(Algorithm):
    """Evolution strategies, for MLP and recurrent policies on any environment."""

    Config = ESConfig

    def __init__(self, config: ESConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        super().__init__(config, rollout, rng)
        self.optimiser = ESOptimiser(config, rollout, rng)
        self.agent_state = self.optimiser.first()

    @override
    def iterate(self) -> dict[str, Any]:
        request = Climb(self.agent_state, self.rollout.env.task, start=None)
        [(self.agent_state, scores)] = self.optimiser.step_with_scores([request])
        return {
            "mean_return": scores.returns.mean(),
            "best_return": scores.returns.max(),
            "episode_length": scores.lengths.mean(),
        }

    @override
    def agents(self) -> dict[str, Agent]:
        return {"default": Agent(self.optimiser.policy(self.agent_state), self.rollout.env.task)}

    @override
    def state(self) -> dict[str, Any]:
        return self.optimiser.saved(self.agent_state)

    @override
    def restore(self, state: dict[str, Any]) -> None:
        self.agent_state = self.optimiser.restored(state)
