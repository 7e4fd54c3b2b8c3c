"""BYOL-Hindsight (Jarrett et al. 2023)."""

import math
from typing import TYPE_CHECKING, override

import torch
from torch import Tensor, nn
from torch.nn.functional import layer_norm, normalize

from evergym.bonuses.byol import WorldModel
from evergym.learning.layers import mlp

if TYPE_CHECKING:
    from evergym.bonuses.settings import BYOLHindsight

_HINDSIGHT_SCALE = 0.2  # z is mostly noise, and must not drown the belief


class HindsightModel(WorldModel):
    """A world model whose predictor also gets a hindsight vector z, made from the outcome.

    A critic, trained against the generator of z, keeps it independent of the belief and the action.
    So z can explain noise, but nothing that could have been foreseen.
    """

    config: BYOLHindsight

    @override
    def add_heads(self) -> None:
        config = self.config
        width = config.bonus_width
        z_size = config.hindsight
        self.generator = mlp(config.belief + config.embedding + z_size, width, z_size)
        self.predictor = mlp(config.belief + z_size, width, config.embedding)
        # The critic's score for a state and a z is the dot product of their embeddings, so that
        # scoring all pairs costs little.
        state_encoder = mlp(config.belief, width, z_size)
        z_encoder = mlp(z_size, width, z_size)
        self.critic = nn.ModuleList([state_encoder, z_encoder])

    @override
    def learning_rates(self) -> list[tuple[nn.Module, float]]:
        learning_rate = self.config.bonus_learning_rate
        return [
            (self.generator, learning_rate * self.config.generator_speed),
            (self.critic, learning_rate),
            (self, learning_rate),
        ]

    @override
    def prediction_losses(self, states: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        detached_states = states.detach()
        z = self._generate_hindsight(detached_states, targets)
        predictor_inputs = torch.cat([states, _HINDSIGHT_SCALE * z], dim=1)
        reconstructions = normalize(self.predictor(predictor_inputs), dim=1)
        squared_distances = (reconstructions - targets).square().sum(dim=1)
        reconstruction_errors = squared_distances / self.config.balance
        # The critic maximises the contrastive term, and the generator minimises it.
        contrastive, expected_contrastive = self._contrastive_terms(
            detached_states, _reverse_gradient(z)
        )
        return reconstruction_errors - contrastive, reconstruction_errors + expected_contrastive

    def _generate_hindsight(self, states: Tensor, targets: Tensor) -> Tensor:
        noise = torch.randn(len(states), self.config.hindsight, device=states.device)
        outcomes = targets * math.sqrt(targets.shape[1])  # their entries then have a size of 1
        z = self.generator(torch.cat([states, outcomes, noise], dim=1))
        return layer_norm(z, z.shape[1:])

    def _contrastive_terms(self, states: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
        """Return how much higher the critic scores each state's z than those of other states.

        The second result is that term's expectation over the z that the critic expects for the
        state, which is far less noisy.
        """
        num_rows, z_size = z.shape
        group_size = min(self.config.contrasts, num_rows)
        num_groups = math.ceil(num_rows / group_size)
        # Each group takes rows from across the batch. The first rows fill up what is left over.
        rows = torch.arange(num_groups * group_size, device=z.device) % num_rows

        def to_groups(embeddings: Tensor) -> Tensor:
            return embeddings[rows].view(group_size, num_groups, z_size).transpose(0, 1)

        def to_rows(grouped: Tensor) -> Tensor:
            return grouped.T.flatten()[:num_rows]

        state_encoder, z_encoder = self.critic
        queries = to_groups(state_encoder(states))
        keys = to_groups(z_encoder(z))
        log_probs = (queries @ keys.mT).log_softmax(dim=2)
        matching = log_probs.diagonal(dim1=1, dim2=2)
        expected = (log_probs.exp() * log_probs).detach().sum(dim=2)
        log_chance = -math.log(group_size)
        return to_rows(matching) - log_chance, to_rows(expected) - log_chance


def _reverse_gradient(x: Tensor) -> Tensor:
    """Return the same value, with the sign of its gradient reversed."""
    return 2 * x.detach() - x
