"""PPO against its own earlier versions (Bansal et al. 2018)."""

from typing import Any, cast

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

_SLOTS = 20  # in the pool at one time, which keeps a step's work on opponents small


class SelfPlayConfig(LearnerConfig):
    version_every: int = Field(
        25, ge=1, description="iterations between the versions that it keeps"
    )
    outsiders: float = Field(
        0.25, ge=0, le=1, description="the share of bouts against the task's own opponents"
    )
    newest: float = Field(
        1, gt=0, le=1, description="opponents are drawn from this share of the versions"
    )


class SelfPlay(PPO):
    """PPO against a pool of its earlier versions, all of which are kept."""

    Config = SelfPlayConfig

    def __init__(self, config: SelfPlayConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        if not isinstance(rollout.env.task, GameTask):
            raise EvergymError("self-play needs a game of two players, such as RoboSumo-v0")
        super().__init__(config, rollout, rng)
        self.simulator = cast(FixedOpponent, self.learner.env.simulator)
        seen, done = self.simulator.game_spaces
        if any(space[PLAYERS[0]] != space[PLAYERS[1]] for space in (seen, done)):
            raise EvergymError("self-play needs both players to have the same body")
        self.outsiders = self.simulator._pool(rollout.env.task)
        """The task's own opponents, one name for each policy that a pattern matches."""

        self.versions: dict[str, Policy] = {}
        self.iteration = 0
        self._keep(self.learner.policy())

    def _keep(self, policy: Policy) -> None:
        name = f"version-{len(self.versions):05}"
        self.versions[name] = self.simulator.library[name] = policy

    def start_from(self, policy: Policy) -> None:
        super().start_from(policy)
        self.versions = {}
        self._keep(self.learner.policy())

    def iterate(self) -> dict[str, Any]:
        config, task = self.config, cast(GameTask, self.rollout.env.task)
        names = list(self.versions)[int((1 - config.newest) * len(self.versions)) :]
        outside, fraction = divmod(round(config.outsiders * _SLOTS, 9), 1)
        outside = int(outside) + int(fraction > 0 and self.rng.random() < fraction)
        drawn = self.rng.choice(self.outsiders, outside), self.rng.choice(names, _SLOTS - outside)
        pool = np.concatenate(drawn).tolist()
        self.simulator.set_tasks(range(config.num_envs), task.replace(opponent=pool))
        metrics = super().iterate()
        self.iteration += 1
        if self.iteration % config.version_every == 0:
            self._keep(self.learner.policy())
        return metrics | {"versions": len(self.versions)}

    def agents(self) -> dict[str, Agent]:
        task = self.rollout.env.task
        policies = {"last": self.learner.policy(), **self.versions}
        return {name: Agent(policy, task) for name, policy in policies.items()}

    def state(self) -> dict[str, Any]:
        versions = [[own.weights, own.normaliser] for own in self.versions.values()]
        return super().state() | {"versions": versions, "iteration": self.iteration}

    def restore(self, state: dict[str, Any]) -> None:
        self.versions, self.iteration = {}, state["iteration"]
        for version in state["versions"]:
            self._keep(Policy(self.learner.network, *version))
        super().restore(state)
