"""A game's face in PettingZoo's parallel API: a batch of one."""

from collections.abc import Callable
from typing import Any

import numpy as np
from gymnasium import Space, error
from gymnasium.spaces import flatten_space
from pettingzoo import ParallelEnv

from evergym.core.actions import make_action_check
from evergym.core.environment import Environment
from evergym.core.game import PLAYERS
from evergym.core.limits import checked_count
from evergym.core.spaces import copy_lane
from evergym.interfaces.base import STEP_ONE, SingleInterface


def _each(first: Any, second: Any) -> dict[str, Any]:
    return {PLAYERS[0]: first, PLAYERS[1]: second}


class ParallelGame(SingleInterface, ParallelEnv[str, np.ndarray, np.ndarray]):
    def __init__(self, env: Environment, max_cycles: int | None, render_mode: str | None) -> None:
        super().__init__(env, render_mode)
        self.metadata |= {"name": env.id, "is_parallelizable": True}
        self.possible_agents, self.agents = list(PLAYERS), list[str]()
        self.max_cycles = max_cycles and checked_count("max_cycles", max_cycles, 2**62)
        observation_space: Any = self.simulator.observation_space
        action_space: Any = self.simulator.action_space
        self.observation_spaces = dict(observation_space)
        self.action_spaces = dict(action_space)
        self._checked: Callable[[Any], Any] = make_action_check(action_space)
        self.state_space = flatten_space(observation_space)
        self._cycles = 0

    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    def _each_info(self) -> dict[str, dict[str, Any]]:
        first: dict[str, Any] = {}
        second: dict[str, Any] = {}
        for name, values in ("is_success", self.simulator.success), *self.live_infos.items():
            first[name], second[name] = values.item(0), values.item(-1)  # one value, or one each
        return _each(first, second)

    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, dict[str, Any]]]:
        self._begin(seed, options)
        if seed is not None:
            self._np_random = None
            self._np_random_seed = int(seed)
        self.agents, self._cycles = list(PLAYERS), 0
        return copy_lane(self.simulator.observations, 0), self._each_info()

    def step(self, actions: dict[str, np.ndarray]) -> tuple[Any, Any, Any, Any, Any]:
        simulator = self.simulator
        if not self.agents:
            raise error.ResetNeeded("call reset before step, and after the game has ended")
        checked: Any = {player: own[None] for player, own in self._checked(actions).items()}
        simulator.advance(STEP_ONE, checked)
        self._cycles += 1
        is_late = bool(self.max_cycles and self._cycles >= self.max_cycles)
        terminated, truncated = simulator.terminated.item(), simulator.truncated.item() or is_late
        if terminated or truncated:
            self.agents = []
        if self.render_mode == "human":
            self.show()
        return (
            copy_lane(simulator.observations, 0),
            _each(simulator.rewards.item(0), simulator.rewards.item(1)),
            _each(terminated, terminated),
            _each(truncated, truncated),
            self._each_info(),
        )

    def state(self) -> np.ndarray:
        """Both players' observations, side by side."""
        return np.hstack([own[0] for own in self.simulator.observations.values()])
