"""A simulator as a `gymnasium.vector.VectorEnv`, in all three autoreset modes."""

from collections.abc import Callable, Sequence
from typing import Any, override

import numpy as np
from gymnasium import error, vector
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from evergym.core.actions import make_action_check
from evergym.core.environment import Environment
from evergym.core.errors import EvergymError, unknown_name_error
from evergym.core.simulator import RESET, STEP
from evergym.core.spaces import map_arrays
from evergym.core.task import Task
from evergym.interfaces.autoreset import reset_ended_lanes
from evergym.interfaces.base import Interface, warn_of_unknown_options
from evergym.interfaces.indices import chosen_lanes

# Globals are quicker to look up than an enum's members.
_SAME_STEP = AutoresetMode.SAME_STEP
_DISABLED = AutoresetMode.DISABLED


class VectorEnv(Interface, vector.VectorEnv[Any, Any, Any]):
    """Presents a simulator as a Gymnasium vector environment, with a lane for each environment.

    Args:
        env: The environment to simulate.
        num_envs: The number of copies of it to step together.
        num_threads: The number of threads that step them, or None for every core.
        autoreset_mode: When an environment whose episode has ended is reset: at the next step, in
            the same step, or only when `reset` is given a `reset_mask`.
        render_mode: "human", "rgb_array" or None.
    """

    def __init__(
        self,
        env: Environment,
        num_envs: int,
        num_threads: int | None = None,
        autoreset_mode: AutoresetMode | str = AutoresetMode.NEXT_STEP,
        render_mode: str | None = None,
    ) -> None:
        try:
            self.autoreset_mode = AutoresetMode(autoreset_mode)
        except ValueError:
            modes = [mode.value for mode in AutoresetMode]
            raise unknown_name_error("autoreset mode", autoreset_mode, modes) from None
        super().__init__(env, num_envs, num_threads, render_mode)
        self.metadata["autoreset_mode"] = self.autoreset_mode
        self.num_envs = self.simulator.num_lanes
        self.single_observation_space = self.simulator.observation_space
        self.single_action_space = self.simulator.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._check_actions = make_action_check(self.single_action_space, (self.num_envs,))
        self.step_orders = np.full(self.num_envs, STEP, np.uint8)
        self._reset_orders = np.full(self.num_envs, RESET, np.uint8)
        self._all_lanes = np.ones(self.num_envs, bool)

    @property
    def tasks(self) -> tuple[Task, ...]:
        """Each environment's task: the one that was last set, or that a drift last gave."""
        return tuple(self.simulator.tasks)

    def set_tasks(self, tasks: Any, indices: Any = None) -> None:
        """Give the environments one task, or one each, from their next reset on.

        Args:
            tasks: A task, a dict of changes to the task that they were made with, or a list.
            indices: The environments to change, by default all: an index, several indices or a
                boolean mask.
        """
        self._set_lane_tasks(chosen_lanes(indices, self.num_envs), tasks)

    @property
    def action_masks(self) -> Callable[[], np.ndarray]:
        """A function that gives each environment's legal actions.

        Without masks, there is no such attribute.
        """
        return self.simulator.action_masks  # type: ignore[attr-defined]

    @override
    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        if options is None:
            options = {}
        else:
            warn_of_unknown_options(options, ["task", "reset_mask"])
        mask = None
        orders = self._reset_orders
        if "reset_mask" in options:
            mask = self._checked_reset_mask(options["reset_mask"])
            orders = orders * mask
        seeds = {} if seed is None else self._seeds_by_lane(seed)
        self._reset_lanes(orders, seeds, options.get("task"))
        if 0 in seeds:
            super().reset(seed=int(seeds[0]))
        infos = self._copy_infos() if mask is None else self._copy_masked_infos(mask)
        return self.copy_observations(), infos

    def _checked_reset_mask(self, reset_mask: Any) -> np.ndarray:
        mask = np.asarray(reset_mask)
        if mask.shape != (self.num_envs,) or mask.dtype != bool:
            raise EvergymError(
                f"reset_mask must be {self.num_envs} booleans, not {mask.shape} of {mask.dtype}"
            )
        if not self._has_reset and not mask.all():
            raise EvergymError("the first reset must reset every environment")
        return mask

    def _seeds_by_lane(self, seed: Any) -> dict[int, Any]:
        """Give lane i the seed `seed + i`, or entry i of a list. An entry of None seeds nothing."""
        if isinstance(seed, int | np.integer):
            return {lane: int(seed) + lane for lane in range(self.num_envs)}
        if np.ndim(seed) == 0:  # it is no seed, as the reset's check will say
            return dict.fromkeys(range(self.num_envs), seed)
        seeds = list(seed)
        if len(seeds) != self.num_envs:
            raise EvergymError(f"got {len(seeds)} seeds for {self.num_envs} environments")
        return {lane: lane_seed for lane, lane_seed in enumerate(seeds) if lane_seed is not None}

    @override
    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        simulator = self.simulator
        mode = self.autoreset_mode
        actions = self.checked_actions(actions)
        needs_reset = simulator.terminated | simulator.truncated
        if mode is _DISABLED and needs_reset.any():
            lane = needs_reset.argmax()
            raise EvergymError(f"environment {lane} has ended; reset it with reset_mask")

        # RESET is STEP + 1, so this is next-step autoreset. In the other modes, no lane needs it.
        simulator.advance(self.step_orders + needs_reset.view(np.uint8), actions)
        rewards = simulator.rewards.copy()
        terminated = simulator.terminated.copy()
        truncated = simulator.truncated.copy()

        if mode is _SAME_STEP and (dones := terminated | truncated).any():
            infos = self._autoreset_in_same_step(dones)
        else:
            infos = self._copy_infos()
        if self.render_mode == "human":
            self.update_window()
        return self.copy_observations(), rewards, terminated, truncated, infos

    def _autoreset_in_same_step(self, dones: np.ndarray) -> dict[str, Any]:
        """Reset the lanes that ended. Return the step's infos, which record how they ended."""
        simulator = self.simulator
        (ended_lanes,) = dones.nonzero()
        final_info = self._copy_masked_infos(dones)
        observations = reset_ended_lanes(simulator, dones, ended_lanes, simulator.observations)
        final_observations = np.empty(self.num_envs, object)
        final_observations[ended_lanes] = np.fromiter(observations, object, len(ended_lanes))
        infos = self._copy_infos()
        infos["final_obs"] = final_observations
        infos["_final_obs"] = dones.copy()
        infos["final_info"] = final_info
        infos["_final_info"] = dones.copy()
        return infos

    def checked_actions(self, actions: Any) -> Any:
        """Return a batch of actions as the simulator takes them, or refuse the step."""
        if not self._has_reset:
            raise error.ResetNeeded("call reset before step")
        return self._check_actions(actions)

    def copy_observations(self) -> Any:
        """Return a copy of the observations, which the next step will not overwrite."""
        observations = self.simulator.observations
        if type(observations) is np.ndarray:
            return observations.copy()
        return map_arrays(np.ndarray.copy, observations)

    def _copy_infos(self) -> dict[str, Any]:
        """Return every lane's info as Gymnasium batches them: `_name` masks the entry `name`."""
        infos = {"is_success": self.simulator.success.copy(), "_is_success": self._all_lanes.copy()}
        for name, values in self.live_infos.items():
            infos[name] = values.copy()
            infos["_" + name] = self._all_lanes.copy()
        return infos

    def _copy_masked_infos(self, mask: np.ndarray) -> dict[str, Any]:
        """Return the infos of the lanes in a mask. The other lanes' entries are zero or None."""
        success = (self.simulator.success.T & mask).T  # a game's has a column for each player
        infos = {"is_success": success, "_is_success": mask.copy()}
        for name, values in self.live_infos.items():
            infos[name] = values.copy()
            infos[name][~mask] = None if values.dtype == object else 0
            infos["_" + name] = mask.copy()
        return infos

    @override
    def render(self) -> Any:
        return tuple(self._draw_lanes()) if self.render_mode == "rgb_array" else None

    @override
    def close_extras(self, **kwargs: Any) -> None:
        self._release_resources()
