"""The loop of dynamic programming: count the transitions, solve their MDP, and try its policy."""

import math
from typing import Any, override

import numpy as np
from gymnasium import spaces

from evergym.algorithms.model_based.dynamic_programming.config import DynamicProgrammingConfig
from evergym.algorithms.model_based.real_system import RealSystem, Transitions
from evergym.core.algorithm import Agent, Algorithm
from evergym.core.errors import EvergymError
from evergym.policies.network import Network
from evergym.policies.policy import Policy
from evergym.rollout.rollout import Rollout

MAX_OBSERVATIONS = 12
MAX_TABLE_ENTRIES = 200_000  # pairs of a cell and an action
# An even grid spans these quantiles of each observation, and leaves the rare extremes to the
# open-ended cells.
_GRID_QUANTILES = (0.02, 0.98)


class DynamicProgramming(Algorithm):
    """Learns a discretised MDP from attempts, and solves it by value iteration.

    A grid splits the observations into cells, which are the states of the MDP. A policy is a table
    of the value of each action in each cell. An attempt is one real episode of that policy.
    """

    Config = DynamicProgrammingConfig
    config: DynamicProgrammingConfig

    def __init__(
        self, config: DynamicProgrammingConfig, rollout: Rollout, rng: np.random.Generator
    ) -> None:
        super().__init__(config, rollout, rng)
        self.action_space = _checked_action_space(rollout)
        num_observations = _checked_num_observations(rollout)
        self.bins_per_observation = max(2, round(config.cells ** (1 / num_observations)))
        self._check_table_size(num_observations)
        self.real_system = RealSystem(rollout, rng)

        # Until there are recordings to lay an even grid over, the table has a single cell.
        table = self._table(config.edges or [()] * num_observations)
        self.policy = Policy(table, np.zeros(table.num_weights, np.float32))
        self.best_policy = self.policy
        self.best_return = -math.inf

    @override
    def iterate(self) -> dict[str, Any]:
        real_system = self.real_system
        # Before the first attempt, explore with random actions.
        while real_system.episodes < self.config.random_episodes:
            real_system.play(self.policy, explore=1)

        # Rebuild the MDP from every step so far, solve it, and try its greedy policy.
        assert real_system.transitions is not None
        self.policy = self._solve(real_system.transitions)
        episode_return, self.finished = real_system.play(self.policy)

        if self.finished or episode_return >= self.best_return:
            self.best_policy = self.policy
            self.best_return = episode_return
        return {"attempts": self.attempts, "return": episode_return}

    def _solve(self, transitions: Transitions) -> Policy:
        """Count the transitions between cells, and give the table of that MDP's action values."""
        # They load SciPy, which listing the algorithms should not.
        from evergym.algorithms.model_based.dynamic_programming import imagination, mdp

        config = self.config
        table = self._table(config.edges or self._even_edges(transitions))
        # The MDP numbers its actions from 0, which a Discrete space need not do.
        transitions = transitions._replace(actions=transitions.actions - self.action_space.start)

        next_cells = table.cells(transitions.next_observations)
        counts = mdp.Counts(
            cells=table.cells(transitions.observations),
            actions=transitions.actions[:, 0].astype(int),
            rewards=transitions.rewards,
            next_cells=np.where(transitions.terminated, mdp.TERMINAL, next_cells),
            weights=np.ones(len(next_cells)),
        )
        if config.prior > 0:
            imagined = imagination.imagined_counts(
                transitions, table, config, self.rng, self.rollout.threads
            )
            counts = mdp.Counts.concatenate([counts, imagined])

        num_cells = math.prod(table.grid)
        q_values = mdp.value_iteration(counts, num_cells, table.num_outputs, config.discount)
        return Policy(table, q_values.ravel().astype(np.float32))

    def _table(self, edges: Any) -> Network:
        """Make a network that looks values up by cell, from the edges in each observation."""
        return Network(self.rollout.observation_space, self.action_space, (), edges=edges)

    def _even_edges(self, transitions: Transitions) -> list[np.ndarray]:
        """Space the cells' edges evenly over the usual range of each observation."""
        low, high = np.quantile(transitions.observations, _GRID_QUANTILES, axis=0)
        inner_edges = np.linspace(low, high, self.bins_per_observation + 1)[1:-1]
        return [np.unique(edges) for edges in inner_edges.T]

    def _check_table_size(self, num_observations: int) -> None:
        if self.config.edges:
            num_cells = math.prod(len(edges) + 1 for edges in self.config.edges)
        else:
            num_cells = self.bins_per_observation**num_observations
        num_entries = num_cells * int(self.action_space.n)
        if num_entries > MAX_TABLE_ENTRIES:
            raise EvergymError(
                f"the MDP has {num_entries:,} pairs of a cell and an action; "
                f"the limit is {MAX_TABLE_ENTRIES:,}"
            )

    @property
    def attempts(self) -> int:
        """The number of real episodes since the random ones."""
        return max(0, self.real_system.episodes - self.config.random_episodes)

    @override
    def agents(self) -> dict[str, Agent]:
        return {
            "best": self.real_system.agent(self.best_policy),
            "last": self.real_system.agent(self.policy),
        }

    @override
    def assess(self, rng: np.random.Generator) -> dict[str, Any]:
        if self.finished:
            outcome = f"solved at attempt {self.attempts:,}"
        else:
            outcome = f"not solved by attempt {self.attempts:,}"
        return {
            "solved": self.finished,
            "attempts": self.attempts,
            "cells": math.prod(self.best_policy.network.grid),
            "outcome": f"{outcome}, after {self.config.random_episodes} random episodes",
        }

    @override
    def state(self) -> dict[str, Any]:
        policies = (self.policy, self.best_policy)
        return {
            "real": self.real_system.state(),
            "tables": [[policy.network.edges, policy.weights] for policy in policies],
            "best_return": self.best_return,
        }

    @override
    def restore(self, state: dict[str, Any]) -> None:
        self.real_system.restore(state["real"])
        policies = [Policy(self._table(edges), q_values) for edges, q_values in state["tables"]]
        self.policy, self.best_policy = policies
        self.best_return = state["best_return"]


def _checked_action_space(rollout: Rollout) -> spaces.Discrete[Any]:
    space = rollout.action_space
    if not isinstance(space, spaces.Discrete):
        raise EvergymError(
            f"dynamic-programming needs Discrete actions, and {rollout.env.id} has {space}"
        )
    return space


def _checked_num_observations(rollout: Rollout) -> int:
    space = rollout.observation_space
    num_observations = spaces.flatdim(space)
    if not isinstance(space, spaces.Box) or num_observations > MAX_OBSERVATIONS:
        raise EvergymError(
            f"dynamic-programming needs a Box of at most {MAX_OBSERVATIONS} observations, "
            f"and {rollout.env.id} has a {type(space).__name__} of {num_observations:,}"
        )
    return num_observations
