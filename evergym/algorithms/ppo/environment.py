"""The learner's view of an environment: flat observations, and no work for each lane."""

from typing import Any

import numpy as np
from gymnasium import spaces
from stable_baselines3.common.vec_env.base_vec_env import VecEnvStepReturn

from evergym.core.actions import cast_actions
from evergym.core.environment import Environment
from evergym.core.errors import EvergymError
from evergym.core.simulator import RESET
from evergym.core.spaces import check_finite, flatten_observations
from evergym.interfaces.sb3 import SB3Env, mark_ends
from evergym.policies.action_scale import ActionScale

_NOTHING: dict[str, Any] = {}  # the info of every step that ends no episode


class TrainingEnv(SB3Env):
    def __init__(self, env: Environment, num_envs: int, num_threads: int) -> None:
        super().__init__(env, num_envs, num_threads, None)
        self.simulator = self.vector.simulator
        self.observation_space = spaces.Box(
            -np.inf, np.inf, (spaces.flatdim(self.observation_space),)
        )
        # Stable-Baselines3 counts discrete actions from 0.
        self._first = getattr(self.action_space, "start", 0)
        if isinstance(self.action_space, spaces.Discrete):
            self.action_space = spaces.Discrete(self.action_space.n)
        elif isinstance(self.action_space, spaces.MultiDiscrete):
            self.action_space = spaces.MultiDiscrete(self.action_space.nvec)
        self.action_scale = ActionScale(self.action_space)
        if isinstance(self.action_space, spaces.Box):
            if not self.action_space.is_bounded():
                raise EvergymError(f"PPO needs bounded actions, not {self.action_space}")
            self.action_space = spaces.Box(-1, 1, self.action_space.shape)
        self.simulator.prepare_to_save()
        self.running = np.zeros((num_envs, 2))  # each episode's return and length so far
        self.ended: list[np.ndarray] = []
        self.gains: list[np.ndarray] = []
        """For each step since these were cleared: the level that each lane gained, or 0."""

        self.stops: list[np.ndarray] = []
        """Likewise, in a trial: whether one of its episodes terminated."""

        self._stopped = self.simulator.infos.get("episode_terminated")

    def observe(self) -> np.ndarray:
        rows = flatten_observations(self.simulator.observation_space, self.simulator.observations)[
            0
        ]
        check_finite(rows)
        return rows.copy()

    def _env_actions(self) -> np.ndarray:
        """The learner's latest actions, as the simulator takes them."""
        space: Any = self.simulator.action_space
        actions = self._actions + self._first
        if not self.action_scale.is_identity:
            rows = self.action_scale.to_env(actions.reshape(self.num_envs, -1))
            actions = rows.reshape(actions.shape).clip(space.low, space.high)
        return cast_actions(space, actions)

    def reset(self) -> Any:
        super().reset()
        if self.simulator.drift or self.simulator.joins_episodes:
            self.simulator.stagger()
            self.simulator.advance(np.full(self.num_envs, RESET, np.uint8), None)
        self.running[...] = 0
        return self.observe()

    def step_wait(self) -> VecEnvStepReturn:
        simulator, before = self.simulator, self.simulator.levels.copy()
        simulator.advance(self.vector.steps, self._env_actions())
        if not np.isfinite(simulator.rewards).all():
            raise EvergymError("the environment gave a reward that is not finite")
        rewards, dones = (
            simulator.rewards.astype(np.float32),
            simulator.terminated | simulator.truncated,
        )
        self.running[:, 0] += simulator.rewards
        self.running[:, 1] += 1
        self.gains.append(simulator.levels * (simulator.levels > before))
        if self._stopped is not None:
            self.stops.append(self._stopped.copy())
        observations, infos = self.observe(), [_NOTHING] * self.num_envs
        if dones.any():
            self.ended.append(
                np.column_stack([self.running, simulator.levels, simulator.success])[dones]
            )
            self.running[dones] = 0
            for lane in (lanes := dones.nonzero()[0]).tolist():
                infos[lane] = {}
            mark_ends(infos, simulator, lanes, observations[dones])
            simulator.advance(dones * np.uint8(RESET), None)
            rows = flatten_observations(simulator.observation_space, simulator.observations)[0]
            observations[dones] = rows[dones]
            check_finite(observations[dones])
        return observations, rewards, dones, infos
