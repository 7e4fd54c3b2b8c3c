"""An algorithm. Its settings become flags; the runner adds budgets, checkpoints and the report."""

from typing import Any

import numpy as np
from pydantic import Field

import evergym


class Config(evergym.Settings):
    population: int = Field(64, ge=4, le=100_000, description="policies in an iteration")
    elite: float = Field(0.25, gt=0, le=1, description="the share that the next are drawn around")
    episodes: int = Field(4, ge=1, le=1000, description="for each policy")


class CEM(evergym.Algorithm):
    """The cross-entropy method, on a linear policy."""

    Config = Config

    def __init__(self, config: Config, rollout: evergym.Rollout, rng: np.random.Generator):
        super().__init__(config, rollout, rng)
        self.network = evergym.Network(rollout.observation_space, rollout.action_space, hidden=())
        self.mean, self.spread = np.zeros(size := self.network.num_weights), np.ones(size)

    def iterate(self) -> dict[str, Any]:
        config, (policy, task) = self.config, self.agents()["default"]
        weights = self.rng.normal(self.mean, self.spread, (config.population, self.mean.size))
        seeds = self.rng.integers(2**63, size=config.episodes)
        scores = self.rollout.run_population(policy, weights, [task] * len(seeds), seeds)
        returns = scores.returns.mean(axis=1)
        elite = weights[returns >= np.quantile(returns, 1 - config.elite)]
        self.mean, self.spread = elite.mean(axis=0), elite.std(axis=0) + 0.01
        return {"mean_return": returns.mean(), "spread": self.spread.mean()}

    def agents(self) -> dict[str, evergym.Agent]:
        policy = evergym.Policy(self.network, self.mean)
        return {"default": evergym.Agent(policy, self.rollout.env.task)}

    def state(self) -> dict[str, Any]:
        return {"mean": self.mean, "spread": self.spread}

    def restore(self, state: dict[str, Any]) -> None:
        self.mean, self.spread = state["mean"], state["spread"]
