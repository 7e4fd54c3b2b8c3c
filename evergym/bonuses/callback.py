"""Adds a bonus to Stable-Baselines3's PPO or RecurrentPPO."""

from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.buffers import RolloutBuffer
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.preprocessing import is_image_space

from evergym.bonuses.critic import IntrinsicCritic
from evergym.core.bonus import Bonus, Steps
from evergym.core.errors import EvergymError
from evergym.core.spaces import flatten_observations
from evergym.learning.seeding import seeded
from evergym.registry import plugins


class Curiosity(BaseCallback):
    """`model.learn(steps, callback=Curiosity("rnd"))`, with any of the bonus's settings.

    The bonus has its own value function, and its advantage is added to PPO's. Rewards, logged
    returns and PPO's own value function never see it.
    """

    model: OnPolicyAlgorithm

    def __init__(self, bonus: str | Bonus, **settings: Any) -> None:
        super().__init__()
        if isinstance(bonus, str):
            self.bonus = plugins.load("bonuses", bonus)(**settings)
        else:
            self.bonus = bonus.replace(**settings)
        self.rng: Any = None
        self.networks: Any = torch.nn.ModuleDict()
        """The bonus's model and its critic, once training has begun."""
        self.errors = self.bonuses = np.zeros((0, 0))
        """Those of the last rollout, by [step, environment]."""

    def _init_callback(self) -> None:
        model = self.model
        if not isinstance(model, OnPolicyAlgorithm):
            raise EvergymError(
                f"Curiosity needs an on-policy model such as PPO, not {type(model).__name__}"
            )
        space, count = model.observation_space, model.n_envs
        self._scale = 1 / 255 if is_image_space(space) else 1
        sizes = spaces.flatdim(space), spaces.flatdim(model.action_space)
        if not self.networks:
            # Its random numbers are its own, so that with no weight PPO runs exactly as without it.
            self.rng = self.rng or np.random.default_rng(model.seed)
            with seeded(self.rng):
                self.networks["model"] = self.bonus.build(count, *sizes)
                self.networks["critic"] = IntrinsicCritic(self.bonus, sizes[0], model.gae_lambda)
            self.networks.to(model.device)
            # By environment: the observation before each step, and the one that it led to.
            self._before, self._after = np.zeros((2, count, model.n_steps, sizes[0]), np.float32)

    def _flat(self, observations: Any) -> np.ndarray:
        rows = flatten_observations(self.model.observation_space, observations)[0]
        return rows if self._scale == 1 else rows * self._scale

    def _on_rollout_start(self) -> None:
        self._step, self._latest = 0, self._flat(self.model._last_obs)
        self._cut = np.zeros(self._before.shape[:2], bool)

    def _on_step(self) -> bool:
        self._before[:, self._step] = self._latest
        self._after[:, self._step] = self._latest = self._flat(self.locals["new_obs"])
        for lane in np.flatnonzero(self.locals["dones"]).tolist():
            info = self.locals["infos"][lane]
            self._after[lane, self._step] = self._flat(info["terminal_observation"])
            self._cut[lane, self._step] = info.get("TimeLimit.truncated", False)
        self._step += 1
        return True

    def _actions(self, buffer: RolloutBuffer) -> np.ndarray:
        space, taken = self.model.action_space, buffer.actions.swapaxes(0, 1)
        batch = taken.reshape(-1, *space.shape or ())
        if isinstance(space, spaces.Box):
            batch = batch.clip(space.low, space.high)
        return flatten_observations(space, batch)[0].reshape(*taken.shape[:2], -1)

    def _on_rollout_end(self) -> None:
        buffer, bonus, model = self.model.rollout_buffer, self.bonus, self.networks["model"]
        ended = np.vstack([buffer.episode_starts[1:], self.locals["dones"]]).T > 0
        arrays = self._before, self._actions(buffer), self._after, buffer.episode_starts.T > 0
        before, actions, after, starts, ends, cut, latest = (
            torch.as_tensor(array, device=self.model.device)
            for array in (*arrays, ended, self._cut, self._latest)
        )
        width = max(1, bonus.bonus_batch // buffer.buffer_size)
        groups = [slice(first, first + width) for first in range(0, buffer.n_envs, width)]
        with seeded(self.rng), torch.enable_grad():
            errors = torch.cat(
                [model.learn(Steps(before[g], actions[g], after[g], starts[g], g)) for g in groups]
            )
            bonuses = model.rewards(errors)
            advantages = self.networks["critic"].learn(
                before, after, latest, bonuses, ends, cut, groups
            )
        self.errors, self.bonuses, advantages = (
            t.T.cpu().numpy() for t in (errors, bonuses, advantages)
        )
        if not bonus.extrinsic_weight:
            buffer.advantages[...] = bonus.intrinsic_weight * advantages
        elif bonus.intrinsic_weight:
            # PPO normalises advantages, so only the ratio of the weights matters.
            buffer.advantages += bonus.intrinsic_weight / bonus.extrinsic_weight * advantages
        self.logger.record("curiosity/error", self.errors.mean())
        self.logger.record("curiosity/bonus", self.bonuses.mean())
