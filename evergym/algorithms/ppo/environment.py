"""The environment as PPO's learner sees it."""

from typing import Any, override

import numpy as np
from gymnasium import Space, spaces
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from evergym.core.actions import cast_actions
from evergym.core.environment import Environment
from evergym.core.errors import EvergymError
from evergym.core.simulator import RESET
from evergym.core.spaces import check_finite_observations, flatten_observations
from evergym.interfaces.autoreset import reset_ended_lanes_for_sb3
from evergym.interfaces.sb3 import SB3Env
from evergym.policies.action_scale import ActionScale

_EMPTY_INFO: dict[str, Any] = {}  # shared by every step that ends no episode
_RETURN, _LENGTH = range(2)  # the columns of `TrainingEnv.running_totals`


class TrainingEnv(SB3Env):
    """A `VecEnv` with flat observations and normalised actions, which records its episodes.

    It does no work in Python for a lane whose episode goes on: what the learner logs is kept in
    arrays, and only a step that ends an episode has anything in its `info`.

    Args:
        env: The environment to simulate.
        num_envs: The number of copies of it to step together.
        num_threads: The number of threads that step them.
    """

    def __init__(self, env: Environment, num_envs: int, num_threads: int) -> None:
        super().__init__(env, num_envs, num_threads, render_mode=None)
        self.simulator = self.vector.simulator
        observation_size = spaces.flatdim(self.observation_space)
        self.observation_space = spaces.Box(-np.inf, np.inf, (observation_size,))

        self._action_offset = getattr(self.action_space, "start", 0)
        self.action_space = _counted_from_zero(self.action_space)
        self.action_scale = ActionScale(self.action_space)
        if isinstance(self.action_space, spaces.Box):
            if not self.action_space.is_bounded():
                raise EvergymError(f"PPO needs bounded actions, not {self.action_space}")
            self.action_space = spaces.Box(-1, 1, self.action_space.shape)

        self.simulator.prepare_to_save()
        self.running_totals = np.zeros((num_envs, 2))
        """The return and the length, so far, of each lane's episode."""

        # The learner empties these three lists before each iteration.
        self.finished_episodes: list[np.ndarray] = []
        """For each step that ended episodes, a row for each: return, length, level and success."""

        self.levels_gained: list[np.ndarray] = []
        """For each step, the level that each lane newly reached, or 0."""

        self.episode_terminations: list[np.ndarray] = []
        """For each step of a trial, whether an episode within each lane's trial terminated."""

        self._episode_terminated = self.simulator.infos.get("episode_terminated")

    @property
    def episode_lengths(self) -> np.ndarray:
        """The number of steps, so far, in each lane's episode."""
        return self.running_totals[:, _LENGTH]

    @override
    def reset(self) -> Any:
        super().reset()
        if self.simulator.drift or self.simulator.joins_episodes:
            # Spread over the cycle of episodes, the lanes give each batch a sample of all of it.
            self.simulator.stagger()
            self.simulator.advance(np.full(self.num_envs, RESET, np.uint8), None)
        self.running_totals[...] = 0
        return self._copy_flat_observations()

    @override
    def step_wait(self) -> VecEnvStepReturn:
        simulator = self.simulator
        previous_levels = simulator.levels.copy()
        simulator.advance(self.vector.step_orders, self._simulator_actions())
        if not np.isfinite(simulator.rewards).all():
            raise EvergymError("the environment gave a reward that is not finite")
        observations = self._copy_flat_observations()
        rewards = simulator.rewards.astype(np.float32)
        dones = simulator.terminated | simulator.truncated
        infos = [_EMPTY_INFO] * self.num_envs

        self.running_totals[:, _RETURN] += simulator.rewards
        self.running_totals[:, _LENGTH] += 1
        self.levels_gained.append(simulator.levels * (simulator.levels > previous_levels))
        if self._episode_terminated is not None:
            self.episode_terminations.append(self._episode_terminated.copy())

        (ended_lanes,) = dones.nonzero()
        if ended_lanes.size:
            episodes = np.column_stack([self.running_totals, simulator.levels, simulator.success])
            self.finished_episodes.append(episodes[ended_lanes])
            self.running_totals[ended_lanes] = 0
            for lane in ended_lanes.tolist():
                infos[lane] = {}
            reset_ended_lanes_for_sb3(simulator, dones, ended_lanes, observations, infos)
            after_reset, _ = flatten_observations(
                simulator.observation_space, simulator.observations
            )
            first_observations = after_reset[ended_lanes]
            check_finite_observations(first_observations)
            observations[ended_lanes] = first_observations
        return observations, rewards, dones, infos

    def _copy_flat_observations(self) -> np.ndarray:
        simulator = self.simulator
        observations, _ = flatten_observations(simulator.observation_space, simulator.observations)
        check_finite_observations(observations)
        return observations.copy()

    def _simulator_actions(self) -> np.ndarray:
        """Convert the learner's latest actions to the environment's units and dtype."""
        space: Any = self.simulator.action_space
        actions = self._actions + self._action_offset
        if not self.action_scale.is_identity:
            flat_actions = self.action_scale.to_env(actions.reshape(self.num_envs, -1))
            actions = flat_actions.reshape(actions.shape).clip(space.low, space.high)
        return cast_actions(space, actions)


def _counted_from_zero(space: Space[Any]) -> Space[Any]:
    """Shift a discrete action space to start at 0, as Stable-Baselines3 assumes that it does."""
    if isinstance(space, spaces.Discrete):
        return spaces.Discrete(space.n)
    if isinstance(space, spaces.MultiDiscrete):
        return spaces.MultiDiscrete(space.nvec)
    return space
