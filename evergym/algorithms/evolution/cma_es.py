"""CMA-ES (Hansen and Ostermeier 2001) on a policy's weights, with restarts."""

from typing import Any, override

import numpy as np

from evergym.algorithms.evolution.cma_search import CMASearch, CMASearchConfig
from evergym.algorithms.evolution.direct_search import DirectSearch, DirectSearchConfig
from evergym.rollout.rollout import Rollout


class CMAESConfig(CMASearchConfig, DirectSearchConfig):
    """The settings of CMA-ES: those of the policy and its evaluation, and those of the search."""


class CMAES(DirectSearch):
    """CMA-ES with restarts, for MLP and recurrent policies on any environment."""

    Config = CMAESConfig

    def __init__(self, config: CMAESConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        super().__init__(config, rollout, rng)
        self.search = CMASearch(config, self.zero_policy.weights, rng)
        self.median_return = 0.0  # of the latest generation
        # A restart must not lose what was learned. So of the searches that were abandoned, the
        # final mean of the best is kept, with the median return of its last generation.
        self.kept_mean: np.ndarray | None = None
        self.kept_median_return = 0.0

    @override
    def iterate(self) -> dict[str, Any]:
        search = self.search
        candidates = search.ask()
        returns, metrics = self.evaluate(candidates)
        is_stuck = search.tell(returns)
        self.median_return = float(np.median(returns))
        metrics |= {"sigma": search.sigma, "restarts": search.restarts}

        if is_stuck and not self.finished:
            if self.kept_mean is None or self.median_return > self.kept_median_return:
                self.kept_mean = search.mean
                self.kept_median_return = self.median_return
            search.restart()
        return metrics

    @override
    def mean_weights(self) -> np.ndarray:
        if self.kept_mean is None or self.median_return > self.kept_median_return:
            return self.search.mean
        return self.kept_mean

    @override
    def state(self) -> dict[str, Any]:
        return {
            **super().state(),
            "search": self.search.state(),
            "kept": self.kept_mean,
            "medians": [self.kept_median_return, self.median_return],
        }

    @override
    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.search.restore(state["search"])
        self.kept_mean = state["kept"]
        self.kept_median_return, self.median_return = state["medians"]
