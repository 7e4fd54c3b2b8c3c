"""Direct policy search: score a generation of weights, keep the best, and test the champion."""

from abc import abstractmethod
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from evergym.core.algorithm import Agent, Algorithm
from evergym.core.seeding import draw_seeds
from evergym.core.settings import OneOrMore
from evergym.policies.config import NetworkConfig
from evergym.policies.policy import Policy
from evergym.rollout.rollout import Rollout

_PLAYOFF_EPISODES = 30


class DirectConfig(NetworkConfig):
    episodes: int = Field(1, ge=1, le=10_000, description="in each evaluation of a candidate")
    until: Annotated[tuple[str, ...], OneOrMore] = Field(
        (), description="suites for each generation's best; the run ends when it passes them all"
    )


class DirectSearch(Algorithm):
    """A subclass says how generations are bred."""

    config: DirectConfig

    def __init__(self, config: DirectConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        super().__init__(config, rollout, rng)
        self.zero = config.zero_policy(rollout)
        self.suites = {name: rollout.env.task.suite(name) for name in config.until}
        self.evaluations = 0
        self.best = self.zero.weights
        self.best_return: float | None = None
        self.passed: dict[str, int] = {}

    @abstractmethod
    def centre(self) -> np.ndarray:
        """The weights in the middle of the population."""

    def evaluate(self, weights: np.ndarray) -> tuple[np.ndarray, dict[str, Any]]:
        """Each candidate's mean return, on the same fresh episodes, and metrics."""
        seeds = draw_seeds(self.rng, self.config.episodes)
        tasks = [self.rollout.env.task] * len(seeds)
        returns = self.rollout.run_population(self.zero, weights, tasks, seeds).returns.mean(axis=1)
        self.evaluations += len(weights)
        champion, most = weights[returns.argmax()].astype(np.float32), float(returns.max())
        self.finished = bool(self.suites) and self._passes(champion)
        if self.finished or self.best_return is None or most > self.best_return:
            self.best, self.best_return = champion, most
        metrics = {"best_return": most, "mean_return": returns.mean()}
        return returns, {"evaluations": self.evaluations, **metrics}

    def _passes(self, weights: np.ndarray) -> bool:
        counts = {}
        for name, (tasks, limit, needed, _) in self.suites.items():
            seeds = draw_seeds(self.rng, len(tasks))
            scores = self.rollout.run_population(self.zero, weights[None], tasks, seeds, limit)
            counts[name] = int(scores.successes.sum())
            if counts[name] < needed:
                return False
        self.passed = counts
        return True

    def _policy(self, weights: np.ndarray) -> Policy:
        return replace(self.zero, weights=weights.astype(np.float32))

    def agents(self) -> dict[str, Agent]:
        weights = {"mean": self.centre(), "best": self.best}
        names = reversed(weights) if self.finished else weights
        return {name: Agent(self._policy(weights[name]), self.rollout.env.task) for name in names}

    def assess(self, rng: np.random.Generator) -> dict[str, Any]:
        found: dict[str, Any] = {"evaluations": self.evaluations}
        if not self.finished:
            # Where episodes vary, the best return ever seen was probably luck.
            seeds, both = draw_seeds(rng, _PLAYOFF_EPISODES), np.array([self.centre(), self.best])
            tasks = [self.rollout.env.task] * len(seeds)
            mean, best = self.rollout.run_population(self.zero, both, tasks, seeds).returns.mean(1)
            found["policy"] = "mean" if mean > best else "best"
        if self.suites:
            tests = ", ".join(
                f"{k} {n} of {len(self.suites[k].tasks)}" for k, n in self.passed.items()
            )
            outcome = f"solved after {self.evaluations:,} evaluations ({tests})"
            if not self.finished:
                outcome = f"not solved in {self.evaluations:,} evaluations"
            found |= {"solved": self.finished, "suites": self.passed, "outcome": outcome}
        return found

    def state(self) -> dict[str, Any]:
        return {
            name: getattr(self, name) for name in ("evaluations", "best", "best_return", "passed")
        }

    def restore(self, state: dict[str, Any]) -> None:
        for name in DirectSearch.state(self):
            setattr(self, name, state[name])
