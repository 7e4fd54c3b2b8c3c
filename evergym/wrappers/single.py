"""The `gymnasium.Env` face: a batch of one."""

from collections.abc import Callable, Mapping
from typing import Any

import gymnasium as gym
import numpy as np

from evergym.core.environment import Environment
from evergym.core.simulator import RESET, STEP
from evergym.core.spaces import ActionCheck, lane_of
from evergym.core.task import Task
from evergym.wrappers.face import Face

_STEP, _RESET = np.array([[STEP], [RESET]], np.uint8)


class SingleEnv(Face, gym.Env[Any, Any]):
    def __init__(self, env: Environment, render_mode: str | None = None) -> None:
        super().__init__(env, 1, 1, render_mode)
        self.observation_space = self.simulator.observation_space
        self.action_space = self.simulator.action_space
        self._checked = ActionCheck(self.action_space).__call__

    @property
    def task(self) -> Task:
        return self.simulator.tasks[0]

    def set_task(self, task: Task | Mapping[str, Any]) -> None:
        """From the next reset on. A dict gives changes to the task that the env was made with."""
        self._set_tasks([0], [task])

    @property
    def action_masks(self) -> Callable[[], np.ndarray]:
        """Gives the legal actions. Only an environment that has masks has this attribute."""
        masks = self.simulator.action_masks  # type: ignore[attr-defined]
        return lambda: masks()[0]

    def _with_infos(self, info: dict[str, Any]) -> dict[str, Any]:
        for name, values in self._infos.items():
            info[name] = values.item()
        return info

    def reset(
        self, *, seed: int | None = None, options: dict[str, Any] | None = None
    ) -> tuple[Any, dict[str, Any]]:
        self._reset(_RESET, {} if seed is None else {0: seed}, (options or {}).get("task"))
        if seed is not None:
            super().reset(seed=int(seed))
        return lane_of(self.simulator.observations, 0), self._with_infos({})

    def step(self, action: Any) -> tuple[Any, float, bool, bool, dict[str, Any]]:
        simulator = self.simulator
        if not self._started:
            raise gym.error.ResetNeeded("call reset before step")
        simulator.advance(_STEP, self._checked(action)[None])
        if self.render_mode == "human":
            self._show()
        info = {"is_success": simulator.success.item()}
        return (
            lane_of(simulator.observations, 0),
            simulator.rewards.item(),
            simulator.terminated.item(),
            simulator.truncated.item(),
            self._with_infos(info) if self._infos else info,
        )

    def render(self) -> Any:
        return self._frames()[0] if self.render_mode == "rgb_array" else None

    def close(self) -> None:
        self._close()
