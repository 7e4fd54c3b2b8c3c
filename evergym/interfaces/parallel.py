"""A game of two players as a `pettingzoo.ParallelEnv`."""

from collections.abc import Callable
from typing import Any, override

import numpy as np
from gymnasium import Space, error
from gymnasium.spaces import flatten_space
from pettingzoo import ParallelEnv

from evergym.core.actions import make_action_check
from evergym.core.environment import Environment
from evergym.core.game import PLAYERS
from evergym.core.limits import MAX_STEPS, checked_count
from evergym.core.spaces import copy_lane
from evergym.interfaces.base import STEP_ONE_LANE, SingleInterface


def _by_player(first: Any, second: Any) -> dict[str, Any]:
    return {PLAYERS[0]: first, PLAYERS[1]: second}


class ParallelGame(SingleInterface, ParallelEnv[str, np.ndarray, np.ndarray]):
    """Presents a game with one lane in PettingZoo's parallel API, where both players act at once.

    Args:
        env: The game, with both of its players.
        max_cycles: The number of steps after which an episode is truncated, or None for no limit
            but the game's. PettingZoo's tests assign it, so it is counted here.
        render_mode: "human", "rgb_array" or None.
    """

    def __init__(self, env: Environment, max_cycles: int | None, render_mode: str | None) -> None:
        super().__init__(env, render_mode)
        self.metadata |= {"name": env.id, "is_parallelizable": True}
        self.possible_agents = list(PLAYERS)
        self.agents: list[str] = []
        if max_cycles:
            max_cycles = checked_count("max_cycles", max_cycles, MAX_STEPS)
        self.max_cycles = max_cycles
        self._cycles = 0

        observation_space: Any = self.simulator.observation_space
        action_space: Any = self.simulator.action_space
        self.observation_spaces = dict(observation_space)
        self.action_spaces = dict(action_space)
        self.state_space = flatten_space(observation_space)
        self._check_actions: Callable[[Any], Any] = make_action_check(action_space)

    @override
    def observation_space(self, agent: str) -> Space[Any]:
        return self.observation_spaces[agent]

    @override
    def action_space(self, agent: str) -> Space[Any]:
        return self.action_spaces[agent]

    def _collect_infos(self) -> dict[str, dict[str, Any]]:
        first: dict[str, Any] = {}
        second: dict[str, Any] = {}
        for name, values in ("is_success", self.simulator.success), *self.live_infos.items():
            # An array holds one value for each player, or one that they share.
            first[name] = values.item(0)
            second[name] = values.item(-1)
        return _by_player(first, second)

    @override
    def reset(
        self, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, dict[str, Any]]]:
        self._begin_episode(seed, options)
        if seed is not None:
            self._np_random = None
            self._np_random_seed = int(seed)
        self.agents = list(PLAYERS)
        self._cycles = 0
        return copy_lane(self.simulator.observations, 0), self._collect_infos()

    @override
    def step(self, actions: dict[str, np.ndarray]) -> tuple[Any, Any, Any, Any, Any]:
        if not self.agents:
            raise error.ResetNeeded("call reset before step, and after the game has ended")
        simulator = self.simulator
        actions = self._check_actions(actions)
        batched_actions: Any = {player: action[None] for player, action in actions.items()}
        simulator.advance(STEP_ONE_LANE, batched_actions)
        self._cycles += 1
        terminated = simulator.terminated.item()
        truncated = simulator.truncated.item()
        if self.max_cycles and self._cycles >= self.max_cycles:
            truncated = True
        if terminated or truncated:
            self.agents = []
        if self.render_mode == "human":
            self.update_window()
        return (
            copy_lane(simulator.observations, 0),
            _by_player(simulator.rewards.item(0), simulator.rewards.item(1)),
            _by_player(terminated, terminated),
            _by_player(truncated, truncated),
            self._collect_infos(),
        )

    @override
    def state(self) -> np.ndarray:
        """Return both players' observations, side by side."""
        return np.hstack([batch[0] for batch in self.simulator.observations.values()])
