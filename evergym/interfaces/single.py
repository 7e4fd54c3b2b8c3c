"""The `gymnasium.Env` face: a batch of one."""

from collections.abc import Callable
from typing import Any

import gymnasium as gym
import numpy as np

from evergym.core.actions import ActionCheck
from evergym.core.environment import Environment
from evergym.core.spaces import copy_lane
from evergym.interfaces.base import STEP_ONE, SingleInterface


class SingleEnv(SingleInterface, gym.Env[Any, Any]):
    def __init__(self, env: Environment, render_mode: str | None = None) -> None:
        super().__init__(env, render_mode)
        self.observation_space = self.simulator.observation_space
        self.action_space = self.simulator.action_space
        self._checked = ActionCheck(self.action_space).__call__

    @property
    def action_masks(self) -> Callable[[], np.ndarray]:
        """Gives the legal actions. Only an environment that has masks has this attribute."""
        masks = self.simulator.action_masks  # type: ignore[attr-defined]
        return lambda: masks()[0]

    def _with_infos(self, info: dict[str, Any]) -> dict[str, Any]:
        for name, values in self.live_infos.items():
            info[name] = values.item()
        return info

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._begin(seed, options)
        if seed is not None:
            super().reset(seed=int(seed))
        return copy_lane(self.simulator.observations, 0), self._with_infos({"is_success": False})

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        simulator = self.simulator
        if not self._started:
            raise gym.error.ResetNeeded("call reset before step")
        simulator.advance(STEP_ONE, self._checked(action)[None])
        if self.render_mode == "human":
            self.show()
        info = {"is_success": simulator.success.item()}
        return (
            copy_lane(simulator.observations, 0),
            simulator.rewards.item(),
            simulator.terminated.item(),
            simulator.truncated.item(),
            self._with_infos(info) if self.live_infos else info,
        )
