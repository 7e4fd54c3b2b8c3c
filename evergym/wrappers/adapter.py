"""Any Gymnasium id as a simulator, with one environment in each lane."""

from typing import Any, NoReturn

import gymnasium as gym
import numpy as np
from gymnasium.vector.utils import concatenate, create_empty_array

from evergym.core.errors import EvergymError
from evergym.core.simulator import RESET, Simulator
from evergym.core.task import Task


class GymnasiumSimulator(Simulator):
    def __init__(
        self,
        env_id: str,
        /,
        num_lanes: int,
        task: Task,
        max_steps: int | None,
        num_threads: int,
        **options: Any,
    ) -> None:
        super().__init__(num_lanes, task)
        self._arguments = {"id": env_id, "max_episode_steps": max_steps or -1, **options}
        self.envs = [self._make() for _ in range(num_lanes)]
        first = self.envs[0]
        self.observation_space, self.action_space = first.observation_space, first.action_space
        self.fps = first.metadata.get("render_fps") or self.fps
        self.observations = create_empty_array(self.observation_space, num_lanes)
        self._latest: list[Any] = [None] * num_lanes
        self._seeds: dict[int, int] = {}
        self.lane_infos: list[dict[str, Any]] = [{} for _ in range(num_lanes)]
        self.reset_options: list[dict[str, Any] | None] = [None] * num_lanes

    def _make(self) -> gym.Env[Any, Any]:
        try:
            return gym.make(**self._arguments, disable_env_checker=True)
        except (gym.error.Error, TypeError) as error:
            raise EvergymError(f"cannot make {self._arguments['id']}: {error}") from None

    def prepare_to_draw(self) -> None:
        # Gymnasium fixes the render mode when an environment is made.
        if "rgb_array" in self.envs[0].metadata.get("render_modes", ()):
            self.close()
            self._arguments["render_mode"] = "rgb_array"
            self.envs = [self._make() for _ in self.envs]

    def seed(self, lane: int, seed: int) -> None:
        self._seeds[lane] = seed

    def advance(self, orders: np.ndarray, actions: Any) -> None:
        for lane in np.flatnonzero(orders).tolist():
            env = self.envs[lane]
            if orders[lane] == RESET:
                observation, info = env.reset(
                    seed=self._seeds.pop(lane, None), options=self.reset_options[lane]
                )
                self.reset_options[lane] = None
                outcome: list[Any] = [0.0, False, False]
            else:
                action = actions[lane]
                observation, *outcome, info = env.step(
                    action.item() if action.ndim == 0 else action.copy()
                )
            self.rewards[lane], self.terminated[lane], self.truncated[lane] = outcome
            self._latest[lane], self.success[lane] = observation, info.get("is_success", False)
            self.lane_infos[lane] = info
        concatenate(self.observation_space, self._latest, self.observations)

    def draw(self, lane: int) -> np.ndarray:
        env = self.envs[lane]
        return np.asarray(env.render()) if env.render_mode == "rgb_array" else super().draw(lane)

    def close(self) -> None:
        for env in self.envs:
            env.close()

    def __getstate__(self) -> NoReturn:
        raise EvergymError("an adapted Gymnasium environment cannot be copied or pickled")
