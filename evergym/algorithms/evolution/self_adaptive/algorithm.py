"""Self-adaptive mutation of a policy's weights."""

from typing import Any, override

import numpy as np

from evergym.algorithms.evolution.direct_search import DirectSearch, DirectSearchConfig
from evergym.algorithms.evolution.self_adaptive.strategy import (
    Population,
    StrategyConfig,
    breed,
    initial_parents,
    select,
)
from evergym.rollout.rollout import Rollout


class SelfAdaptiveConfig(StrategyConfig, DirectSearchConfig):
    """The settings of the policy and its evaluation, and those of the evolution strategy."""


class SelfAdaptiveES(DirectSearch):
    """An evolution strategy in which each individual evolves its own mutation distribution."""

    Config = SelfAdaptiveConfig
    config: SelfAdaptiveConfig

    def __init__(
        self, config: SelfAdaptiveConfig, rollout: Rollout, rng: np.random.Generator
    ) -> None:
        super().__init__(config, rollout, rng)
        self.parents = initial_parents(config, self.zero_policy.weights)

    @override
    def iterate(self) -> dict[str, Any]:
        children = breed(self.config, self.parents, self.rng)
        returns, metrics = self.evaluate(children.positions)
        self.parents = select(self.config, children, returns)
        return {**metrics, "sigma": np.exp(self.parents.log_sigmas.mean())}

    @override
    def mean_weights(self) -> np.ndarray:
        return np.asarray(self.parents.positions.mean(axis=0))

    @override
    def state(self) -> dict[str, Any]:
        return {**super().state(), "parents": self.parents}

    @override
    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.parents = Population(*state["parents"])
