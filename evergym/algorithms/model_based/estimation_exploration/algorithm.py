"""The loop: evolve simulators on the recordings, evolve a controller in them, run it for real."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import Any, override

import numpy as np

from evergym.algorithms.evolution.cma_search import CMASearch, CMASearchConfig
from evergym.algorithms.model_based.estimation_exploration.config import (
    EstimationExplorationConfig,
)
from evergym.algorithms.model_based.estimation_exploration.equations import EquationSimulators
from evergym.algorithms.model_based.estimation_exploration.learned import LearnedSimulators
from evergym.algorithms.model_based.estimation_exploration.simulators import SimulatorPopulation
from evergym.algorithms.model_based.real_system import RealSystem
from evergym.core.algorithm import Agent, Algorithm
from evergym.core.seeding import draw_seeds
from evergym.policies.policy import Policy
from evergym.rollout.jobs import Job
from evergym.rollout.rollout import Rollout

_TEST_GENERATIONS = 8
_COMPARED_SIMULATORS = 8  # about this many, from across the population, measure disagreement
_SEARCH_PATIENCE = 12  # generations without progress before CMA-ES restarts


class EstimationExploration(Algorithm):
    """Learns a simulator from a few real episodes, and evolves the controller in it.

    Each iteration plays one real episode. It is a trial of the controller that does best in the
    simulators, or a test: an episode that is played only for what its recording teaches.
    """

    Config = EstimationExplorationConfig
    config: EstimationExplorationConfig
    report = "evergym.algorithms.model_based.estimation_exploration.report:sections"

    def __init__(
        self, config: EstimationExplorationConfig, rollout: Rollout, rng: np.random.Generator
    ) -> None:
        super().__init__(config, rollout, rng)
        self.real_system = RealSystem(rollout, rng)
        self.zero_policy = config.zero_policy(rollout)
        self.simulators: SimulatorPopulation
        if config.simulator == "equations":
            self.simulators = EquationSimulators(config, rollout.env, self.zero_policy.network, rng)
        else:
            self.simulators = LearnedSimulators(config, rollout.env, self.zero_policy.network, rng)
        self.simulated_rollout = Rollout(self.simulators.env, rollout.threads)
        self.horizon = min(config.horizon, rollout.env.max_steps or config.horizon)
        self.observation_scale = np.array(rollout.traits.observation_scale or 1)
        self.latest_weights = self.zero_policy.weights  # of the last trial
        self.best_weights = self.zero_policy.weights
        self.best_return = -math.inf

    @override
    def iterate(self) -> dict[str, Any]:
        metrics = {}
        self.simulated_rollout.steps = 0

        # Estimation: evolve the simulators to match everything that has been recorded.
        if self.real_system.episodes > 0:
            metrics["model_error"] = self._fit_simulators()

        # Exploration: evolve a controller in the simulators, and run it on the real system.
        if not self.simulators.best_tasks(1):  # there are none before the first recording
            metrics["test_return"], _ = self.real_system.play(self.zero_policy, explore=1)
        elif self._is_trial_due():
            self.latest_weights = self.evolve_controller()
            metrics["return"] = self._play_for_real(self.latest_weights)
        else:
            metrics["test_return"] = self._play_for_real(self.evolve_test())

        # A last fit lets the estimates use every episode.
        if self.finished:
            metrics["model_error"] = self._fit_simulators()

        # Simulated steps count towards the run's budget, as real ones do.
        self.rollout.steps += self.simulated_rollout.steps
        return {"real_episodes": self.real_system.episodes, **metrics}

    def _fit_simulators(self) -> float:
        """Fit the simulators to the recordings, and give the best one's error."""
        assert self.real_system.transitions is not None
        error, simulated_steps = self.simulators.fit(self.real_system.transitions)
        self.simulated_rollout.steps += simulated_steps
        return error

    def _is_trial_due(self) -> bool:
        """Tell whether the next real episode is a trial of the best controller, and not a test."""
        if self.config.tests == "best":
            return True
        next_episode = self.real_system.episodes + 1
        return next_episode % (self.config.tests_per_trial + 1) == 0

    def _play_for_real(self, weights: np.ndarray) -> float:
        """Play a real episode, and give its return. The run is finished if it solves the task."""
        episode_return, self.finished = self.real_system.play(self._policy(weights))
        if self.finished or episode_return >= self.best_return:
            self.best_weights = weights
            self.best_return = episode_return
        return episode_return

    def evolve_controller(self) -> np.ndarray:
        """Evolve the weights of a controller for a high mean return in the best simulators."""
        config = self.config
        tasks = self.simulators.best_tasks(config.judges)
        seeds = draw_seeds(self.rng, len(tasks))

        def fitness(candidates: np.ndarray) -> np.ndarray:
            scores = self.simulated_rollout.run_population(
                self.zero_policy, candidates, tasks, seeds, self.horizon, sums=True
            )
            # These are by [candidate, simulator, observation].
            sums_of_squares = scores.observation_sums[:, :, 1] / self.observation_scale**2
            mean_squares = sums_of_squares.mean(axis=2) / scores.lengths
            return np.asarray((scores.returns - config.calm * mean_squares).mean(axis=1))

        return self._maximise(fitness, config.generations)

    def evolve_test(self) -> np.ndarray:
        """Evolve the weights of a controller about whose episode the simulators disagree most."""
        all_tasks = self.simulators.best_tasks(self.config.simulators)
        stride = max(1, len(all_tasks) // _COMPARED_SIMULATORS)
        tasks = all_tasks[::stride]
        [seed] = draw_seeds(self.rng, 1)

        def disagreement(weights: np.ndarray) -> float:
            """Sum the predictions' standard deviation over the steps that all of them last."""
            policy = self._policy(weights)
            jobs = [Job(policy, task, seed) for task in tasks]
            episodes = self.simulated_rollout.record(jobs, self.config.test_steps)
            shortest = min(len(episode.observations) for episode in episodes)
            predictions = np.array([episode.observations[:shortest] for episode in episodes])
            return float((predictions / self.observation_scale).std(axis=0).sum())

        def fitness(candidates: np.ndarray) -> np.ndarray:
            return np.array([disagreement(weights) for weights in candidates])

        return self._maximise(fitness, _TEST_GENERATIONS)

    def _maximise(
        self, fitness: Callable[[np.ndarray], np.ndarray], generations: int
    ) -> np.ndarray:
        """Give the fittest weights that CMA-ES finds. `fitness` takes a row for each candidate.

        The search starts from scratch each time, so that a controller which failed is not tried
        again.
        """
        user_settings = self.config.model_dump(include={"population", "sigma"})
        search_config = CMASearchConfig(**user_settings, patience=_SEARCH_PATIENCE, growth=1)
        search = CMASearch(search_config, self.zero_policy.weights, self.rng)
        best_weights = self.zero_policy.weights
        best_score = -math.inf
        for _ in range(generations):
            candidates = search.ask()
            scores = fitness(candidates)
            if scores.max() > best_score:
                best_weights = candidates[scores.argmax()]
                best_score = scores.max()
            is_stuck = search.tell(scores)
            if is_stuck:
                search.restart()
        return best_weights

    def _policy(self, weights: np.ndarray) -> Policy:
        return replace(self.zero_policy, weights=weights)

    @override
    def agents(self) -> dict[str, Agent]:
        return {
            "best": self.real_system.agent(self._policy(self.best_weights)),
            "last": self.real_system.agent(self._policy(self.latest_weights)),
        }

    @override
    def assess(self, rng: np.random.Generator) -> dict[str, Any]:
        num_episodes = self.real_system.episodes
        result = "solved" if self.finished else "not solved"
        episodes = "episode" if num_episodes == 1 else "episodes"
        knowledge = "given" if self.config.simulator == "equations" else "without"
        return {
            "solved": self.finished,
            "real_episodes": num_episodes,
            "real_steps": self.real_system.steps,
            "simulator": self.config.simulator,
            "estimates": self.simulators.estimates(),
            "outcome": f"{result} in {num_episodes:,} real {episodes}, {knowledge} the equations",
        }

    @override
    def state(self) -> dict[str, Any]:
        return {
            "latest": self.latest_weights,
            "best": self.best_weights,
            "best_return": self.best_return,
            "real": self.real_system.state(),
            "simulators": self.simulators.state(),
        }

    @override
    def restore(self, state: dict[str, Any]) -> None:
        self.latest_weights = state["latest"]
        self.best_weights = state["best"]
        self.best_return = state["best_return"]
        self.real_system.restore(state["real"])
        self.simulators.restore(state["simulators"])
