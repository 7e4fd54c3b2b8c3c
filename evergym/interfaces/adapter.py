"""Any Gymnasium environment as a simulator, with one environment in each lane."""

import secrets
import warnings
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any, NoReturn, override

import gymnasium as gym
import numpy as np
from gymnasium import spaces
from gymnasium.envs.registration import EnvSpec
from gymnasium.vector.utils import concatenate, create_empty_array

from evergym.core.actions import cast_actions
from evergym.core.errors import EvergymError
from evergym.core.simulator import HOLD, RESET, STEP, Simulator
from evergym.core.spaces import flatten_observations, is_numeric
from evergym.core.task import Task
from evergym.interfaces.global_random import (
    LaneGenerators,
    UnusedGenerators,
    may_use_global_generators,
    preserving_global_generators,
)
from evergym.interfaces.seeds import SEED_RANGE


def _numeric_entries(space: gym.Space[Any], env_id: str) -> gym.Space[Any]:
    """Return the observation space without those entries of its dicts that no network can read."""
    if not isinstance(space, spaces.Dict):
        return space
    entries = {name: _numeric_entries(entry, env_id) for name, entry in space.items()}
    numeric = {name: entry for name, entry in entries.items() if is_numeric(entry)}
    if not numeric:
        return space
    for name in entries.keys() - numeric.keys():
        warnings.warn(
            f"evergym leaves {name!r} out of the observations of {env_id}, as it is not numeric; "
            "if the policy needs it, register the environment with a wrapper that encodes it",
            stacklevel=2,
        )
    return spaces.Dict(list(numeric.items()))


def _as_number(value: Any, name: str) -> float:
    """Convert a value to a float. It may be an array or a tensor with one entry."""
    try:
        return float(np.asarray(value).item())
    except TypeError, ValueError:
        raise EvergymError(f"the environment's {name} must be one number, not {value!r}") from None


class GymnasiumSimulator(Simulator):
    """Steps a list of Gymnasium environments, one after another.

    Such an environment cannot be copied. After `prepare_to_save`, each lane records its episode's
    seed and actions, and `restore` plays them again.

    Args:
        spec: The environment's entry in Gymnasium's registry. Unlike its id, this means the same
            in a process that has not imported the environment's package.
        num_lanes: The number of environments to make.
        task: An empty task, since another package's environment has none.
        max_steps: The step limit of each episode, or None for no limit.
        num_threads: Not used, since environments written in Python cannot step in parallel.
        options: Further arguments of `gymnasium.make`.
    """

    def __init__(
        self,
        spec: EnvSpec,
        /,
        num_lanes: int,
        task: Task,
        max_steps: int | None,
        num_threads: int,
        **options: Any,
    ) -> None:
        super().__init__(num_lanes, task)
        self._spec = spec
        self._make_arguments = {"max_episode_steps": max_steps or -1, **options}
        self._generators: Sequence[LaneGenerators | UnusedGenerators]
        self._preserving_generators: Callable[[], AbstractContextManager[None]]
        if may_use_global_generators(spec):
            self._generators = [LaneGenerators() for _ in range(num_lanes)]
            self._preserving_generators = preserving_global_generators
        else:
            self._generators = [UnusedGenerators()] * num_lanes
            self._preserving_generators = nullcontext
        self.envs = self._make_envs()
        first_env = self.envs[0]
        self.observation_space = _numeric_entries(first_env.observation_space, spec.id)
        self.action_space = first_env.action_space
        self.fps = first_env.metadata.get("render_fps") or self.fps
        self.observations = create_empty_array(self.observation_space, num_lanes)
        self.lane_infos: list[dict[str, Any]] = [{} for _ in range(num_lanes)]
        self.reset_options: list[dict[str, Any] | None] = [None] * num_lanes
        self._latest_observations: list[Any] = [None] * num_lanes
        self._next_seeds: dict[int, int] = {}

        # What `restore` needs, to play each lane's episode again.
        self._is_recording = False
        self._episode_seeds: list[int | None] = [None] * num_lanes
        self._episode_actions: list[list[np.ndarray]] = [[] for _ in range(num_lanes)]

    def _make_envs(self) -> list[gym.Env[Any, Any]]:
        envs = []
        with self._preserving_generators():
            for generators in self._generators:
                # What a constructor draws, such as a maze, must be the same in every lane and run.
                generators.seed(0)
                try:
                    with generators:
                        env = gym.make(self._spec, **self._make_arguments, disable_env_checker=True)
                except (gym.error.Error, TypeError) as error:
                    raise EvergymError(f"cannot make {self._spec.id}: {error}") from None
                generators.seed(secrets.randbelow(SEED_RANGE))
                envs.append(env)
        return envs

    @override
    def prepare_to_draw(self) -> None:
        # Gymnasium fixes the render mode when an environment is made.
        if "rgb_array" in self.envs[0].metadata.get("render_modes", ()):
            self.close()
            self._make_arguments["render_mode"] = "rgb_array"
            self.envs = self._make_envs()

    @override
    def prepare_to_save(self) -> None:
        self._is_recording = True

    @override
    def seed(self, lane: int, seed: int) -> None:
        self._next_seeds[lane] = seed % SEED_RANGE

    def _reset_lane(self, lane: int) -> tuple[Any, dict[str, Any]]:
        seed = self._next_seeds.pop(lane, None)
        last_seed = self._episode_seeds[lane]
        if seed is None and self._is_recording and last_seed is not None:
            # To be played again, each episode needs a seed of its own.
            seed = int(np.random.default_rng([last_seed, 1]).integers(SEED_RANGE))
        if seed is not None:
            self._generators[lane].seed(seed)
        self._episode_seeds[lane] = seed
        self._episode_actions[lane] = []
        options = self.reset_options[lane]
        self.reset_options[lane] = None
        with self._generators[lane]:
            observation, info = self.envs[lane].reset(seed=seed, options=options)
        self.rewards[lane] = 0
        self.terminated[lane] = False
        self.truncated[lane] = False
        return observation, info

    def _step_lane(self, lane: int, action: np.ndarray) -> tuple[Any, dict[str, Any]]:
        if self._is_recording:
            self._episode_actions[lane].append(action.copy())
        env_action = action.item() if action.ndim == 0 else action.copy()
        with self._generators[lane]:
            observation, reward, terminated, truncated, info = self.envs[lane].step(env_action)
        self.rewards[lane] = reward if isinstance(reward, float) else _as_number(reward, "reward")
        self.terminated[lane] = bool(terminated)
        self.truncated[lane] = bool(truncated)
        return observation, info

    @override
    def advance(self, orders: np.ndarray, actions: Any) -> None:
        if actions is not None:
            actions = cast_actions(self.action_space, actions)
        with self._preserving_generators():
            for lane, order in enumerate(orders.tolist()):
                if order == HOLD:
                    continue
                if order == RESET:
                    observation, info = self._reset_lane(lane)
                else:
                    observation, info = self._step_lane(lane, actions[lane])
                self._latest_observations[lane] = observation
                self.lane_infos[lane] = info
                self.success[lane] = bool(info.get("is_success", False))
        concatenate(self.observation_space, self._latest_observations, self.observations)

    def _flat_observations(self) -> np.ndarray:
        observations, _ = flatten_observations(self.observation_space, self.observations)
        return observations.copy()

    @override
    def state(self) -> dict[str, Any] | None:
        if not self._is_recording or None in self._episode_seeds:
            return None
        lengths = [len(actions) for actions in self._episode_actions]
        shape = (max(lengths), self.num_lanes, *(self.action_space.shape or ()))
        actions = np.zeros(shape, self.action_space.dtype)
        for lane, length in enumerate(lengths):
            if length:
                actions[:length, lane] = self._episode_actions[lane]
        return {
            "seeds": list(self._episode_seeds),
            "lengths": lengths,
            "actions": actions,
            "observations": self._flat_observations(),
        }

    @override
    def restore(self, state: dict[str, Any]) -> None:
        for lane, seed in enumerate(state["seeds"]):
            self.seed(lane, seed)
        self.advance(np.full(self.num_lanes, RESET, np.uint8), None)
        lengths = np.array(state["lengths"])
        for step, actions in enumerate(state["actions"]):
            is_running = (step < lengths) & ~(self.terminated | self.truncated)
            self.advance(np.where(is_running, STEP, HOLD).astype(np.uint8), actions)
        if not np.array_equal(self._flat_observations(), state["observations"]):
            raise EvergymError(
                f"{self._spec.id} did not repeat its episodes from the same seeds and actions"
            )

    @override
    def draw(self, lane: int) -> np.ndarray:
        env = self.envs[lane]
        if env.render_mode != "rgb_array":
            return super().draw(lane)
        return np.asarray(env.render())

    @override
    def close(self) -> None:
        for env in self.envs:
            env.close()

    @override
    def __getstate__(self) -> NoReturn:
        raise EvergymError("an adapted Gymnasium environment cannot be copied or pickled")
