"""BYOL-Explore (Guo et al. 2022)."""

import copy
from typing import TYPE_CHECKING

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize, pad

from evergym.bonuses.prediction import PredictionModel
from evergym.core.bonus import Steps
from evergym.learning.layers import mlp
from evergym.learning.lstm import StatefulLSTM
from evergym.learning.moments import MomentsModule

if TYPE_CHECKING:
    from evergym.bonuses.settings import BYOLExplore

_MOMENTS_DECAY = 0.9  # the share of the errors' and the targets' moments that an update keeps
_MOMENTS_STRIDE = 8  # one step in this many updates the observations' moments
_BONUS_SCALE = 0.1  # as in the paper


class WorldModel(PredictionModel):
    """A closed-loop RNN forms a belief, from which an open-loop RNN predicts the next embeddings.

    The embeddings to predict come from a target encoder, a moving average of the online one.
    """

    last_actions: Tensor
    """Each environment's last action of the previous rollout."""

    def __init__(
        self, config: BYOLExplore, num_envs: int, observation_size: int, action_size: int
    ) -> None:
        super().__init__(observation_size, config.least_deviation)
        self.config = config
        self.encoder = mlp(observation_size, config.bonus_width, config.embedding, sparse=True)
        self.target = copy.deepcopy(self.encoder).requires_grad_(False)
        self.closed_loop = StatefulLSTM(config.embedding + action_size, config.belief, num_envs)
        self.open_loop = nn.GRUCell(action_size, config.belief)
        # The running moments of the prediction errors, and of the target embeddings.
        self.errors = MomentsModule(decay=_MOMENTS_DECAY)
        self.centre = MomentsModule(config.embedding, _MOMENTS_DECAY)
        self.register_buffer("last_actions", torch.zeros(num_envs, 1, action_size))
        self.add_heads()
        self.create_optimiser(self.learning_rates())

    def add_heads(self) -> None:
        """Create the networks that read the open-loop RNN's state."""
        config = self.config
        self.predictor = mlp(config.belief, config.bonus_width, config.embedding)

    def learning_rates(self) -> list[tuple[nn.Module, float]]:
        """Return the modules to train, each with its learning rate."""
        return [(self, self.config.bonus_learning_rate)]

    def prediction_losses(self, states: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        """Return each prediction's loss to train on, and its error to reward. Here they are equal.

        Args:
            states: The open-loop RNN's states, one in each row.
            targets: The unit embeddings that they should predict.
        """
        predictions = normalize(self.predictor(states), dim=1)
        losses = (predictions - targets).square().sum(dim=1)
        return losses, losses

    def learn(self, steps: Steps) -> Tensor:
        """Take one gradient step, and return each step's error from before it.

        A step's error is the sum over all predictions of the observation that it led to.
        """
        num_steps = steps.starts.shape[1]
        targets = self._target_embeddings(steps)
        states = self._beliefs(steps)
        mask = torch.ones_like(steps.starts)  # false where a prediction crosses an episode's end
        errors = torch.zeros_like(steps.starts, dtype=torch.float32)
        mean_losses = []
        for ahead in range(min(self.config.horizon, num_steps)):
            # Column t now predicts what the action at t + ahead leads to.
            if ahead:
                states = states[:, :-1]
                mask = mask[:, :-1] & ~steps.starts[:, ahead:]
            actions = steps.actions[:, ahead:].flatten(0, 1)
            flat_states = self.open_loop(actions, states.flatten(0, 1))
            states = flat_states.view_as(states)
            flat_targets = targets[:, ahead:].flatten(0, 1)
            losses, flat_errors = self.prediction_losses(flat_states, flat_targets)
            mean_losses.append((losses * mask.flatten()).mean())
            errors += pad(flat_errors.detach().view_as(mask) * mask, (ahead, 0))
        self.gradient_step(torch.stack(mean_losses).mean())
        self._update_target_encoder()
        return errors

    def rewards(self, errors: Tensor) -> Tensor:
        """Standardise a rollout's errors, and reward only their excess over the running mean."""
        self.errors.update(errors.flatten())
        return _BONUS_SCALE * ((errors - self.errors.mean) / self.errors.std).clamp(min=0)

    def _embed(self, encoder: nn.Sequential, observations: Tensor) -> Tensor:
        # The first layer does the scaling, so that it can still skip the zeros.
        first_layer = encoder[0]
        later_layers = encoder[1:]
        embeddings: Tensor = later_layers(first_layer(observations, 1 / self.observation_std()))
        return embeddings

    @torch.no_grad()
    def _target_embeddings(self, steps: Steps) -> Tensor:
        """Update the running moments, and embed each next observation as a unit vector."""
        self.observation_moments.update(steps.next_observations[:, ::_MOMENTS_STRIDE].flatten(0, 1))
        embeddings = self._embed(self.target, steps.next_observations)
        # Without centring, all embeddings collapse into one direction, which is easy to predict.
        self.centre.update(embeddings.flatten(0, 1))
        offset = self.config.offset * self.centre.variance.mean().sqrt()
        return normalize(embeddings - self.centre.mean + offset, dim=2)

    def _beliefs(self, steps: Steps) -> Tensor:
        """Run the closed-loop RNN on each observation and the action that led to it."""
        previous_actions = torch.cat([self.last_actions[steps.lanes], steps.actions[:, :-1]], dim=1)
        previous_actions = previous_actions * ~steps.starts[..., None]
        self.last_actions[steps.lanes] = steps.actions[:, -1:]
        embeddings = self._embed(self.encoder, steps.observations)
        inputs = torch.cat([embeddings, previous_actions], dim=2)
        beliefs: Tensor = self.closed_loop(inputs, steps.starts, steps.lanes)
        return beliefs

    @torch.no_grad()
    def _update_target_encoder(self) -> None:
        for target, online in zip(self.target.parameters(), self.encoder.parameters(), strict=True):
            target.lerp_(online, 1 - self.config.target_rate)
