"""The `gymnasium.vector.VectorEnv` face, in all three autoreset modes."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from gymnasium import error, vector
from gymnasium.vector import AutoresetMode
from gymnasium.vector.utils import batch_space

from evergym.core.environment import Environment
from evergym.core.errors import EvergymError, unknown
from evergym.core.simulator import RESET, STEP
from evergym.core.spaces import action_check, lane_of, map_arrays
from evergym.core.task import Task
from evergym.wrappers.face import Face


class VectorEnv(Face, vector.VectorEnv[Any, Any, Any]):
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
            raise unknown(
                "autoreset mode", autoreset_mode, [m.value for m in AutoresetMode]
            ) from None
        super().__init__(env, num_envs, num_threads, render_mode)
        self.metadata["autoreset_mode"] = self.autoreset_mode
        self.num_envs = self.simulator.num_lanes
        self.single_observation_space = self.simulator.observation_space
        self.single_action_space = self.simulator.action_space
        self.observation_space = batch_space(self.single_observation_space, self.num_envs)
        self.action_space = batch_space(self.single_action_space, self.num_envs)
        self._checked = action_check(self.single_action_space, (self.num_envs,))
        self._steps = np.full(self.num_envs, STEP, np.uint8)
        self._all = np.ones(self.num_envs, bool)

    @property
    def tasks(self) -> tuple[Task, ...]:
        return tuple(self.simulator.tasks)

    def set_tasks(self, tasks: Any, indices: Sequence[int] | None = None) -> None:
        """One task, or one for each environment (or each of `indices`), from its next reset on."""
        lanes = range(self.num_envs) if indices is None else indices
        if not all(0 <= lane < self.num_envs for lane in lanes):
            raise EvergymError(f"indices must be from 0 to {self.num_envs - 1}, not {indices}")
        self._set_tasks(lanes, tasks)

    @property
    def action_masks(self) -> Callable[[], np.ndarray]:
        """Gives each environment's legal actions. Without masks, there is no such attribute."""
        return self.simulator.action_masks  # type: ignore[attr-defined]

    def _masked_infos(self, mask: np.ndarray | None = None) -> dict[str, Any]:
        infos = {}
        for name, values in self._infos.items():
            infos[name], infos[f"_{name}"] = (
                values.copy(),
                (self._all if mask is None else mask).copy(),
            )
            if mask is not None:
                infos[name][~mask] = None if values.dtype == object else 0
        return infos

    def reset(
        self,
        *,
        seed: int | Sequence[int | None] | None = None,
        options: dict[str, Any] | None = None,
    ) -> tuple[Any, dict[str, Any]]:
        options, count = options or {}, self.num_envs
        mask = np.asarray(options.get("reset_mask", np.ones(count, bool)))
        if mask.shape != (count,) or mask.dtype != bool:
            raise EvergymError(
                f"reset_mask must be {count} booleans, not {mask.shape} of {mask.dtype}"
            )
        if not self._started and not mask.all():
            raise EvergymError("the first reset must reset every environment")
        seeds: list[Any] = [seed] * count if np.ndim(seed) == 0 else list(seed)  # type: ignore[arg-type]
        if isinstance(seed, int | np.integer):
            seeds = [int(seed) + lane for lane in range(count)]
        if len(seeds) != count:
            raise EvergymError(f"got {len(seeds)} seeds for {count} environments")
        given = {lane: seed for lane, seed in enumerate(seeds) if seed is not None}
        self._reset(mask * np.uint8(RESET), given, options.get("task"))
        super().reset(seed=None if seeds[0] is None else int(seeds[0]))
        return map_arrays(np.ndarray.copy, self.simulator.observations), self._masked_infos(mask)

    def step(self, actions: Any) -> tuple[Any, np.ndarray, np.ndarray, np.ndarray, dict[str, Any]]:
        simulator, mode = self.simulator, self.autoreset_mode
        if not self._started:
            raise error.ResetNeeded("call reset before step")
        actions = self._checked(actions)
        ended = simulator.terminated | simulator.truncated
        if mode is AutoresetMode.DISABLED and ended.any():
            raise EvergymError(f"environment {ended.argmax()} has ended; reset it with reset_mask")
        simulator.advance(self._steps + ended.view(np.uint8), actions)  # RESET is STEP + 1
        rewards, terminated = simulator.rewards.copy(), simulator.terminated.copy()
        truncated = simulator.truncated.copy()
        infos: dict[str, Any] = {"is_success": simulator.success.copy(), "_is_success": ~ended}
        if self._infos:
            infos |= self._masked_infos()
        if mode is AutoresetMode.SAME_STEP and (ended := terminated | truncated).any():
            infos |= self._restart(ended)
        if self.render_mode == "human":
            self._show()
        return (
            map_arrays(np.ndarray.copy, simulator.observations),
            rewards,
            terminated,
            truncated,
            infos,
        )

    def _restart(self, ended: np.ndarray) -> dict[str, Any]:
        simulator, last = self.simulator, np.empty(self.num_envs, object)
        lanes, seen = ended.nonzero()[0], simulator.observations
        rows = (
            seen[lanes]
            if type(seen) is np.ndarray
            else (lane_of(seen, own) for own in lanes.tolist())
        )
        last[lanes] = np.fromiter(rows, object, len(lanes))
        final = {"is_success": (simulator.success.T & ended).T, "_is_success": ended.copy()}
        final |= self._masked_infos(ended)
        simulator.advance(ended * np.uint8(RESET), None)
        return {
            "is_success": simulator.success.copy(),
            "_is_success": ~ended,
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
