"""The value function of a bonus, and the advantages that follow from it."""

from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor

from evergym.core.bonus import Bonus
from evergym.learning.adam import TrainableModule
from evergym.learning.layers import mlp

_LEARNING_RATE = 1e-3
_HIDDEN = (128, 64)


class Transitions(NamedTuple):
    """A rollout as the critic needs it. Tensors are indexed by [environment, step]."""

    observations: Tensor
    next_observations: Tensor
    """What each action led to, even where the episode then ended."""

    dones: Tensor
    """True at an episode's last step."""

    truncated: Tensor
    """True at the last step of an episode that a time limit ended."""

    last_observations: Tensor
    """The observation that each environment's next rollout begins with. It has no step axis."""


class IntrinsicCritic(TrainableModule):
    """A feed-forward value function for the bonus alone, separate from PPO's."""

    def __init__(self, bonus: Bonus, observation_size: int, gae_lambda: float) -> None:
        super().__init__()
        self.gamma = bonus.intrinsic_gamma
        self.episodic = bonus.episodic
        self.gae_lambda = gae_lambda
        self.value = mlp(observation_size, *_HIDDEN, 1, sparse=True)
        self.create_optimiser([(self, _LEARNING_RATE)])

    def learn(
        self, transitions: Transitions, bonuses: Tensor, minibatches: Sequence[slice]
    ) -> Tensor:
        """Estimate the bonuses' generalised advantages, then train on their returns.

        Args:
            transitions: The rollout.
            bonuses: The bonus of each step, indexed by [environment, step].
            minibatches: The environments that each gradient step trains on.

        Returns:
            The advantages, indexed as the bonuses are.
        """
        advantages, returns = self._advantages_and_returns(transitions, bonuses)
        for lanes in minibatches:
            values = self.value(transitions.observations[lanes])[..., 0]
            self.gradient_step((values - returns[lanes]).square().mean())
        return advantages

    @torch.no_grad()
    def _advantages_and_returns(
        self, transitions: Transitions, bonuses: Tensor
    ) -> tuple[Tensor, Tensor]:
        values = self.value(transitions.observations)[..., 0]
        next_values = torch.cat([values[:, 1:], self.value(transitions.last_observations)], dim=1)
        discounts = torch.ones_like(values)
        if self.episodic:
            discounts[transitions.dones] = 0
            next_values[transitions.dones] = 0
            final_observations = transitions.next_observations[transitions.truncated]
            next_values[transitions.truncated] = self.value(final_observations)[:, 0]
        discounts *= self.gamma * self.gae_lambda
        # These are the TD errors δ at first, and are summed in place from the last step back.
        advantages = bonuses + self.gamma * next_values - values
        for step in reversed(range(values.shape[1] - 1)):
            advantages[:, step].addcmul_(discounts[:, step], advantages[:, step + 1])
        return advantages, advantages + values
