"""Adds a bonus to Stable-Baselines3's PPO or RecurrentPPO."""

from typing import Any, override

import numpy as np
import torch
from gymnasium import spaces
from stable_baselines3.common.callbacks import BaseCallback
from stable_baselines3.common.on_policy_algorithm import OnPolicyAlgorithm
from stable_baselines3.common.preprocessing import is_image_space
from torch import Tensor

from evergym.bonuses.critic import IntrinsicCritic, Transitions
from evergym.core.bonus import Bonus, Steps
from evergym.core.errors import EvergymError
from evergym.core.spaces import flatten_observations
from evergym.learning.seeding import seed_globally
from evergym.registry import plugins

_PIXEL_SCALE = 1 / 255


class Curiosity(BaseCallback):
    """A Stable-Baselines3 callback that gives PPO an intrinsic reward.

    Use it as in `model.learn(steps, callback=Curiosity("rnd"))`. The bonus has a separate value
    function, and its advantage is added to PPO's. Rewards, logged returns and PPO's value function
    never include it.

    Args:
        bonus: The name of an installed bonus, such as "rnd", or a `Bonus`.
        **settings: Any of that bonus's settings.

    Attributes:
        networks: The bonus's "model" and its "critic", once training has begun.
        errors: The model's errors in the last rollout, indexed by [step, environment].
        bonuses: The intrinsic rewards of the last rollout, indexed by [step, environment].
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
        self.errors = np.zeros((0, 0))
        self.bonuses = np.zeros((0, 0))

    @override
    def _init_callback(self) -> None:
        if not isinstance(self.model, OnPolicyAlgorithm):
            raise EvergymError(
                f"Curiosity needs an on-policy model such as PPO, not {type(self.model).__name__}"
            )
        self._is_image = is_image_space(self.model.observation_space)
        if not self.networks:
            self._build()

    def _build(self) -> None:
        """Create the networks, and the arrays that hold a rollout's observations."""
        model = self.model
        observation_size = spaces.flatdim(model.observation_space)
        action_size = spaces.flatdim(model.action_space)
        if self.rng is None:
            # A separate generator, so that with a weight of 0 PPO runs exactly as with no bonus.
            self.rng = np.random.default_rng(model.seed)
        with seed_globally(self.rng):
            self.networks["model"] = self.bonus.build(model.n_envs, observation_size, action_size)
            self.networks["critic"] = IntrinsicCritic(
                self.bonus, observation_size, model.gae_lambda
            )
        self.networks.to(model.device)
        shape = (model.n_envs, model.n_steps, observation_size)
        self._observations = np.zeros(shape, np.float32)
        self._next_observations = np.zeros(shape, np.float32)

    @override
    def _on_rollout_start(self) -> None:
        self._step = 0
        self._last_observations = self._flatten(self.model._last_obs)
        self._truncated = np.zeros(self._observations.shape[:2], bool)

    @override
    def _on_step(self) -> bool:
        step = self._step
        self._observations[:, step] = self._last_observations
        self._last_observations = self._flatten(self.locals["new_obs"])
        self._next_observations[:, step] = self._last_observations
        for lane in np.flatnonzero(self.locals["dones"]).tolist():
            info = self.locals["infos"][lane]
            self._next_observations[lane, step] = self._flatten(info["terminal_observation"])
            self._truncated[lane, step] = info.get("TimeLimit.truncated", False)
        self._step += 1
        return True

    @override
    def _on_rollout_end(self) -> None:
        transitions = self._transitions()
        minibatches = self._minibatches()
        with seed_globally(self.rng), torch.enable_grad():
            errors = self._train_model(transitions, minibatches)
            bonuses = self.networks["model"].rewards(errors)
            advantages = self.networks["critic"].learn(transitions, bonuses, minibatches)
        self.errors = errors.T.cpu().numpy()
        self.bonuses = bonuses.T.cpu().numpy()
        self._add_advantages(advantages.T.cpu().numpy())
        self.logger.record("curiosity/error", self.errors.mean())
        self.logger.record("curiosity/bonus", self.bonuses.mean())

    def _transitions(self) -> Transitions:
        episode_starts = self.model.rollout_buffer.episode_starts
        dones = np.vstack([episode_starts[1:], self.locals["dones"]]).T > 0
        return Transitions(
            observations=self._to_tensor(self._observations),
            next_observations=self._to_tensor(self._next_observations),
            dones=self._to_tensor(dones),
            truncated=self._to_tensor(self._truncated),
            last_observations=self._to_tensor(self._last_observations),
        )

    def _minibatches(self) -> list[slice]:
        """Split the environments into groups that have about `bonus_batch` steps each."""
        buffer = self.model.rollout_buffer
        size = max(1, self.bonus.bonus_batch // buffer.buffer_size)
        return [slice(first, first + size) for first in range(0, buffer.n_envs, size)]

    def _train_model(self, transitions: Transitions, minibatches: list[slice]) -> Tensor:
        """Train the bonus's model on each minibatch, and return every step's error."""
        actions = self._to_tensor(self._flat_actions())
        episode_starts = self._to_tensor(self.model.rollout_buffer.episode_starts.T > 0)
        errors = []
        for lanes in minibatches:
            steps = Steps(
                observations=transitions.observations[lanes],
                actions=actions[lanes],
                next_observations=transitions.next_observations[lanes],
                starts=episode_starts[lanes],
                lanes=lanes,
            )
            errors.append(self.networks["model"].learn(steps))
        return torch.cat(errors)

    def _add_advantages(self, advantages: np.ndarray) -> None:
        """Mix the bonus's advantages into those that PPO is about to train on."""
        buffer = self.model.rollout_buffer
        bonus = self.bonus
        if not bonus.extrinsic_weight:
            buffer.advantages[...] = bonus.intrinsic_weight * advantages
        elif bonus.intrinsic_weight:
            # PPO normalises advantages, so only the ratio of the weights matters.
            buffer.advantages += bonus.intrinsic_weight / bonus.extrinsic_weight * advantages

    def _flat_actions(self) -> np.ndarray:
        """Return the rollout's actions, clipped or one-hot, indexed by [environment, step]."""
        space = self.model.action_space
        buffer = self.model.rollout_buffer
        actions = buffer.actions.swapaxes(0, 1).reshape(-1, *(space.shape or ()))
        if isinstance(space, spaces.Box):
            actions = actions.clip(space.low, space.high)
        rows = flatten_observations(space, actions)[0]
        return rows.reshape(buffer.n_envs, buffer.buffer_size, -1)

    def _flatten(self, observations: Any) -> np.ndarray:
        rows = flatten_observations(self.model.observation_space, observations)[0]
        return rows * _PIXEL_SCALE if self._is_image else rows

    def _to_tensor(self, array: np.ndarray) -> Tensor:
        return torch.as_tensor(array, device=self.model.device)
