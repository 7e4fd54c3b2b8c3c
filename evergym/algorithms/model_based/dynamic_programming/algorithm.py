"""The loop: count, solve, attempt."""

import math
from typing import Any

import numpy as np
from gymnasium import spaces

from evergym.algorithms.model_based.dynamic_programming.config import DPConfig
from evergym.algorithms.model_based.real_system import RealSystem, Transitions
from evergym.core.algorithm import Agent, Algorithm
from evergym.core.errors import EvergymError
from evergym.policies.network import Network
from evergym.policies.policy import Policy
from evergym.rollout.rollout import Rollout

MAX_INPUTS = 12
MAX_PAIRS = 200_000  # of a cell and an action


class DynamicProgramming(Algorithm):
    """Learns a discretised MDP from attempts, and solves it by value iteration."""

    Config = DPConfig
    config: DPConfig

    def __init__(self, config: DPConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        super().__init__(config, rollout, rng)
        seen, actions, name = rollout.observation_space, rollout.action_space, rollout.env.id
        if not isinstance(actions, spaces.Discrete):
            raise EvergymError(
                f"dynamic-programming needs Discrete actions, and {name} has {actions}"
            )
        if not isinstance(seen, spaces.Box) or spaces.flatdim(seen) > MAX_INPUTS:
            raise EvergymError(
                f"dynamic-programming needs a Box of at most {MAX_INPUTS} observations, "
                f"and {name} has a {type(seen).__name__} of {spaces.flatdim(seen):,}"
            )
        self.actions, inputs = actions, spaces.flatdim(seen)
        self.bins = max(2, round(config.cells ** (1 / inputs)))
        grid = [len(own) + 1 for own in config.edges] or [self.bins] * inputs
        if (pairs := math.prod(grid) * int(actions.n)) > MAX_PAIRS:
            raise EvergymError(
                f"the MDP has {pairs:,} pairs of a cell and an action; the limit is {MAX_PAIRS:,}"
            )
        self.real = RealSystem(rollout, rng)
        table = self._table(config.edges or [()] * inputs)
        self.policy = Policy(table, np.zeros(table.num_weights, np.float32))
        self.best, self.best_return = self.policy, -math.inf

    def _table(self, edges: Any) -> Network:
        return Network(self.rollout.observation_space, self.actions, (), edges=edges)

    def _even_edges(self, data: Transitions) -> list[np.ndarray]:
        # The rare extremes are left to the open-ended cells.
        low, high = np.quantile(data.before, [0.02, 0.98], axis=0)
        inner_edges = np.linspace(low, high, self.bins + 1)[1:-1]
        return [np.unique(edges) for edges in inner_edges.T]

    def _solve(self, data: Transitions) -> Policy:
        # They load SciPy, which listing the algorithms should not.
        from evergym.algorithms.model_based.dynamic_programming import filling, mdp

        config, table = self.config, self._table(self.config.edges or self._even_edges(data))
        data = data._replace(actions=data.actions - self.actions.start)
        actions = data.actions[:, 0].astype(int)
        next_cells = np.where(data.terminal, mdp.END, table.cells(data.after))
        cells, ones = table.cells(data.before), np.ones(len(actions))
        counts = mdp.Counts(cells, actions, data.rewards, next_cells, ones)
        if config.prior:
            imagined = filling.imagined_counts(data, table, config, self.rng, self.rollout.threads)
            counts = mdp.Counts.joined([counts, imagined])
        values = mdp.action_values(
            counts, math.prod(table.grid), table.num_outputs, config.discount
        )
        return Policy(table, values.ravel().astype(np.float32))

    @property
    def attempts(self) -> int:
        return max(0, self.real.episodes - self.config.random_episodes)

    def iterate(self) -> dict[str, Any]:
        while self.real.episodes < self.config.random_episodes:
            self.real.play(self.policy, explore=1)
        assert self.real.data is not None
        self.policy = self._solve(self.real.data)
        score, self.finished = self.real.play(self.policy)
        if self.finished or score >= self.best_return:
            self.best, self.best_return = self.policy, score
        return {"attempts": self.attempts, "return": score}

    def agents(self) -> dict[str, Agent]:
        return {"best": self.real.agent(self.best), "last": self.real.agent(self.policy)}

    def assess(self, rng: np.random.Generator) -> dict[str, Any]:
        outcome = f"solved at attempt {self.attempts:,}"
        if not self.finished:
            outcome = f"not solved by attempt {self.attempts:,}"
        return {
            "solved": self.finished,
            "attempts": self.attempts,
            "cells": math.prod(self.best.network.grid),
            "outcome": f"{outcome}, after {self.config.random_episodes} random episodes",
        }

    def state(self) -> dict[str, Any]:
        tables = [[policy.network.edges, policy.weights] for policy in (self.policy, self.best)]
        return {"real": self.real.state(), "tables": tables, "best_return": self.best_return}

    def restore(self, state: dict[str, Any]) -> None:
        self.real.restore(state["real"])
        self.policy, self.best = (Policy(self._table(e), values) for e, values in state["tables"])
        self.best_return = state["best_return"]
