"""Simulators that have the family's equations, and differ in its physical constants."""

from collections.abc import Sequence
from contextlib import closing
from dataclasses import replace
from typing import Any, override

import numpy as np

from evergym.algorithms.model_based.estimation_exploration.config import (
    EstimationExplorationConfig,
)
from evergym.algorithms.model_based.estimation_exploration.simulators import SimulatorPopulation
from evergym.algorithms.model_based.real_system import Transitions
from evergym.core.environment import Environment
from evergym.core.errors import EvergymError, unknown_name_error
from evergym.core.simulator import RESET, STEP
from evergym.core.task import Task
from evergym.policies.network import Network

_MAX_WINDOWS = 256
_PRIOR_WEIGHT = 1e-4  # pulls constants that the recordings leave open towards their nominal values
_ROUNDING_ERROR = 1e-12  # a mean squared error this small is only rounding
_MIN_STD = 1e-6  # for an observation that never varied
_CROSSOVER_PROBABILITY = 0.9


class EquationSimulators(SimulatorPopulation):
    """A population of tasks. Each is the nominal task, with a factor on each unknown constant.

    Until they are fitted, the best is the nominal task itself.

    Args:
        config: The settings of the population and its fit.
        env: The real environment. Its own task, which holds the true constants, is never read.
        policy_network: The controllers' network, which knows how actions are recorded.
        rng: The source of all its random numbers.
    """

    def __init__(
        self,
        config: EstimationExplorationConfig,
        env: Environment,
        policy_network: Network,
        rng: np.random.Generator,
    ) -> None:
        self.config = config
        self.policy_network = policy_network
        self.rng = rng
        self.nominal_task = env.nominal or Task()
        # Wrappers are part of the real world, which the equations know nothing of.
        self.env = replace(env, task=self.nominal_task, wrap=())
        self.constants = config.unknown or self.nominal_task.constants
        for name in self.constants:
            if name not in self.nominal_task.constants:
                raise unknown_name_error("constant", name, self.nominal_task.constants)
        self._check_can_fit()

        # The log of each factor, by [simulator, constant], with the best simulator first. The first
        # population fans out from the nominal task to the limits.
        self.max_log_factor = np.log(config.reach)
        spreads = np.linspace(0, self.max_log_factor, config.simulators)[:, None]
        self.log_factors = spreads * rng.uniform(-1, 1, (config.simulators, len(self.constants)))

    def _check_can_fit(self) -> None:
        """Refuse an environment with no constants, or that cannot start from a recorded state."""
        try:
            if not self.constants:
                raise EvergymError("its task has no constants")
            with closing(self.env.simulator()) as simulator:
                simulator.advance(np.array([RESET], np.uint8), None)
                simulator.place(simulator.observations.copy())
        except EvergymError as error:
            raise EvergymError(
                f"cannot fit the equations of {self.env.id}: {error}; try --simulator learned"
            ) from None

    @override
    def fit(self, transitions: Transitions) -> tuple[float, int]:
        from scipy.optimize import differential_evolution

        config = self.config
        limit = self.max_log_factor
        window_starts = np.arange(len(transitions.observations))
        if len(window_starts) > _MAX_WINDOWS:
            window_starts = self.rng.choice(window_starts, _MAX_WINDOWS, replace=False)

        # The worse half starts afresh, or a population that has converged could not follow new
        # evidence.
        initial_population = self.log_factors.copy()
        worse_half = initial_population[config.simulators // 2 :]
        worse_half[:] = self.rng.uniform(-limit, limit, worse_half.shape)

        predictor = _WindowPredictor(
            self.env, self.policy_network, transitions, window_starts, config
        )

        def errors(population: np.ndarray) -> np.ndarray:
            return predictor.mean_squared_errors([self._task(member) for member in population])

        def costs(columns: np.ndarray) -> np.ndarray:
            population = columns.T  # SciPy gives a column for each member
            prior = _PRIOR_WEIGHT * (population**2).sum(axis=1)
            return np.asarray(np.log(errors(population) + _ROUNDING_ERROR) + prior)

        with closing(predictor):
            result = differential_evolution(
                costs,
                bounds=[(-limit, limit)] * len(self.constants),
                init=initial_population,
                maxiter=config.fit_generations,
                recombination=_CROSSOVER_PROBABILITY,
                tol=0,
                polish=False,
                vectorized=True,
                updating="deferred",
                rng=self.rng,
            )
            best_first = np.argsort(result.population_energies, kind="stable")
            self.log_factors = result.population[best_first]
            [best_error] = errors(self.log_factors[:1])
        return float(best_error) ** 0.5, predictor.simulated_steps

    def _task(self, log_factors: np.ndarray) -> Task | None:
        """Give one simulator's task, or None if the family does not allow its constants."""
        factors = dict(zip(self.constants, np.exp(log_factors).tolist(), strict=True))
        try:
            return self.nominal_task.scaled(factors)
        except EvergymError:
            return None

    @override
    def best_tasks(self, count: int) -> list[Task]:
        tasks = [self._task(member) for member in self.log_factors]
        return [task for task in tasks if task is not None][:count]

    @override
    def estimates(self) -> dict[str, float]:
        [best_task] = self.best_tasks(1)
        return {name: getattr(best_task, name) for name in self.constants}

    @override
    def state(self) -> dict[str, Any]:
        return {"logs": self.log_factors}

    @override
    def restore(self, state: dict[str, Any]) -> None:
        self.log_factors = state["logs"]


class _WindowPredictor:
    """Measures how well tasks predict short windows of steps, each from a recorded state.

    The windows are short because the errors of an unstable system grow exponentially. Each member
    of the population has a lane for each window.
    """

    def __init__(
        self,
        env: Environment,
        policy_network: Network,
        transitions: Transitions,
        window_starts: np.ndarray,
        config: EstimationExplorationConfig,
    ) -> None:
        self._nominal_task = env.task
        self._num_members = config.simulators
        self._num_windows = len(window_starts)
        self.simulated_steps = 0

        # These are by [step, window]. Steps past the end of a recording have no weight.
        steps_ahead = np.arange(config.window)[:, None]
        is_recorded = steps_ahead < transitions.consecutive_steps[window_starts]
        rows = np.where(is_recorded, window_starts + steps_ahead, window_starts)
        stds = transitions.next_observations.std(axis=0) + _MIN_STD
        self._weights = is_recorded[..., None] / stds
        self._targets = transitions.next_observations[rows]

        for_each_member = (self._num_members, 1)
        self._start_observations = np.tile(transitions.observations[window_starts], for_each_member)
        self._actions = [
            policy_network.actions(np.tile(transitions.actions[step_rows], for_each_member))
            for step_rows in rows
        ]

        num_lanes = self._num_members * self._num_windows
        self._reset_orders = np.full(num_lanes, RESET, np.uint8)
        self._step_orders = np.full(num_lanes, STEP, np.uint8)
        self._simulator = env.simulator(num_lanes)
        for lane in range(num_lanes):
            self._simulator.seed(lane, lane % self._num_windows)

    def mean_squared_errors(self, tasks: Sequence[Task | None]) -> np.ndarray:
        """Give each task's error, in variances of each observation. That of None is infinite."""
        simulator = self._simulator
        for member, task in enumerate(tasks):
            lanes = range(member * self._num_windows, (member + 1) * self._num_windows)
            simulator.set_tasks(lanes, self._nominal_task if task is None else task)
        simulator.advance(self._reset_orders, None)
        simulator.place(self._start_observations)

        squared_errors = np.zeros(self._num_members)
        for actions, targets, weights in zip(
            self._actions, self._targets, self._weights, strict=True
        ):
            simulator.advance(self._step_orders, actions)
            self.simulated_steps += len(self._step_orders)
            predictions = simulator.observations.reshape(self._num_members, self._num_windows, -1)
            errors = (predictions - targets) * weights
            squared_errors += np.einsum("mwo,mwo->m", errors, errors)

        means = squared_errors[: len(tasks)] / np.count_nonzero(self._weights)
        return np.where([task is None for task in tasks], np.inf, means)

    def close(self) -> None:
        self._simulator.close()
