"""Simulators that are learned from the recordings alone."""

from typing import Any, NamedTuple, Self, override

import numpy as np
from gymnasium.spaces import Box

from evergym.algorithms.model_based.estimation_exploration.config import (
    EstimationExplorationConfig,
)
from evergym.algorithms.model_based.estimation_exploration.model import (
    MAX_INPUTS,
    Model,
    ModelSimulator,
    ModelTask,
    ObservationLimits,
)
from evergym.algorithms.model_based.estimation_exploration.simulators import SimulatorPopulation
from evergym.algorithms.model_based.real_system import Transitions
from evergym.algorithms.model_based.termination import TerminationLimits
from evergym.compiled.structs import Packed
from evergym.core.environment import Environment
from evergym.core.errors import EvergymError
from evergym.core.task import Task
from evergym.policies.network import Network
from evergym.policies.policy import Policy

_MAX_FITTED_STEPS = 2000
_GENERATIONS = 4  # of each member's genes, in each fit
_LINEAR_WEIGHT = 0.003  # a tanh unit with so small a weight passes its input on almost linearly
_LINEAR_RIDGE = 1e-6
_EPSILON = 1e-9
_CLIP_RANGES = 10  # predictions stay within this many times the recorded range of their mean

# A member's two genes are the logs of its nonlinear units' gain, and of their ridge penalty.
_LOWEST_GENES = np.log([0.03, 1e-8])
_HIGHEST_GENES = np.log([3, 1e3])
_GENE_MUTATION_STDS = (0.7, 3)


class _Standardiser(NamedTuple):
    """The mean and standard deviation of each column of some data."""

    mean: np.ndarray
    std: np.ndarray

    @classmethod
    def of(cls, data: np.ndarray) -> Self:
        return cls(data.mean(axis=0), data.std(axis=0) + _EPSILON)

    def apply(self, data: np.ndarray) -> np.ndarray:
        return np.asarray((data - self.mean) / self.std)


class _Fit(NamedTuple):
    """A network for standardised data. Each layer has a row for each input, then the biases."""

    error: float
    hidden_layer: np.ndarray
    output_layer: np.ndarray

    def weights(self, inputs: _Standardiser, targets: _Standardiser) -> np.ndarray:
        """Give the flat weights of the same network for data that is not standardised."""
        hidden_weights = self.hidden_layer[:-1] / inputs.std[:, None]
        hidden_biases = self.hidden_layer[-1] - inputs.mean @ hidden_weights
        output_layer = self.output_layer * targets.std
        output_weights = output_layer[:-1]
        output_biases = output_layer[-1] + targets.mean
        layers = (hidden_weights, hidden_biases, output_weights, output_biases)
        return np.concatenate(layers, axis=None)


class LearnedSimulators(SimulatorPopulation):
    """A population of networks that predict a step's change of observation and its reward.

    Each has one hidden layer, with a linear unit for each input, and its own random tanh units.
    The gain and the ridge penalty of the tanh units evolve. The output weights follow from them by
    least squares, and a member's error is that of predicting each step from all the others. Until
    they are fitted, there are no simulators.

    Args:
        config: The settings of the population.
        env: The real environment, which is only named in errors.
        policy_network: The controllers' network, which has the spaces.
        rng: The source of all its random numbers.
    """

    def __init__(
        self,
        config: EstimationExplorationConfig,
        env: Environment,
        policy_network: Network,
        rng: np.random.Generator,
    ) -> None:
        space = policy_network.observation_space
        num_inputs = policy_network.num_inputs + policy_network.num_actions
        num_targets = policy_network.num_inputs + 1  # the changes, and the reward
        if not isinstance(space, Box) or num_inputs > MAX_INPUTS:
            raise EvergymError(
                f"a learned simulator needs Box observations, and at most {MAX_INPUTS} numbers "
                f"with the actions; {env.id} has a {type(space).__name__}, and {num_inputs:,}"
            )
        self.rng = rng
        self.observation_space = space
        options = {"observation_space": space, "action_space": policy_network.action_space}
        self.env = Environment("a learned model", ModelSimulator, ModelTask(), options, None)
        self.network = Network(
            Box(-np.inf, np.inf, (num_inputs,)),
            Box(-np.inf, np.inf, (num_targets,)),
            [num_inputs + config.units],
        )
        # Each member's tanh units, which never change: a row for each input, then the biases.
        self.random_weights = rng.standard_normal((config.simulators, num_inputs + 1, config.units))
        self.genes = rng.uniform(_LOWEST_GENES, _HIGHEST_GENES, (config.simulators, 2))
        self._tasks: list[Task] = []

    @override
    def fit(self, transitions: Transitions) -> tuple[float, int]:
        rows = self.rng.permutation(len(transitions.observations))[:_MAX_FITTED_STEPS]
        inputs = np.hstack([transitions.observations, transitions.actions])[rows].astype(float)
        targets = transitions.model_targets[rows].astype(float)
        input_standardiser = _Standardiser.of(inputs)
        target_standardiser = _Standardiser.of(targets)
        inputs = np.column_stack([input_standardiser.apply(inputs), np.ones(len(inputs))])
        targets = target_standardiser.apply(targets)

        fits = [self._evolve_member(member, inputs, targets) for member in range(len(self.genes))]
        fits.sort(key=lambda fit: fit.error)

        shared_fields = self._shared_model_fields(transitions)
        self._tasks = []
        for fit in fits:
            weights = fit.weights(input_standardiser, target_standardiser)
            parameters = Policy(self.network, weights).parameters
            model = Packed(
                Model, layout=self.network.layout, parameters=parameters, **shared_fields
            )
            self._tasks.append(ModelTask(model=model))
        return fits[0].error, 0  # regression simulates no steps

    def _evolve_member(self, member: int, inputs: np.ndarray, targets: np.ndarray) -> _Fit:
        """Improve a member's genes by a (1+1) evolution strategy, and give its best fit."""
        random_weights = self.random_weights[member]
        best_fit = _regress(random_weights, self.genes[member], inputs, targets)
        for _ in range(_GENERATIONS):
            mutated_genes = self.genes[member] + self.rng.normal(0, _GENE_MUTATION_STDS)
            mutated_genes = np.clip(mutated_genes, _LOWEST_GENES, _HIGHEST_GENES)
            fit = _regress(random_weights, mutated_genes, inputs, targets)
            if fit.error < best_fit.error:
                best_fit = fit
                self.genes[member] = mutated_genes
        return best_fit

    def _shared_model_fields(self, transitions: Transitions) -> dict[str, Any]:
        """Give the fields of `Model` that all members share: where episodes start and end."""
        space = self.observation_space
        recorded = np.concatenate([transitions.observations, transitions.next_observations])
        margins = np.outer([-_CLIP_RANGES, _CLIP_RANGES], np.ptp(recorded, axis=0))
        clip_bounds = (recorded.mean(axis=0) + margins).clip(space.low.ravel(), space.high.ravel())
        termination = TerminationLimits.learn(transitions)

        limits = np.zeros(recorded.shape[1], ObservationLimits.dtype)
        limits["clip"] = clip_bounds.T
        limits["termination"] = termination.limits.T
        limits["terminal_reward"] = termination.rewards.T
        start_observations = transitions.observations[transitions.episode_starts]
        rewards = transitions.running_rewards
        return {
            "limits": limits,
            "num_observations": len(limits),
            "start_observations": start_observations,
            "num_starts": len(start_observations),
            "lowest_reward": rewards.min(),
            "highest_reward": rewards.max(),
        }

    @override
    def best_tasks(self, count: int) -> list[Task]:
        return self._tasks[:count]

    @override
    def state(self) -> dict[str, Any]:
        return {"units": self.random_weights, "genes": self.genes}

    @override
    def restore(self, state: dict[str, Any]) -> None:
        self.random_weights = state["units"]
        self.genes = state["genes"]


def _regress(
    random_weights: np.ndarray, genes: np.ndarray, inputs: np.ndarray, targets: np.ndarray
) -> _Fit:
    """Fit the output layer by ridge regression, and measure the mean absolute leave-one-out error.

    Args:
        random_weights: The weights of the tanh units, before their gain.
        genes: The logs of those units' gain and ridge penalty.
        inputs: A row for each step, standardised, with a last column of ones.
        targets: A row for each step, standardised.
    """
    gain, ridge = np.exp(genes)
    num_inputs = inputs.shape[1] - 1
    num_tanh_units = random_weights.shape[1]
    linear_units = _LINEAR_WEIGHT * np.eye(num_inputs + 1, num_inputs)
    tanh_units = gain / num_inputs**0.5 * random_weights
    hidden_layer = np.hstack([linear_units, tanh_units])

    ones = inputs[:, -1]
    features = np.column_stack([np.tanh(inputs @ hidden_layer), ones])
    penalties = np.concatenate(
        [
            np.full(num_inputs, _LINEAR_RIDGE * _LINEAR_WEIGHT**2),
            np.full(num_tanh_units, ridge),
            [_LINEAR_RIDGE],  # for the bias
        ]
    )
    pseudo_inverse = np.linalg.inv(features.T @ features + np.diag(penalties)) @ features.T
    output_layer = pseudo_inverse @ targets

    # A row's residual in a fit that left it out follows from its leverage, with no need to refit.
    leverages = np.einsum("ij,ji->i", features, pseudo_inverse)
    residuals = targets - features @ output_layer
    left_out_residuals = residuals / np.maximum(1 - leverages, _EPSILON)[:, None]
    return _Fit(float(abs(left_out_residuals).mean()), hidden_layer, output_layer)
