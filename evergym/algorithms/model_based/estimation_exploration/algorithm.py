"""The loop: evolve simulators on the recordings, evolve a controller in them, run it for real."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from evergym.algorithms.evolution.cma_search import Search, SearchConfig
from evergym.algorithms.model_based.estimation_exploration.config import EEConfig
from evergym.algorithms.model_based.estimation_exploration.equations import Equations
from evergym.algorithms.model_based.estimation_exploration.learned import Learned
from evergym.algorithms.model_based.real_system import RealSystem
from evergym.core.algorithm import Agent, Algorithm
from evergym.core.seeding import draw_seeds
from evergym.policies.policy import Policy
from evergym.rollout.jobs import Job
from evergym.rollout.rollout import Rollout

_TEST_GENERATIONS = 8
_JURY = 8  # simulators, from across the population, whose disagreement is measured
_PATIENCE = 12


class EstimationExploration(Algorithm):
    """Learns a simulator from a few real episodes, and evolves the controller in it."""

    Config = EEConfig
    config: EEConfig

    def __init__(self, config: EEConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        super().__init__(config, rollout, rng)
        self.real, self.zero = RealSystem(rollout, rng), config.zero_policy(rollout)
        kind = Equations if config.simulator == "equations" else Learned
        self.simulators = kind(config, rollout.env, self.zero.network, rng)
        self.horizon = min(config.horizon, rollout.env.max_steps or config.horizon)
        self.imagined = Rollout(self.simulators.env, rollout.threads)
        self.scale = np.array(rollout.traits.observation_scale or 1)
        self.latest = self.best = self.zero.weights
        self.best_return = -math.inf

    def _policy(self, weights: np.ndarray) -> Policy:
        return replace(self.zero, weights=weights)

    def _evolve(self, fitness: Callable[[np.ndarray], np.ndarray], generations: int) -> np.ndarray:
        """From scratch each time, so that a controller which failed is not tried again."""
        own = self.config.model_dump(include={"population", "sigma"})
        settings = SearchConfig(**own, patience=_PATIENCE, growth=1)
        search = Search(settings, self.zero.weights, self.rng)
        best, most = self.zero.weights, -math.inf
        for _ in range(generations):
            candidates = search.ask()
            scores = fitness(candidates)
            if scores.max() > most:
                best, most = candidates[scores.argmax()], scores.max()
            if search.tell(scores):
                search.restart()
        return best

    def evolve_controller(self) -> np.ndarray:
        tasks = self.simulators.tasks(self.config.judges)
        seeds, calm = draw_seeds(self.rng, len(tasks)), self.config.calm

        def fitness(weights: np.ndarray) -> np.ndarray:
            scores = self.imagined.run_population(
                self.zero, weights, tasks, seeds, self.horizon, sums=True
            )
            unrest = (scores.observation_sums[:, :, 1] / self.scale**2).mean(
                axis=2
            ) / scores.lengths
            return np.asarray((scores.returns - calm * unrest).mean(axis=1))

        return self._evolve(fitness, self.config.generations)

    def evolve_test(self) -> np.ndarray:
        everyone = self.simulators.tasks(self.config.simulators)
        tasks, [seed] = everyone[:: max(1, len(everyone) // _JURY)], draw_seeds(self.rng, 1)

        def disagreement(weights: np.ndarray) -> float:
            """The spread of the predictions, summed over the steps that all of them last."""
            policy = self._policy(weights)
            jobs = [Job(policy, task, seed) for task in tasks]
            paths = [e.observations for e in self.imagined.record(jobs, self.config.test_steps)]
            shared = np.array([path[: min(map(len, paths))] for path in paths])
            return float((shared / self.scale).std(axis=0).sum())

        def fitness(weights: np.ndarray) -> np.ndarray:
            return np.array([disagreement(own) for own in weights])

        return self._evolve(fitness, _TEST_GENERATIONS)

    def iterate(self) -> dict[str, Any]:
        """One real episode."""
        config, real, metrics, self.imagined.steps = self.config, self.real, {}, 0
        if real.data is not None:
            metrics["model_error"], self.imagined.steps = self.simulators.fit(real.data)
        is_trial = config.tests == "best" or (real.episodes + 1) % (config.tests_per_trial + 1) == 0
        if not self.simulators.tasks(1):
            metrics["test_return"], _ = real.play(self.zero, explore=1)
        else:
            weights = self.evolve_controller() if is_trial else self.evolve_test()
            score, self.finished = real.play(self._policy(weights))
            metrics["return" if is_trial else "test_return"] = score
            if is_trial:
                self.latest = weights
            if self.finished or score >= self.best_return:
                self.best, self.best_return = weights, score
        if self.finished and real.data is not None:  # so that the estimates use every episode
            metrics["model_error"], steps = self.simulators.fit(real.data)
            self.imagined.steps += steps
        self.rollout.steps += self.imagined.steps
        return {"real_episodes": real.episodes, **metrics}

    def agents(self) -> dict[str, Agent]:
        weights = {"best": self.best, "last": self.latest}
        return {name: self.real.agent(self._policy(own)) for name, own in weights.items()}

    def assess(self, rng: np.random.Generator) -> dict[str, Any]:
        count, given = self.real.episodes, self.config.simulator == "equations"
        return {
            "solved": self.finished,
            "real_episodes": count,
            "real_steps": self.real.steps,
            "simulator": self.config.simulator,
            "estimates": self.simulators.estimates(),
            "outcome": f"{'solved' if self.finished else 'not solved'} in {count:,} real "
            f"episode{'s' * (count != 1)}, {'given' if given else 'without'} the equations",
        }

    def state(self) -> dict[str, Any]:
        own = {name: getattr(self, name) for name in ("latest", "best", "best_return")}
        return {**own, "real": self.real.state(), "simulators": self.simulators.state()}

    def restore(self, state: dict[str, Any]) -> None:
        self.latest, self.best, self.best_return = (
            state["latest"],
            state["best"],
            state["best_return"],
        )
        self.real.restore(state["real"])
        self.simulators.restore(state["simulators"])
