"""An actor and a critic as functions of their weights.

Stable-Baselines3's networks cannot give each lane different weights, or be differentiated twice.
Tracking needs the first, and meta-learning needs both.
"""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from gymnasium import spaces
from torch import Tensor

from evergym.core.strategy import Experience
from evergym.learning.advantages import generalised_advantages
from evergym.learning.batch import SEGMENT_LENGTH, Batch
from evergym.learning.functional import forward, memory_size
from evergym.policies.action_scale import ActionScale
from evergym.policies.forward import MAX_DEVIATIONS
from evergym.policies.network import Network


@dataclass
class ActorCritic:
    """A stochastic policy and its value function, with the scales of their inputs and targets.

    Continuous actions are Gaussian, in units from -1 to 1 that `action_scale` maps onto the
    environment's. A method that is passed parameters takes one row for all lanes, or a row for
    each lane.

    Attributes:
        actor: The architecture of the policy.
        critic: The architecture of the value function.
        parameters: The actor's weights, then the log standard deviation of each continuous action.
        critic_weights: The critic's weights.
        gamma: The discount factor.
        gae_lambda: The λ of generalised advantage estimation.
        normaliser: The observations' mean and standard deviation as two rows, if they are scaled.
        reward_scale: What rewards are divided by.
        change_scale: What the change from one observation to the next is divided by.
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
        self.action_space: Any = self.actor.action_space
        self.is_discrete = isinstance(self.action_space, spaces.Discrete)
        self.action_scale = ActionScale(self.action_space)

    def split_parameters(self, parameters: Tensor) -> tuple[Tensor, Tensor]:
        """Return views of the actor's weights and of its log standard deviations."""
        weights, log_std = parameters.tensor_split([self.actor.num_weights], -1)
        return weights, log_std

    def to_tensor(self, array: Any) -> Tensor:
        """Convert an array to a tensor with the parameters' type and device."""
        return torch.as_tensor(array, dtype=self.parameters.dtype, device=self.parameters.device)

    def normalise(self, observations: np.ndarray) -> Tensor:
        """Scale and clip flat observations, as the networks take them."""
        if self.normaliser is None:
            return self.to_tensor(observations)
        mean, std = self.normaliser
        return self.to_tensor((observations - mean) / std).clamp_(-MAX_DEVIATIONS, MAX_DEVIATIONS)

    def log_ratios(self, parameters: Tensor, batch: Batch) -> Tensor:
        """Return the log of how much likelier `parameters` make each entry of each action.

        The comparison is with the policy that took the action. The result is 0 in the padding.
        """
        weights, log_std = self.split_parameters(parameters)
        outputs, _ = forward(self.actor, weights, batch.observations, batch.actor_memory)
        log_probs = self._log_probs(outputs, log_std, batch.actions)
        return (log_probs - batch.log_probs) * batch.mask.unsqueeze(-1)

    def value_losses(self, critic_weights: Tensor, batch: Batch) -> Tensor:
        """Return the critic's squared error at each step."""
        values, _ = forward(self.critic, critic_weights, batch.observations, batch.critic_memory)
        return (values.squeeze(-1) - batch.returns).square()

    @torch.no_grad()
    def make_batch(self, episodes: Experience, parameters: Tensor, critic_weights: Tensor) -> Batch:
        """Turn episodes into a batch to train on, with their log probabilities and advantages.

        Args:
            episodes: One finished episode of each lane.
            parameters: The actor's parameters that played them.
            critic_weights: The weights of the critic that estimates their advantages.
        """
        num_steps = episodes.rewards.shape[1]
        padding = -num_steps % SEGMENT_LENGTH
        observations = self.normalise(_pad_steps(episodes.observations, padding))
        weights, log_std = self.split_parameters(parameters)
        outputs, actor_memory = _run_episodes(self.actor, weights, observations)
        critic_outputs, critic_memory = _run_episodes(self.critic, critic_weights, observations)

        # There is one more observation than there are steps, and so one more value.
        times = np.arange(num_steps + padding + 1)
        lengths = episodes.lengths[:, None]
        mask = times[:-1] < lengths
        is_terminal = (times == lengths) & episodes.terminated[:, None]
        values = critic_outputs.squeeze(-1).cpu().numpy() * ~is_terminal
        rewards = _pad_steps(episodes.rewards, padding) / self.reward_scale
        advantages = generalised_advantages(rewards, values, mask, self.gamma, self.gae_lambda)

        actions = self.to_tensor(_pad_steps(self._encode_actions(episodes), padding))
        changes = _pad_steps(np.diff(episodes.observations, axis=1), padding)
        return Batch(
            observations=observations[:, :-1],
            observation_changes=self.to_tensor(changes / self.change_scale),
            actions=actions,
            mask=self.to_tensor(mask),
            log_probs=self._log_probs(outputs[:, :-1], log_std, actions),
            advantages=self.to_tensor(advantages),
            returns=self.to_tensor(advantages + values[:, :-1]),
            actor_memory=actor_memory,
            critic_memory=critic_memory,
        )

    def _encode_actions(self, episodes: Experience) -> np.ndarray:
        """Return the actions in the learner's units, or one-hot if they are discrete."""
        num_lanes, num_steps = episodes.rewards.shape
        actions = self.action_scale.to_learner(episodes.actions.reshape(num_lanes, num_steps, -1))
        if self.is_discrete:
            indices = actions - self.action_space.start
            return np.asarray(indices == np.arange(self.action_space.n))
        return actions

    def _log_probs(self, outputs: Tensor, log_std: Tensor, actions: Tensor) -> Tensor:
        """Return the log probability of each entry of each action. A discrete one has one entry."""
        if self.is_discrete:
            return (outputs.log_softmax(-1) * actions).sum(-1, keepdim=True)
        log_std = log_std.unsqueeze(-2)
        z_scores = (actions - outputs) * (-log_std).exp()
        return z_scores.square() * -0.5 - (log_std + 0.5 * math.log(2 * math.pi))


def _pad_steps(array: np.ndarray, padding: int) -> np.ndarray:
    """Append `padding` steps of zeros to an array that is indexed by [lane, step, ...]."""
    widths = [(0, 0)] * array.ndim
    widths[1] = (0, padding)
    return np.pad(array, widths)


def _run_episodes(network: Network, weights: Tensor, observations: Tensor) -> tuple[Tensor, Tensor]:
    """Run a network over whole episodes. Return its outputs, and its memory as each segment began.

    Without an LSTM, each memory has no entries.
    """
    num_lanes = len(observations)
    num_steps = observations.shape[1] - 1
    first_memory = observations.new_zeros(num_lanes, 1, memory_size(network))
    outputs, lstm_states = forward(network, weights, observations, first_memory)
    if not lstm_states:
        return outputs, first_memory.expand(-1, num_steps // SEGMENT_LENGTH, -1)
    memory_before_step = torch.cat([first_memory, torch.cat(lstm_states, -1)], 1)
    return outputs, memory_before_step[:, :num_steps:SEGMENT_LENGTH]
