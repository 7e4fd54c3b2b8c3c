"""PPO against its own earlier versions (Bansal et al. 2018)."""

from typing import Any, cast, override

import numpy as np
from pydantic import Field

from evergym.algorithms.ppo.algorithms import PPO
from evergym.algorithms.ppo.config import LearnerConfig
from evergym.core.algorithm import Agent
from evergym.core.errors import EvergymError
from evergym.core.game import PLAYERS, GameTask
from evergym.policies.policy import Policy
from evergym.rollout.rollout import Rollout
from evergym.wrappers.fixed_opponent import FixedOpponent

_POOL_SIZE = 20  # opponents in one iteration, few enough to keep a step's work on them small


class SelfPlayConfig(LearnerConfig):
    """The settings of `self-play`."""

    version_every: int = Field(
        25, ge=1, description="the iterations between the versions that are kept as opponents"
    )
    outsiders: float = Field(
        0.25, ge=0, le=1, description="the share of bouts against the opponents that the task names"
    )
    newest: float = Field(
        1, gt=0, le=1, description="the share of the versions, newest first, that are opponents"
    )


class SelfPlay(PPO):
    """PPO against a pool of its earlier versions, all of which are kept."""

    Config = SelfPlayConfig

    def __init__(self, config: SelfPlayConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        if not isinstance(rollout.env.task, GameTask):
            raise EvergymError("self-play needs a game of two players, such as RoboSumo-v0")
        super().__init__(config, rollout, rng)
        self.simulator = cast(FixedOpponent, self.learner.env.simulator)
        first_player, second_player = PLAYERS
        for spaces in self.simulator.game_spaces:  # those of observations, then of actions
            if spaces[first_player] != spaces[second_player]:
                raise EvergymError("self-play needs both players to have the same body")
        self.outsiders = self.simulator.opponent_pool(rollout.env.task)
        """The opponents that the task names, with one name for each match of a pattern."""

        self.versions: dict[str, Policy] = {}
        self.iteration = 0
        self._add_version(self.learner.policy())

    @override
    def iterate(self) -> dict[str, Any]:
        task = self.rollout.env.task.replace(opponent=self._draw_opponents())
        self.simulator.set_tasks(range(self.config.num_envs), task)
        metrics = super().iterate()
        self.iteration += 1
        if self.iteration % self.config.version_every == 0:
            self._add_version(self.learner.policy())
        return metrics | {"versions": len(self.versions)}

    def _draw_opponents(self) -> list[str]:
        """Draw the names of one iteration's opponents, from the outsiders and the versions."""
        # The number of outsiders is rounded at random, so that their share is right on average.
        expected_outsiders = round(self.config.outsiders * _POOL_SIZE, 9)
        num_outsiders = int(expected_outsiders)
        remainder = expected_outsiders - num_outsiders
        if remainder > 0 and self.rng.random() < remainder:
            num_outsiders += 1
        num_retired = int((1 - self.config.newest) * len(self.versions))
        recent_versions = list(self.versions)[num_retired:]
        outsiders = self.rng.choice(self.outsiders, num_outsiders)
        versions = self.rng.choice(recent_versions, _POOL_SIZE - num_outsiders)
        return [*outsiders.tolist(), *versions.tolist()]

    def _add_version(self, policy: Policy) -> None:
        """Keep a policy, under a name by which a task can ask for it as an opponent."""
        name = f"version-{len(self.versions):05}"
        self.versions[name] = policy
        self.simulator.library[name] = policy

    @override
    def start_from(self, policy: Policy) -> None:
        super().start_from(policy)
        self.versions = {}
        self._add_version(self.learner.policy())

    @override
    def agents(self) -> dict[str, Agent]:
        policies = {"last": self.learner.policy(), **self.versions}
        return {name: Agent(policy, self.rollout.env.task) for name, policy in policies.items()}

    @override
    def state(self) -> dict[str, Any]:
        versions = [[policy.weights, policy.normaliser] for policy in self.versions.values()]
        return super().state() | {"versions": versions, "iteration": self.iteration}

    @override
    def restore(self, state: dict[str, Any]) -> None:
        self.iteration = state["iteration"]
        self.versions = {}
        for weights, normaliser in state["versions"]:
            self._add_version(Policy(self.learner.network, weights, normaliser))
        super().restore(state)
