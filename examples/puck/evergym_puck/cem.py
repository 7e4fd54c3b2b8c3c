"""An algorithm. Its settings become flags; the runner adds budgets, checkpoints and the report."""

from typing import Any, override

import numpy as np
from pydantic import Field

import evergym

EXTRA_STD = 0.01  # keeps the search from collapsing too early


class Config(evergym.Settings):
    """The settings of the cross-entropy method."""

    population: int = Field(
        64, ge=4, le=100_000, description="the number of policies in each iteration"
    )
    elite: float = Field(
        0.25, gt=0, le=1, description="the share of best policies that the next are drawn around"
    )
    episodes: int = Field(
        4, ge=1, le=1000, description="the number of episodes that score each policy"
    )


class CEM(evergym.Algorithm):
    """The cross-entropy method, on a linear policy."""

    Config = Config
    report = "evergym_puck.report:cem_sections"

    def __init__(self, config: Config, rollout: evergym.Rollout, rng: np.random.Generator):
        super().__init__(config, rollout, rng)
        self.network = evergym.Network(rollout.observation_space, rollout.action_space, hidden=())
        self.mean = np.zeros(self.network.num_weights)
        self.spread = np.ones(self.network.num_weights)  # each weight's standard deviation

    @override
    def iterate(self) -> dict[str, Any]:
        config = self.config
        population = self.rng.normal(self.mean, self.spread, (config.population, self.mean.size))

        # Every policy plays the same episodes, so that luck does not decide their ranks.
        policy, task = self.agents()["default"]
        seeds = self.rng.integers(2**63, size=config.episodes)
        scores = self.rollout.run_population(policy, population, [task] * len(seeds), seeds)
        returns = scores.returns.mean(axis=1)

        elite = population[returns >= np.quantile(returns, 1 - config.elite)]
        self.mean = elite.mean(axis=0)
        self.spread = elite.std(axis=0) + EXTRA_STD
        return {"mean_return": returns.mean(), "spread": self.spread.mean()}

    @override
    def agents(self) -> dict[str, evergym.Agent]:
        policy = evergym.Policy(self.network, self.mean)
        return {"default": evergym.Agent(policy, self.rollout.env.task)}

    @override
    def state(self) -> dict[str, Any]:
        return {"mean": self.mean, "spread": self.spread}

    @override
    def restore(self, state: dict[str, Any]) -> None:
        self.mean = state["mean"]
        self.spread = state["spread"]
