"""CMA-ES as an inner optimiser, such as the one that trains each of POET's pairs."""

import copy
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, TypedDict, override

import numpy as np
from pydantic import Field

from evergym.algorithms.evolution.cma_search import CMASearch, CMASearchConfig
from evergym.core.optimiser import Climb, Optimiser, Stepped
from evergym.core.seeding import draw_seeds
from evergym.policies.config import NetworkConfig
from evergym.policies.policy import Policy
from evergym.rollout.jobs import Job
from evergym.rollout.rollout import Rollout


class CMAState(TypedDict):
    """One agent under CMA-ES. A checkpoint holds it as it is."""

    mean: np.ndarray
    """The mean of the search distribution, which is the agent's weights."""

    sigma: float
    """The step size with which a search begins."""

    search: dict[str, Any] | None
    """The state of the search under way, or None if the next step is to begin a new one."""


class CMAOptimiserConfig(CMASearchConfig, NetworkConfig):
    """The settings of CMA-ES as an inner optimiser."""

    episodes: int = Field(
        1, ge=1, le=10_000, description="the number of episodes in each evaluation of a candidate"
    )


class CMAOptimiser(Optimiser):
    """CMA-ES. A search that is stuck begins again from its own mean."""

    Config = CMAOptimiserConfig
    config: CMAOptimiserConfig

    def __init__(
        self, config: CMAOptimiserConfig, rollout: Rollout, rng: np.random.Generator
    ) -> None:
        super().__init__(config, rollout, rng)
        self._zero_policy = config.zero_policy(rollout)

    @override
    def first(self) -> CMAState:
        return CMAState(mean=self._zero_policy.weights, sigma=self.config.sigma, search=None)

    @override
    def policy(self, state: CMAState) -> Policy:
        return replace(self._zero_policy, weights=state["mean"])

    @override
    def restarted(self, state: CMAState, share: float) -> CMAState:
        return CMAState(mean=state["mean"], sigma=share * self.config.sigma, search=None)

    @override
    def step(self, climbs: Sequence[Climb]) -> list[Stepped]:
        num_episodes = self.config.episodes
        states = [state for state, _, _ in climbs]
        searches = [self._resume_search(state) for state in states]

        # Sample a generation from each search, and play them all in one rollout.
        jobs = []
        for search, (_, task, start_seed) in zip(searches, climbs, strict=True):
            if start_seed is None:
                seeds = draw_seeds(self.rng, num_episodes)
            else:
                seeds = [start_seed] * num_episodes
            for weights in search.ask():
                policy = replace(self._zero_policy, weights=weights)
                jobs += [Job(policy, task, seed) for seed in seeds]
        scores = self.rollout.run(jobs)

        # Update each search with the mean returns of its candidates.
        results = []
        for index, (search, state) in enumerate(zip(searches, states, strict=True)):
            num_jobs = search.population * num_episodes
            episodes = slice(index * num_jobs, (index + 1) * num_jobs)
            mean_returns = scores.returns[episodes].reshape(-1, num_episodes).mean(axis=1)
            is_stuck = search.tell(mean_returns)
            next_state = CMAState(
                mean=search.mean, sigma=state["sigma"], search=None if is_stuck else search.state()
            )
            results.append(Stepped(next_state, int(scores.lengths[episodes].sum())))
        return results

    def _resume_search(self, state: CMAState) -> CMASearch:
        """Give the agent's search, or a new one. It is a copy, as a state must never change."""
        search = CMASearch(self.config.replace(sigma=state["sigma"]), state["mean"], self.rng)
        if state["search"] is not None:
            search.restore(copy.deepcopy(state["search"]))
        return search
