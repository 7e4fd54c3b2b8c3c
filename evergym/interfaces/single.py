"""A simulator as a `gymnasium.Env`."""

from collections.abc import Callable
from typing import Any, override

import gymnasium as gym
import numpy as np

from evergym.core.actions import ActionCheck
from evergym.core.environment import Environment
from evergym.core.spaces import copy_lane
from evergym.interfaces.base import STEP_ONE_LANE, SingleInterface


class SingleEnv(SingleInterface, gym.Env[Any, Any]):
    """Presents a simulator with one lane as a Gymnasium environment."""

    def __init__(self, env: Environment, render_mode: str | None = None) -> None:
        super().__init__(env, render_mode)
        self.observation_space = self.simulator.observation_space
        self.action_space = self.simulator.action_space
        # A bound method is quicker to call than the object itself.
        self._check_action = ActionCheck(self.action_space).__call__

    @property
    def action_masks(self) -> Callable[[], np.ndarray]:
        """A function that gives the legal actions. Without masks, there is no such attribute."""
        masks = self.simulator.action_masks  # type: ignore[attr-defined]
        return lambda: masks()[0]

    def _add_simulator_infos(self, info: dict[str, Any]) -> None:
        for name, values in self.live_infos.items():
            info[name] = values.item()

    @override
    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._begin_episode(seed, options)
        if seed is not None:
            super().reset(seed=int(seed))
        info = {"is_success": False}
        self._add_simulator_infos(info)
        return copy_lane(self.simulator.observations, 0), info

    @override
    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        if not self._has_reset:
            raise gym.error.ResetNeeded("call reset before step")
        simulator = self.simulator
        simulator.advance(STEP_ONE_LANE, self._check_action(action)[None])
        if self.render_mode == "human":
            self.update_window()
        info = {"is_success": simulator.success.item()}
        if self.live_infos:
            self._add_simulator_infos(info)
        return (
            copy_lane(simulator.observations, 0),
            simulator.rewards.item(),
            simulator.terminated.item(),
            simulator.truncated.item(),
            info,
        )
