"""Stable-Baselines3's `VecEnv` face, over the vector face."""

import time
from collections.abc import Iterable
from typing import Any

import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import VecEnv, VecMonitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from evergym.core.environment import Environment
from evergym.core.errors import EvergymError
from evergym.core.simulator import RESET, Simulator
from evergym.core.spaces import copy_lanes
from evergym.interfaces.base import warn_of_unknown_options
from evergym.interfaces.indices import chosen_lanes
from evergym.interfaces.vector import VectorEnv

_RESET = np.uint8(RESET)


def mark_ends(
    infos: list[dict[str, Any]], simulator: Simulator, ended: np.ndarray, last: Iterable[Any]
) -> None:
    """Say in these lanes' infos how their episodes ended, and with which observations."""
    for lane, fell, seen in zip(
        ended.tolist(), simulator.terminated[ended].tolist(), last, strict=True
    ):
        info = infos[lane]
        info["TimeLimit.truncated"], info["terminal_observation"] = not fell, seen


class SB3Env(VecEnv):
    def __init__(
        self, env: Environment, num_envs: int, num_threads: int | None, render_mode: str | None
    ) -> None:
        self.vector = VectorEnv(env, num_envs, num_threads, AutoresetMode.SAME_STEP, render_mode)
        self._attributes: list[dict[str, Any]] = [{} for _ in range(num_envs)]
        blank = dict.fromkeys(["is_success", "TimeLimit.truncated", *self.vector.live_infos], False)
        self._blanks, self._unseeded = [blank] * num_envs, [None] * num_envs
        self._reset_infos_vary = bool(self.vector.live_infos or self.vector.simulator.lane_infos)
        super().__init__(
            num_envs, self.vector.single_observation_space, self.vector.single_action_space
        )
        self.metadata["render_fps"] = self.vector.metadata["render_fps"]

    def _get_indices(self, indices: VecEnvIndices) -> list[int]:
        return chosen_lanes(indices, self.num_envs, negatives=True)

    def set_tasks(self, tasks: Any, indices: VecEnvIndices = None) -> None:
        """Give the chosen environments one task, or one each, from their next reset on."""
        self.vector.set_tasks(tasks, self._get_indices(indices))

    def _use_options(self) -> None:
        """Hand over the options of `set_options`, which serve one reset."""
        options = [lane_options or {} for lane_options in self._options]
        self._reset_options()
        if len(options) != self.num_envs:
            raise EvergymError(f"got {len(options)} options for {self.num_envs} environments")
        if (passed_on := self.vector.simulator.reset_options) is not None:
            passed_on[:] = [lane_options or None for lane_options in options]
            return
        for lane_options in options:
            warn_of_unknown_options(lane_options, ["task"])
        lanes = [lane for lane, lane_options in enumerate(options) if "task" in lane_options]
        self.vector.set_tasks([options[lane]["task"] for lane in lanes], lanes)

    def _record_reset_infos(self, lanes: np.ndarray) -> None:
        reset_infos = self.reset_infos
        lane_list = lanes.tolist()
        lane_infos = self.vector.simulator.lane_infos
        for lane in lane_list:
            reset_infos[lane] = {"is_success": False, **(lane_infos[lane] if lane_infos else {})}
        for name, values in self.vector.live_infos.items():
            for lane, value in zip(lane_list, values[lanes].tolist(), strict=True):
                reset_infos[lane][name] = value

    def reset(self) -> Any:
        if any(self._options):
            self._use_options()
        is_seeded = self._seeds != self._unseeded
        observations, _ = self.vector.reset(seed=self._seeds if is_seeded else None)
        if is_seeded:
            self._reset_seeds()
        if self._reset_infos_vary or not self.reset_infos[0]:
            self._record_reset_infos(np.arange(self.num_envs))
        return observations

    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    def step_wait(self) -> VecEnvStepReturn:
        vector = self.vector
        simulator = vector.simulator
        simulator.advance(vector.steps, vector.checked(self._actions))
        rewards = simulator.rewards.astype(np.float32)
        dones = simulator.terminated | simulator.truncated
        # Copying a dict takes half as long as making one.
        infos = list(map(dict.copy, self._blanks))
        for lane in simulator.success.nonzero()[0].tolist():
            infos[lane]["is_success"] = True
        if simulator.lane_infos:
            for info, lane_info in zip(infos, simulator.lane_infos, strict=True):
                info.update(lane_info)
        for name, values in vector.live_infos.items():
            for info, value in zip(infos, values.tolist(), strict=True):
                info[name] = value
        if (ended := dones.nonzero()[0]).size:
            mark_ends(infos, simulator, ended, copy_lanes(simulator.observations, ended))
            simulator.advance(dones * _RESET, None)
            if self._reset_infos_vary:
                self._record_reset_infos(ended)
        if vector.render_mode == "human":
            vector.show()
        return vector.observe(), rewards, dones, infos

    def _attribute(self, name: str, lane: int) -> Any:
        """What a single environment in this lane would have under this name."""
        single = {
            "task": self.vector.simulator.tasks[lane],
            "set_task": lambda task: self.vector.set_tasks([task], [lane]),
            "render": lambda: self.vector.simulator.draw(lane),
            "observation_space": self.vector.single_observation_space,
            "action_space": self.vector.single_action_space,
            **self._attributes[lane],
        }
        if name == "action_masks" and name not in single:
            masks = self.vector.action_masks
            return lambda: masks()[lane]
        if name in ("reset", "step", "close"):
            raise EvergymError(f"the environments {name} together; call {name} on the VecEnv")
        return single[name] if name in single else getattr(self.vector, name)

    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [self._attribute(attr_name, lane) for lane in self._get_indices(indices)]

    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        lanes = self._get_indices(indices)
        if attr_name == "task":
            self.vector.set_tasks(value, lanes)
            return
        if attr_name == "np_random":
            self.vector.seed_lanes_from(value, lanes)
        for lane in lanes:
            self._attributes[lane][attr_name] = value

    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name == "action_masks" and indices is None:
            return list(self.vector.action_masks())
        return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]

    def env_is_wrapped(self, wrapper_class: Any, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    def get_images(self) -> list[np.ndarray | None]:
        return list(self.vector.render() or [None] * self.num_envs)

    def close(self) -> None:
        self.vector.close()


class Monitor(VecMonitor):
    """Gives the same results, with no work in Python for a lane whose episode goes on."""

    def __init__(self, venv: SB3Env) -> None:
        super().__init__(venv)
        self.reset_infos = venv.reset_infos  # a wrapper's own list would stay empty

    def step_wait(self) -> VecEnvStepReturn:
        *_, rewards, dones, infos = results = self.venv.step_wait()
        returns, lengths = self.episode_returns, self.episode_lengths
        returns += rewards
        lengths += 1
        if (ended := dones.nonzero()[0]).size:
            now = round(time.time() - self.t_start, 6)
            columns = ended.tolist(), returns[ended].tolist(), lengths[ended].tolist()
            for lane, total, length in zip(*columns, strict=True):
                infos[lane]["episode"] = {"r": total, "l": length, "t": now}
            returns[ended] = lengths[ended] = 0
            self.episode_count += ended.size
        return results
