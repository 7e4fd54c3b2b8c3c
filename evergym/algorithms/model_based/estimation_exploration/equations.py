"""Simulators that have the family's equations, and differ in its constants."""

from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np

from evergym.algorithms.model_based.estimation_exploration.config import EEConfig
from evergym.algorithms.model_based.real_system import Transitions
from evergym.core.environment import Environment
from evergym.core.errors import EvergymError, unknown_name_error
from evergym.core.simulator import RESET, STEP
from evergym.core.task import Task
from evergym.policies.network import Network

_MAX_WINDOWS = 256
_PRIOR = 1e-4  # pulls constants that the recordings leave open towards their nominal values
_EXACT = 1e-12  # a mean squared error this small is rounding


class Equations:
    """A population of tasks. Each is the nominal one, with the log of a factor on each constant."""

    def __init__(
        self, config: EEConfig, env: Environment, network: Network, rng: np.random.Generator
    ) -> None:
        self.config, self.network, self.rng = config, network, rng
        self.nominal = env.nominal or Task()
        # Wrappers are part of the real world, which the equations know nothing of.
        self.env = replace(env, task=self.nominal, wrap=())
        self.names = config.unknown or self.nominal.constants
        for name in self.names:
            if name not in self.nominal.constants:
                raise unknown_name_error("constant", name, self.nominal.constants)
        try:
            if not self.names:
                raise EvergymError("its task has no constants")
            with closing(self.env.simulator()) as probe:
                probe.advance(np.array([RESET], np.uint8), None)
                probe.place(probe.observations.copy())
        except EvergymError as error:
            raise EvergymError(
                f"cannot fit the equations of {env.id}: {error}; try --simulator learned"
            ) from None
        self.limit = np.log(config.reach)
        # The first population fans out from the nominal task to the limits.
        shares = np.linspace(0, self.limit, config.simulators)[:, None]
        self.logs = shares * rng.uniform(-1, 1, (config.simulators, len(self.names)))

    def _task(self, logs: np.ndarray) -> Task | None:
        try:
            return self.nominal.scaled(dict(zip(self.names, np.exp(logs).tolist(), strict=True)))
        except EvergymError:  # the family does not allow it
            return None

    def tasks(self, count: int) -> list[Task]:
        """The best first. With nothing recorded, that is the nominal task."""
        allowed = [task for task in map(self._task, self.logs) if task is not None]
        return allowed[:count]

    def fit(self, data: Transitions) -> tuple[float, int]:
        """Evolve the constants, to predict short windows that start from recorded states.

        Gives the best one's error, in deviations of each observation, and the steps simulated.
        """
        from scipy.optimize import differential_evolution

        config, starts = self.config, np.arange(len(data.before))
        if len(starts) > _MAX_WINDOWS:
            starts = self.rng.choice(starts, _MAX_WINDOWS, replace=False)
        ahead = np.arange(config.window)[:, None]
        valid = ahead < data.remaining[starts]
        rows = np.where(valid, starts + ahead, starts)
        size, members = len(starts), config.simulators
        weights = valid[..., None] / (data.after.std(axis=0) + 1e-6)
        begin = np.tile(data.before[starts], (members, 1))
        pushes = [self.network.actions(np.tile(data.actions[own], (members, 1))) for own in rows]
        reset, step = (np.full(members * size, order, np.uint8) for order in (RESET, STEP))

        simulated = 0

        def errors(population: np.ndarray) -> np.ndarray:
            nonlocal simulated
            simulated += members * size * config.window
            tasks, total = [self._task(logs) for logs in population], np.zeros(members)
            for index, task in enumerate(tasks):
                lanes = range(index * size, (index + 1) * size)
                simulator.set_tasks(lanes, task or self.nominal)
            simulator.advance(reset, None)
            simulator.place(begin)
            for actions, own, weight in zip(pushes, rows, weights, strict=True):
                simulator.advance(step, actions)
                misses = (
                    simulator.observations.reshape(members, size, -1) - data.after[own]
                ) * weight
                total += np.einsum("mwi,mwi->m", misses, misses)
            total = total[: len(tasks)] / np.count_nonzero(weights)
            return np.where([task is None for task in tasks], np.inf, total)

        def cost(columns: np.ndarray) -> np.ndarray:
            logs = columns.T
            return np.asarray(np.log(errors(logs) + _EXACT) + _PRIOR * (logs**2).sum(axis=1))

        # Half start afresh, or a population that has converged could not follow new evidence.
        first = self.logs.copy()
        first[members // 2 :] = self.rng.uniform(
            -self.limit, self.limit, first[members // 2 :].shape
        )
        with closing(self.env.simulator(members * size)) as simulator:
            for lane in range(members * size):
                simulator.seed(lane, lane % size)
            found = differential_evolution(
                cost,
                [(-self.limit, self.limit)] * len(self.names),
                init=first,
                maxiter=config.fit_generations,
                recombination=0.9,
                tol=0,
                polish=False,
                vectorized=True,
                updating="deferred",
                rng=self.rng,
            )
            self.logs = found.population[np.argsort(found.population_energies, kind="stable")]
            error = float(errors(self.logs[:1])[0])
        return error**0.5, simulated

    def estimates(self) -> dict[str, float]:
        return {name: getattr(self.tasks(1)[0], name) for name in self.names}

    def state(self) -> dict[str, Any]:
        return {"logs": self.logs}

    def restore(self, state: dict[str, Any]) -> None:
        self.logs = state["logs"]
