"""Direct policy search: score a generation of weights, keep the best, and test the champion."""

from abc import abstractmethod
from dataclasses import replace
from typing import Annotated, Any, override

import numpy as np
from pydantic import Field

from evergym.core.algorithm import Agent, Algorithm
from evergym.core.seeding import draw_seeds
from evergym.core.settings import OneOrMore
from evergym.policies.config import NetworkConfig
from evergym.rollout.rollout import Rollout

_FINAL_EPISODES = 30  # on which the population's mean is compared with the best candidate


class DirectSearchConfig(NetworkConfig):
    """The settings of the policy whose weights are searched, and of its evaluation."""

    episodes: int = Field(
        1, ge=1, le=10_000, description="the number of episodes in each evaluation of a candidate"
    )
    until: Annotated[tuple[str, ...], OneOrMore] = Field(
        (),
        description="the suites that test each generation's best candidate; "
        "the run ends when one passes them all",
    )


class DirectSearch(Algorithm):
    """Searches a policy's weights by their returns. A subclass breeds the generations."""

    config: DirectSearchConfig

    def __init__(
        self, config: DirectSearchConfig, rollout: Rollout, rng: np.random.Generator
    ) -> None:
        super().__init__(config, rollout, rng)
        self.zero_policy = config.zero_policy(rollout)
        self.suites = {name: rollout.env.task.suite(name) for name in config.until}
        self.evaluations = 0
        self.best_weights = self.zero_policy.weights
        self.best_return: float | None = None
        self.suite_successes: dict[str, int] = {}  # of the candidate that passed every suite

    @abstractmethod
    def mean_weights(self) -> np.ndarray:
        """Give the weights in the middle of the population."""

    def evaluate(self, candidates: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
        """Score a generation, keep its champion if that is the best so far, and test it.

        The run is finished once a champion passes every suite in `until`.

        Args:
            candidates: A row of weights for each candidate.

        Returns:
            Each candidate's mean return, and the generation's metrics.
        """
        returns = self._mean_returns(candidates, draw_seeds(self.rng, self.config.episodes))
        self.evaluations += len(candidates)
        champion = candidates[returns.argmax()].astype(np.float32)
        champion_return = float(returns.max())
        self.finished = bool(self.suites) and self._passes_suites(champion)
        if self.finished or self.best_return is None or champion_return > self.best_return:
            self.best_weights = champion
            self.best_return = champion_return
        metrics = {
            "evaluations": self.evaluations,
            "best_return": champion_return,
            "mean_return": returns.mean(),
        }
        return returns, metrics

    def _mean_returns(self, candidates: np.ndarray, seeds: list[int]) -> np.ndarray:
        """Give each candidate's mean return. All of them play the same episodes."""
        tasks = [self.rollout.env.task] * len(seeds)
        scores = self.rollout.run_population(self.zero_policy, candidates, tasks, seeds)
        return np.asarray(scores.returns.mean(axis=1))

    def _passes_suites(self, weights: np.ndarray) -> bool:
        """Play the suites in turn until one is failed. If none is, note the successes in each."""
        successes = {}
        for name, suite in self.suites.items():
            seeds = draw_seeds(self.rng, len(suite.tasks))
            scores = self.rollout.run_population(
                self.zero_policy, weights[None], suite.tasks, seeds, suite.max_steps
            )
            successes[name] = int(scores.successes.sum())
            if successes[name] < suite.needed:
                return False
        self.suite_successes = successes
        return True

    def _agent(self, weights: np.ndarray) -> Agent:
        policy = replace(self.zero_policy, weights=weights.astype(np.float32))
        return Agent(policy, self.rollout.env.task)

    @override
    def agents(self) -> dict[str, Agent]:
        mean = self._agent(self.mean_weights())
        best = self._agent(self.best_weights)
        if self.finished:  # the candidate that passed the suites is the default
            return {"best": best, "mean": mean}
        return {"mean": mean, "best": best}

    @override
    def assess(self, rng: np.random.Generator) -> dict[str, Any]:
        summary: dict[str, Any] = {"evaluations": self.evaluations}
        if not self.finished:
            # Where episodes vary, the best return ever seen was probably luck, so test it anew.
            finalists = np.array([self.mean_weights(), self.best_weights])
            seeds = draw_seeds(rng, _FINAL_EPISODES)
            return_of_mean, return_of_best = self._mean_returns(finalists, seeds)
            summary["policy"] = "mean" if return_of_mean > return_of_best else "best"
        if self.suites:
            summary["solved"] = self.finished
            summary["suites"] = self.suite_successes
            summary["outcome"] = self._describe_outcome()
        return summary

    def _describe_outcome(self) -> str:
        if not self.finished:
            return f"not solved in {self.evaluations:,} evaluations"
        results = ", ".join(
            f"{name} {successes} of {len(self.suites[name].tasks)}"
            for name, successes in self.suite_successes.items()
        )
        return f"solved after {self.evaluations:,} evaluations ({results})"

    @override
    def state(self) -> dict[str, Any]:
        return {
            "evaluations": self.evaluations,
            "best": self.best_weights,
            "best_return": self.best_return,
            "passed": self.suite_successes,
        }

    @override
    def restore(self, state: dict[str, Any]) -> None:
        self.evaluations = state["evaluations"]
        self.best_weights = state["best"]
        self.best_return = state["best_return"]
        self.suite_successes = state["passed"]
