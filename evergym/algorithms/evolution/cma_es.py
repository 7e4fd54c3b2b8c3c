"""CMA-ES (Hansen and Ostermeier 2001) on a policy's weights, with restarts."""

from typing import Any

import numpy as np

from evergym.algorithms.evolution.cma_search import Search, SearchConfig
from evergym.algorithms.evolution.direct_search import DirectConfig, DirectSearch
from evergym.rollout.rollout import Rollout


class CMAConfig(SearchConfig, DirectConfig):
    pass


class CMAES(DirectSearch):
    """CMA-ES with restarts, for MLP and recurrent policies on any environment."""

    Config = CMAConfig

    def __init__(self, config: CMAConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        super().__init__(config, rollout, rng)
        self.search = Search(config, self.zero.weights, rng)
        # A restart must not lose what was learned: the best end of a start, and its median return.
        self.kept: np.ndarray | None = None
        self.kept_median = self.median = 0.0

    def iterate(self) -> dict[str, Any]:
        search = self.search
        returns, metrics = self.evaluate(search.ask())
        stuck, self.median = search.tell(returns), float(np.median(returns))
        metrics |= {"sigma": search.sigma, "restarts": search.restarts}
        if stuck and not self.finished:
            if self.kept is None or self.median > self.kept_median:
                self.kept, self.kept_median = search.mean, self.median
            search.restart()
        return metrics

    def centre(self) -> np.ndarray:
        if self.kept is None or self.median > self.kept_median:
            return self.search.mean
        return self.kept

    def state(self) -> dict[str, Any]:
        medians = [self.kept_median, self.median]
        return {
            **super().state(),
            "search": self.search.state(),
            "kept": self.kept,
            "medians": medians,
        }

    def restore(self, state: dict[str, Any]) -> None:
        super().restore(state)
        self.search.restore(state["search"])
        self.kept, (self.kept_median, self.median) = state["kept"], state["medians"]
