"""A simulator as a Stable-Baselines3 `VecEnv`."""

import time
from typing import Any, override

import numpy as np
from gymnasium.vector import AutoresetMode
from stable_baselines3.common.vec_env import VecEnv, VecMonitor
from stable_baselines3.common.vec_env.base_vec_env import VecEnvIndices, VecEnvStepReturn

from evergym.core.environment import Environment
from evergym.core.errors import EvergymError
from evergym.interfaces.autoreset import reset_ended_lanes_for_sb3
from evergym.interfaces.base import warn_of_unknown_options
from evergym.interfaces.indices import chosen_lanes
from evergym.interfaces.vector import VectorEnv


class SB3Env(VecEnv):
    """Presents a simulator as a Stable-Baselines3 `VecEnv`, with a lane for each environment.

    A Gymnasium `VectorEnv` inside it does the checks, seeding and rendering. Steps go straight to
    the simulator, since Stable-Baselines3 wants a dict of infos for each lane, and not arrays.

    Args:
        env: The environment to simulate.
        num_envs: The number of copies of it to step together.
        num_threads: The number of threads that step them, or None for every core.
        render_mode: "human", "rgb_array" or None.
    """

    def __init__(
        self, env: Environment, num_envs: int, num_threads: int | None, render_mode: str | None
    ) -> None:
        vector = VectorEnv(env, num_envs, num_threads, AutoresetMode.SAME_STEP, render_mode)
        self.vector = vector
        self._assigned_attributes: list[dict[str, Any]] = [{} for _ in range(num_envs)]
        blank_info = dict.fromkeys(["is_success", "TimeLimit.truncated", *vector.live_infos], False)
        self._blank_infos = [blank_info] * num_envs
        self._no_seeds = [None] * num_envs
        self._reset_infos_vary = bool(vector.live_infos or vector.simulator.lane_infos)
        # This calls `get_attr`, so it comes after all that `get_attr` needs.
        super().__init__(num_envs, vector.single_observation_space, vector.single_action_space)
        self.metadata["render_fps"] = vector.metadata["render_fps"]

    @override
    def _get_indices(self, indices: VecEnvIndices) -> list[int]:
        return chosen_lanes(indices, self.num_envs, allow_negative=True)

    def set_tasks(self, tasks: Any, indices: VecEnvIndices = None) -> None:
        """Give the chosen environments one task, or one each, from their next reset on."""
        self.vector.set_tasks(tasks, self._get_indices(indices))

    @override
    def reset(self) -> Any:
        if any(self._options):
            self._apply_reset_options()
        is_seeded = self._seeds != self._no_seeds
        observations, _ = self.vector.reset(seed=self._seeds if is_seeded else None)
        if is_seeded:
            self._reset_seeds()
        if self._reset_infos_vary or not self.reset_infos[0]:  # constant ones are recorded once
            self._record_reset_infos(np.arange(self.num_envs))
        return observations

    def _apply_reset_options(self) -> None:
        """Hand over the options of `set_options`, which serve one reset."""
        options = [lane_options or {} for lane_options in self._options]
        self._reset_options()
        if len(options) != self.num_envs:
            raise EvergymError(f"got {len(options)} options for {self.num_envs} environments")
        adapter_options = self.vector.simulator.reset_options
        if adapter_options is not None:  # another package's environment reads them itself
            adapter_options[:] = [lane_options or None for lane_options in options]
            return
        for lane_options in options:
            warn_of_unknown_options(lane_options, ["task"])
        lanes = [lane for lane, lane_options in enumerate(options) if "task" in lane_options]
        self.vector.set_tasks([options[lane]["task"] for lane in lanes], lanes)

    def _record_reset_infos(self, lanes: np.ndarray) -> None:
        """Put the infos of these lanes, which have just been reset, in `reset_infos`."""
        reset_infos = self.reset_infos
        lane_list = lanes.tolist()
        lane_infos = self.vector.simulator.lane_infos
        for lane in lane_list:
            reset_infos[lane] = {"is_success": False}
            if lane_infos:
                reset_infos[lane].update(lane_infos[lane])
        for name, values in self.vector.live_infos.items():
            for lane, value in zip(lane_list, values[lanes].tolist(), strict=True):
                reset_infos[lane][name] = value

    @override
    def step_async(self, actions: np.ndarray) -> None:
        self._actions = actions

    @override
    def step_wait(self) -> VecEnvStepReturn:
        vector = self.vector
        simulator = vector.simulator
        simulator.advance(vector.step_orders, vector.checked_actions(self._actions))
        rewards = simulator.rewards.astype(np.float32)
        dones = simulator.terminated | simulator.truncated

        # Copying a dict takes half as long as making one.
        infos = list(map(dict.copy, self._blank_infos))
        (successful_lanes,) = simulator.success.nonzero()
        for lane in successful_lanes.tolist():
            infos[lane]["is_success"] = True
        if simulator.lane_infos:
            for info, lane_info in zip(infos, simulator.lane_infos, strict=True):
                info.update(lane_info)
        for name, values in vector.live_infos.items():
            for info, value in zip(infos, values.tolist(), strict=True):
                info[name] = value

        (ended_lanes,) = dones.nonzero()
        if ended_lanes.size:
            reset_ended_lanes_for_sb3(simulator, dones, ended_lanes, simulator.observations, infos)
            if self._reset_infos_vary:
                self._record_reset_infos(ended_lanes)
        if vector.render_mode == "human":
            vector.update_window()
        return vector.copy_observations(), rewards, dones, infos

    @override
    def get_attr(self, attr_name: str, indices: VecEnvIndices = None) -> list[Any]:
        return [self._lane_attribute(attr_name, lane) for lane in self._get_indices(indices)]

    def _lane_attribute(self, name: str, lane: int) -> Any:
        """Return what a single environment in this lane would have under this name."""
        vector = self.vector
        if name in ("reset", "step", "close"):
            raise EvergymError(f"the environments {name} together; call {name} on the VecEnv")
        if name in self._assigned_attributes[lane]:
            return self._assigned_attributes[lane][name]
        match name:
            case "task":
                return vector.simulator.tasks[lane]
            case "set_task":
                return lambda task: vector.set_tasks([task], [lane])
            case "render":
                return lambda: vector.simulator.draw(lane)
            case "observation_space":
                return vector.single_observation_space
            case "action_space":
                return vector.single_action_space
            case "action_masks":
                masks = vector.action_masks  # an AttributeError here tells SB3 that there are none
                return lambda: masks()[lane]
            case _:
                return getattr(vector, name)

    @override
    def set_attr(self, attr_name: str, value: Any, indices: VecEnvIndices = None) -> None:
        lanes = self._get_indices(indices)
        if attr_name == "task":
            self.vector.set_tasks(value, lanes)
            return
        if attr_name == "np_random":
            self.vector.seed_lanes_from(value, lanes)
        for lane in lanes:
            self._assigned_attributes[lane][attr_name] = value

    @override
    def env_method(
        self, method_name: str, *args: Any, indices: VecEnvIndices = None, **kwargs: Any
    ) -> list[Any]:
        if method_name == "action_masks" and indices is None:  # MaskablePPO asks at every step
            return list(self.vector.action_masks())
        return [method(*args, **kwargs) for method in self.get_attr(method_name, indices)]

    @override
    def env_is_wrapped(self, wrapper_class: Any, indices: VecEnvIndices = None) -> list[bool]:
        return [False for _ in self._get_indices(indices)]

    @override
    def get_images(self) -> list[np.ndarray | None]:
        return list(self.vector.render() or [None] * self.num_envs)

    @override
    def close(self) -> None:
        self.vector.close()


class Monitor(VecMonitor):
    """Reports each episode's return and length in its last `info`, as `VecMonitor` does.

    Unlike `VecMonitor`, it does no work in Python for a lane whose episode goes on.
    """

    def __init__(self, venv: SB3Env) -> None:
        super().__init__(venv)
        self.reset_infos = venv.reset_infos  # a wrapper's own list would stay empty

    @override
    def step_wait(self) -> VecEnvStepReturn:
        observations, rewards, dones, infos = self.venv.step_wait()
        returns = self.episode_returns
        lengths = self.episode_lengths
        returns += rewards
        lengths += 1
        (ended_lanes,) = dones.nonzero()
        if ended_lanes.size:
            seconds = round(time.time() - self.t_start, 6)
            for lane, episode_return, length in zip(
                ended_lanes.tolist(),
                returns[ended_lanes].tolist(),
                lengths[ended_lanes].tolist(),
                strict=True,
            ):
                infos[lane]["episode"] = {"r": episode_return, "l": length, "t": seconds}
            returns[ended_lanes] = 0
            lengths[ended_lanes] = 0
            self.episode_count += ended_lanes.size
        return observations, rewards, dones, infos
