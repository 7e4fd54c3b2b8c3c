"""Self-adaptive mutation of a policy's weights."""

from typing import Any

import numpy as np

from evergym.algorithms.evolution.direct_search import DirectConfig, DirectSearch
from evergym.algorithms.evolution.self_adaptive.strategy import (
    Population,
    StrategyConfig,
    breed,
    founders,
    select,
)
from evergym.rollout.rollout import Rollout


class SelfAdaptiveConfig(StrategyConfig, DirectConfig):
    pass


class SelfAdaptiveES(DirectSearch):
    """An evolution strategy in which each individual evolves its own mutation distribution."""

    Config = SelfAdaptiveConfig
    config: SelfAdaptiveConfig

    def __init__(
        self, config: SelfAdaptiveConfig, rollout: Rollout, rng: np.random.Generator
    ) -> None:
        super().__init__(config, rollout, rng)
        self.parents = founders(config, self.zero.weights)

    def iterate(self) -> dict[str, Any]:
        children = breed(self.config, self.parents, self.rng)
        returns, metrics = self.evaluate(children.positions)
        self.parents = select(self.config, children, returns)
        return {**metrics, "sigma": np.exp(self.parents.log_sigmas.mean())}

    def centre(self) -> np.ndarray:
        return np.asarray(self.parents.positions.mean(axis=0))

    def state(self) -> dict[str, Any]:
        return {**super().state(), "parents": self.parents}

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.parents = Population(*state["parents"])
