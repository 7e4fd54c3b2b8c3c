"""The `gymnasium.vector.VectorEnv` face, in all three autoreset modes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import error, vector
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from evergym.core.actions import make_action_check
from evergym.core.environment import Environment
from evergym.core.errors import EvergymError, unknown_name_error
from evergym.core.simulator import RESET, STEP
from evergym.core.spaces import copy_lanes, map_arrays
from evergym.core.task import Task
from evergym.interfaces.base import Interface, warn_of_unknown_options
from evergym.interfaces.indices import chosen_lanes

_SAME_STEP, _DISABLED = AutoresetMode.SAME_STEP, AutoresetMode.DISABLED  # quicker to look up


class VectorEnv(Interface, vector.VectorEnv[Any, Any, Any]):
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
            raise unknown_name_error(
                "autoreset mode", autoreset_mode, [m.value for m in AutoresetMode]
            ) from None
        super().__init__(env, num_envs, num_threads, render_mode)
        self.metadata["autoreset_mode"] = self.autoreset_mode
        self.num_envs = self.simulator.num_lanes
        self.single_observation_space = self.simulator.observation_space
        self.single_action_space = self.simulator.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._check = make_action_check(self.single_action_space, (self.num_envs,))
        self.steps, self._resets = np.full((2, self.num_envs), [[STEP], [RESET]], np.uint8)
        self._all = np.ones(self.num_envs, bool)

    @property
    def tasks(self) -> tuple[Task, ...]:
        return tuple(self.simulator.tasks)

    def set_tasks(self, tasks: Any, indices: Any = None) -> None:
        """Give the environments one task, or one each, from their next reset on.

        `indices` picks some of them: it is an index, several indices or a boolean mask.
        """
        self._set_tasks(chosen_lanes(indices, self.num_envs), tasks)

    @property
    def action_masks(self) -> Callable[[], np.ndarray]:
        """Gives each environment's legal actions. Without masks, there is no such attribute."""
        return self.simulator.action_masks  # type: ignore[attr-defined]

    def checked(self, actions: Any) -> Any:
        if not self._started:
            raise error.ResetNeeded("call reset before step")
        return self._check(actions)

    def observe(self) -> Any:
        """A copy of the observations."""
        seen = self.simulator.observations
        return seen.copy() if type(seen) is np.ndarray else map_arrays(np.ndarray.copy, seen)

    def _masked_infos(self, mask: np.ndarray | None = None) -> dict[str, Any]:
        if mask is None:
            infos = {"is_success": self.simulator.success.copy(), "_is_success": self._all.copy()}
        else:  # a game's has a column for each player
            infos = {"is_success": (self.simulator.success.T & mask).T, "_is_success": mask.copy()}
        shown = self._all if mask is None else mask
        for name, values in self.live_infos.items():
            infos[name], infos["_" + name] = values.copy(), shown.copy()
            if mask is not None:
                infos[name][~mask] = None if values.dtype == object else 0
        return infos

    def _checked_mask(self, given: Any) -> np.ndarray:
        mask, count = np.asarray(given), self.num_envs
        if mask.shape != (count,) or mask.dtype != bool:
            raise EvergymError(
                f"reset_mask must be {count} booleans, not {mask.shape} of {mask.dtype}"
            )
        if not self._started and not mask.all():
            raise EvergymError("the first reset must reset every environment")
        return mask

    def _seeds_by_lane(self, seed: Any) -> dict[int, Any]:
        count = self.num_envs
        seeds = [seed] * count if np.ndim(seed) == 0 else list(seed)
        if isinstance(seed, int | np.integer):
            seeds = [int(seed) + lane for lane in range(count)]
        if len(seeds) != count:
            raise EvergymError(f"got {len(seeds)} seeds for {count} environments")
        return {lane: own for lane, own in enumerate(seeds) if own is not None}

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
        mask = self._checked_mask(options["reset_mask"]) if "reset_mask" in options else None
        seeds = {} if seed is None else self._seeds_by_lane(seed)
        self._reset(
            self._resets if mask is None else self._resets * mask, seeds, options.get("task")
        )
        if 0 in seeds:
            super().reset(seed=int(seeds[0]))
        return self.observe(), self._masked_infos(mask)

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        simulator, mode, actions = self.simulator, self.autoreset_mode, self.checked(actions)
        ended = simulator.terminated | simulator.truncated
        if mode is _DISABLED and ended.any():
            raise EvergymError(f"environment {ended.argmax()} has ended; reset it with reset_mask")
        simulator.advance(self.steps + ended.view(np.uint8), actions)  # RESET is STEP + 1
        rewards, terminated = simulator.rewards.copy(), simulator.terminated.copy()
        truncated = simulator.truncated.copy()
        infos = self._masked_infos()
        if mode is _SAME_STEP and (ended := terminated | truncated).any():
            infos |= self._restart(ended)
        if self.render_mode == "human":
            self.show()
        return self.observe(), rewards, terminated, truncated, infos

    def _restart(self, ended: np.ndarray) -> dict[str, Any]:
        simulator, last = self.simulator, np.empty(self.num_envs, object)
        lanes = ended.nonzero()[0]
        last[lanes] = np.fromiter(copy_lanes(simulator.observations, lanes), object, len(lanes))
        final = self._masked_infos(ended)
        simulator.advance(self._resets * ended, None)
        return {
            **self._masked_infos(),
            "final_obs": last,
            "_final_obs": ended.copy(),
            "final_info": final,
            "_final_info": ended.copy(),
        }

    def render(self) -> Any:
        return tuple(self._frames()) if self.render_mode == "rgb_array" else None

    def close_extras(self, **kwargs: Any) -> None:
        self._close()
