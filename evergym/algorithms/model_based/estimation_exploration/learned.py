"""Simulators that are learned from the recordings alone."""

from typing import Any

import numpy as np
from gymnasium.spaces import Box

from evergym.algorithms.model_based.estimation_exploration.config import EEConfig
from evergym.algorithms.model_based.estimation_exploration.model import (
    MAX_INPUTS,
    Entry,
    Model,
    ModelSimulator,
    ModelTask,
)
from evergym.algorithms.model_based.real_system import Transitions, Walls
from evergym.compiled.structs import Packed
from evergym.core.environment import Environment
from evergym.core.errors import EvergymError
from evergym.core.task import Task
from evergym.policies.network import Network
from evergym.policies.policy import Policy

_MAX_ROWS = 2000
_GENERATIONS = 4
_LINEAR = 0.003  # a tanh unit with so small a weight passes its input on
_LINEAR_RIDGE = 1e-6
_GENE_RANGE = np.log([[0.03, 1e-8], [3, 1e3]])  # the gain of the nonlinear units, and their ridge
_REACH = 10  # predictions stay within this many times the range that was seen


class Learned:
    """A population of networks, each with linear units and its own random tanh units.

    The gain and the ridge penalty of the tanh units evolve. The output weights follow from them,
    by least squares, and a member's error is that of predicting each step without it.
    """

    def __init__(
        self, config: EEConfig, env: Environment, policy: Network, rng: np.random.Generator
    ) -> None:
        self.rng, self.space = rng, policy.observation_space
        inputs = policy.num_inputs + policy.num_actions
        if not isinstance(self.space, Box) or inputs > MAX_INPUTS:
            raise EvergymError(
                f"a learned simulator needs Box observations, and at most {MAX_INPUTS} numbers "
                f"with the actions; {env.id} has a {type(self.space).__name__}, and {inputs:,}"
            )
        spaces = {"observation_space": self.space, "action_space": policy.action_space}
        self.env = Environment("a learned model", ModelSimulator, ModelTask(), spaces, None)
        free = [Box(-np.inf, np.inf, (size,)) for size in (inputs, policy.num_inputs + 1)]
        self.network = Network(free[0], free[1], [inputs + config.units])
        # For each member: a row of weights for each input, then the biases.
        self.units = rng.standard_normal((config.simulators, inputs + 1, config.units))
        self.genes = rng.uniform(_GENE_RANGE[0], _GENE_RANGE[1], (config.simulators, 2))
        self._tasks: list[Task] = []

    def tasks(self, count: int) -> list[Task]:
        """The best first. With nothing recorded there are none."""
        return self._tasks[:count]

    def _regress(
        self, units: np.ndarray, genes: np.ndarray, x: np.ndarray, y: np.ndarray
    ) -> tuple[float, np.ndarray, np.ndarray]:
        """The error, and the weights of both layers, for inputs with a last column of ones."""
        (gain, ridge), inputs = np.exp(genes), x.shape[1] - 1
        first = np.hstack([_LINEAR * np.eye(inputs + 1, inputs), gain / inputs**0.5 * units])
        design = np.column_stack([np.tanh(x @ first), x[:, -1]])
        penalties = (
            [_LINEAR_RIDGE * _LINEAR**2] * inputs + [ridge] * units.shape[1] + [_LINEAR_RIDGE]
        )
        solver = np.linalg.inv(design.T @ design + np.diag(penalties)) @ design.T
        second, leverage = solver @ y, np.einsum("ij,ji->i", design, solver)
        misses = (y - design @ second) / np.maximum(1 - leverage, 1e-9)[:, None]
        return float(abs(misses).mean()), first, second

    def fit(self, data: Transitions) -> tuple[float, int]:
        rows = self.rng.permutation(len(data.before))[:_MAX_ROWS]
        x = np.hstack([data.before, data.actions])[rows].astype(float)
        y = np.column_stack([data.after - data.before, data.running_rewards])[rows].astype(float)
        (x_mean, x_scale), (y_mean, y_scale) = ((v.mean(0), v.std(0) + 1e-9) for v in (x, y))
        x = np.column_stack([(x - x_mean) / x_scale, np.ones(len(x))])
        y = (y - y_mean) / y_scale
        fits = []
        for units, genes in zip(self.units, self.genes, strict=True):
            best = self._regress(units, genes, x, y)
            for _ in range(_GENERATIONS):
                child = np.clip(genes + self.rng.normal(0, (0.7, 3)), *_GENE_RANGE)
                if (fit := self._regress(units, child, x, y))[0] < best[0]:
                    best, genes[:] = fit, child
            fits.append(best)
        fits.sort(key=lambda fit: fit[0])
        known, self._tasks = self._known(data), []
        for _, first, second in fits:
            matrix, outputs = first[:-1] / x_scale[:, None], second * y_scale
            layers = matrix, first[-1] - x_mean @ matrix, outputs[:-1], outputs[-1] + y_mean
            model = Policy(self.network, np.concatenate(layers, axis=None))
            packed = Packed(Model, layout=self.network.layout, parameters=model.parameters, **known)
            self._tasks.append(ModelTask(packed=packed))
        return fits[0][0], 0

    def _known(self, data: Transitions) -> dict[str, Any]:
        """What all members share: where episodes start and end."""
        assert isinstance(self.space, Box)
        walls, seen = Walls.learn(data), np.concatenate([data.before, data.after])
        reach = seen.mean(axis=0) + np.outer([-_REACH, _REACH], np.ptp(seen, axis=0))
        entries = np.zeros(seen.shape[1], Entry.dtype)
        entries["reach"] = reach.clip(self.space.low.ravel(), self.space.high.ravel()).T
        entries["wall"], entries["wall_reward"] = walls.limits.T, walls.rewards.T
        starts = data.before[data.first]
        return {
            "entries": entries,
            "num_entries": len(entries),
            "starts": starts,
            "num_starts": len(starts),
            "least_reward": data.running_rewards.min(),
            "most_reward": data.running_rewards.max(),
        }

    def estimates(self) -> dict[str, float]:
        return {}

    def state(self) -> dict[str, Any]:
        return {"units": self.units, "genes": self.genes}

    def restore(self, state: dict[str, Any]) -> None:
        self.units, self.genes = state["units"], state["genes"]
