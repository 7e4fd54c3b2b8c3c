"""An actor and a critic as functions of their weights, with PPO's advantages and losses.

Stable-Baselines3's own cannot give each lane its weights, or be differentiated twice.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import torch
from gymnasium import spaces
from scipy.signal import lfilter
from torch import Tensor

from evergym.core.strategy import Experience
from evergym.learning.functional import forward, memory_size
from evergym.policies.action_scale import ActionScale
from evergym.policies.forward import MAX_DEVIATIONS
from evergym.policies.network import Network

STRETCH = 10  # steps that an LSTM's gradient goes back
VARIANCE_FLOOR = 1e-4  # so that an input that has hardly varied yet is not blown up
_INHERITED_STEPS = 1e6


class Batch(NamedTuple):
    """An episode of each lane, by [lane, step], padded to whole stretches."""

    seen: Tensor
    changes: Tensor
    """The next observation less this one, over `change_scale`."""

    actions: Tensor
    real: Tensor
    """0 in the padding, and 1 elsewhere."""

    log_probs: Tensor
    """Of each entry of the action, as it was taken."""

    advantages: Tensor
    returns: Tensor
    memory: Tensor
    """By [lane, stretch]: the actor's LSTM as each began."""

    critic_memory: Tensor


def packed(batch: Batch) -> Batch:
    """With as few stretches of mere padding as the longest lane allows."""
    real = batch.real[:, ::STRETCH]
    kept = real.argsort(dim=1, descending=True, stable=True)[:, : max(int(real.sum(1).max()), 1)]
    lanes = torch.arange(len(real))[:, None]
    return Batch(
        *(own.unflatten(1, (real.shape[1], -1))[lanes, kept].flatten(1, 2) for own in batch)
    )


def joined(batches: Sequence[Batch]) -> Batch:
    """Each lane's episodes, one after another."""
    return packed(Batch(*(torch.cat(parts, 1) for parts in zip(*batches, strict=True))))


def average(values: Tensor, real: Tensor) -> Tensor:
    """Over each lane's real steps; 0 if there are none."""
    return (values * real).sum(-1) / real.sum(-1).clamp(min=1)


def standardised(values: Tensor, real: Tensor) -> Tensor:
    centred = values - average(values, real).unsqueeze(-1)
    return centred * (average(centred.square(), real).unsqueeze(-1) + 1e-8).rsqrt()


@dataclass
class ActorCritic:
    """The actor's parameters are its weights, then each continuous action's log deviation.

    They give continuous actions from -1 to 1, which `action_scale` maps onto the environment's.
    """

    actor: Network
    critic: Network
    parameters: Tensor
    critic_weights: Tensor
    gamma: float
    gae_lambda: float
    normaliser: np.ndarray | None = None
    reward_scale: float = 1
    change_scale: np.ndarray | float = 1

    def __post_init__(self) -> None:
        self.space: Any = self.actor.action_space
        self.is_discrete = isinstance(self.space, spaces.Discrete)
        self.action_scale = ActionScale(self.space)

    def parts(self, parameters: Tensor) -> tuple[Tensor, ...]:
        return parameters.tensor_split([self.actor.num_weights], -1)

    def tensor(self, array: Any) -> Tensor:
        return torch.as_tensor(array, dtype=self.parameters.dtype, device=self.parameters.device)

    def normalised(self, rows: np.ndarray) -> Tensor:
        if self.normaliser is None:
            return self.tensor(rows)
        scaled = (rows - self.normaliser[0]) / self.normaliser[1]
        return self.tensor(scaled).clamp_(-MAX_DEVIATIONS, MAX_DEVIATIONS)

    def _log_probs(self, outputs: Tensor, log_std: Tensor, actions: Tensor) -> Tensor:
        if self.is_discrete:  # the actions are one-hot
            return (outputs.log_softmax(-1) * actions).sum(-1, keepdim=True)
        log_std = log_std.unsqueeze(-2)
        deviations = (actions - outputs) * (-log_std).exp()
        return deviations.square() * -0.5 - (log_std + 0.5 * math.log(2 * math.pi))

    def log_ratios(self, parameters: Tensor, batch: Batch) -> Tensor:
        """For each entry of each action: how much likelier these parameters make it."""
        weights, log_std = self.parts(parameters)
        outputs, _ = forward(self.actor, weights, batch.seen, batch.memory)
        log_probs = self._log_probs(outputs, log_std, batch.actions)
        return (log_probs - batch.log_probs) * batch.real.unsqueeze(-1)

    def value_errors(self, critic_weights: Tensor, batch: Batch) -> Tensor:
        values, _ = forward(self.critic, critic_weights, batch.seen, batch.critic_memory)
        return (values.squeeze(-1) - batch.returns).square()

    @torch.no_grad()
    def digest(self, episodes: Experience, parameters: Tensor, critic_weights: Tensor) -> Batch:
        """Each lane's episode was played with its row of `parameters`."""
        (lanes, steps), lengths = episodes.rewards.shape, episodes.lengths[:, None]
        size = -(-steps // STRETCH) * STRETCH

        def padded(array: np.ndarray) -> np.ndarray:
            return np.pad(array, [(0, 0), (0, size - steps), *[(0, 0)] * (array.ndim - 2)])

        def unrolled(network: Network, weights: Tensor) -> tuple[Tensor, Tensor]:
            first = seen.new_zeros(lanes, 1, memory_size(network))
            outputs, memories = forward(network, weights, seen, first)
            if not memories:
                return outputs, first.expand(-1, size // STRETCH, -1)
            return outputs, torch.cat([first, torch.cat(memories, -1)], 1)[:, :size:STRETCH]

        seen = self.normalised(padded(episodes.observations))
        weights, log_std = self.parts(parameters)
        outputs, memory = unrolled(self.actor, weights)
        values, critic_memory = unrolled(self.critic, critic_weights)
        real, last = np.arange(size) < lengths, np.arange(size + 1) == lengths
        worth = values.squeeze(-1).cpu().numpy() * ~(last & episodes.terminated[:, None])
        rewards = padded(episodes.rewards) / self.reward_scale
        surprises = (rewards + self.gamma * worth[:, 1:] - worth[:, :-1]) * real
        advantages = discounted(surprises[:, ::-1], self.gamma * self.gae_lambda)[:, ::-1]
        actions = self.action_scale.to_learner(episodes.actions.reshape(lanes, steps, -1))
        if self.is_discrete:
            actions = actions - self.space.start == np.arange(self.space.n)
        taken = self.tensor(padded(actions))
        return Batch(
            seen[:, :-1],
            self.tensor(padded(np.diff(episodes.observations, axis=1)) / self.change_scale),
            taken,
            self.tensor(real),
            self._log_probs(outputs[:, :-1], log_std, taken),
            self.tensor(advantages.copy()),
            self.tensor(advantages + worth[:, :-1]),
            memory,
            critic_memory,
        )


def inherit_moments(moments: Any, normaliser: np.ndarray) -> None:
    """Set running moments to a trained policy's normaliser, firmly enough that they move slowly."""
    mean, deviation = normaliser.astype(float)
    moments.mean, moments.var = mean, np.maximum(deviation**2 - VARIANCE_FLOOR, 0)
    moments.count = _INHERITED_STEPS


def discounted(rows: np.ndarray, factor: float) -> np.ndarray:
    """Each entry, plus `factor` times the result for the one before."""
    return np.asarray(lfilter([1], [1, -factor], rows))


def clipped_loss(log_ratios: Tensor, advantages: Tensor, clip_range: float) -> Tensor:
    """PPO's, for each step."""
    ratio = log_ratios.sum(-1).clamp(max=20).exp()  # more would overflow, and is clipped anyway
    return -torch.minimum(
        ratio * advantages, ratio.clamp(1 - clip_range, 1 + clip_range) * advantages
    )
