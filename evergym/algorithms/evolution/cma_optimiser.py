"""CMA-ES as an inner optimiser. A climber is a search's start, first step size and state."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from pydantic import Field

from evergym.algorithms.evolution.cma_search import Search, SearchConfig
from evergym.core.optimiser import Climb, Optimiser, Stepped
from evergym.core.seeding import draw_seeds
from evergym.policies.config import NetworkConfig
from evergym.policies.policy import Policy
from evergym.rollout.jobs import Job
from evergym.rollout.rollout import Rollout

Climber = dict[str, Any]


class CMAOptimiserConfig(SearchConfig, NetworkConfig):
    episodes: int = Field(1, ge=1, le=10_000, description="in each evaluation of a candidate")


class CMAOptimiser(Optimiser):
    """CMA-ES. A search that is stuck begins again from its own mean."""

    Config = CMAOptimiserConfig
    config: CMAOptimiserConfig

    def __init__(self, config: Any, rollout: Rollout, rng: np.random.Generator) -> None:
        super().__init__(config, rollout, rng)
        self._zero = config.zero_policy(rollout)

    def first(self) -> Climber:
        return {"mean": self._zero.weights, "sigma": self.config.sigma, "search": None}

    def policy(self, climber: Climber) -> Policy:
        return replace(self._zero, weights=climber["mean"])

    def restarted(self, climber: Climber, share: float) -> Climber:
        return {"mean": climber["mean"], "sigma": share * self.config.sigma, "search": None}

    def _search(self, climber: Climber) -> Search:
        search = Search(self.config.replace(sigma=climber["sigma"]), climber["mean"], self.rng)
        if climber["search"]:
            search.restore(copy.deepcopy(climber["search"]))
        return search

    def step(self, climbs: Sequence[Climb]) -> list[Stepped]:
        searches, jobs, count = (
            [self._search(own.climber) for own in climbs],
            [],
            self.config.episodes,
        )
        for search, (_, task, start) in zip(searches, climbs, strict=True):
            seeds = draw_seeds(self.rng, count) if start is None else [start] * count
            policies = [replace(self._zero, weights=weights) for weights in search.ask()]
            jobs += [Job(policy, task, seed) for policy in policies for seed in seeds]
        scores, stepped = self.rollout.run(jobs), []
        for index, (search, climb) in enumerate(zip(searches, climbs, strict=True)):
            own = slice(*(n * search.population * count for n in (index, index + 1)))
            is_stuck = search.tell(scores.returns[own].reshape(-1, count).mean(axis=1))
            state = {"mean": search.mean, "search": None if is_stuck else search.state()}
            stepped.append(Stepped(climb.climber | state, int(scores.lengths[own].sum())))
        return stepped
