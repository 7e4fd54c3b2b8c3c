"""BYOL-Hindsight (Jarrett et al. 2023)."""

import math

import torch
from torch import Tensor, nn
from torch.nn.functional import normalize

from evergym.bonuses.byol import WorldModel
from evergym.bonuses.settings import BYOLHindsight
from evergym.learning.layers import mlp

_QUIET = 0.2  # z is mostly noise, and must not drown the belief


class HindsightModel(WorldModel):
    """The predictor also gets a vector z that has seen the outcome.

    A critic, trained against the generator of z, keeps it independent of the belief and the action.
    So z can explain noise, but nothing that could have been foreseen.
    """

    config: BYOLHindsight

    def add_heads(self) -> list[tuple[nn.Module, float]]:
        c = self.config
        self.generator = mlp(c.belief + c.embedding + c.hindsight, c.bonus_width, c.hindsight)
        self.predictor = mlp(c.belief + c.hindsight, c.bonus_width, c.embedding)
        # Its score for a pair is the product of their embeddings, so all pairs cost little.
        self.critic = nn.ModuleList(
            mlp(n, c.bonus_width, c.hindsight) for n in (c.belief, c.hindsight)
        )
        rate = c.bonus_learning_rate
        return [(self.generator, rate * c.generator_speed), (self.critic, rate), (self, rate)]

    def _contrast(self, states: Tensor, z: Tensor) -> tuple[Tensor, Tensor]:
        """How much better the critic rates each row's own z than those of other rows.

        Also the same on average, over the z that the critic expects there, which is far less noisy.
        """
        count, size = len(z), min(self.config.contrasts, len(z))
        # Each group takes rows from across the batch. The last is filled up with the first rows.
        rows = torch.arange(-(-count // size) * size, device=z.device) % count
        asked, offered = (
            net(x)[rows].view(size, -1, z.shape[1]).transpose(0, 1)
            for net, x in zip(self.critic, (states, z), strict=True)
        )
        scores = (asked @ offered.mT).log_softmax(dim=2)
        own, expected = scores.diagonal(dim1=1, dim2=2), (scores.exp() * scores).detach().sum(dim=2)
        return own.T.flatten()[:count] + math.log(size), expected.T.flatten()[:count] + math.log(
            size
        )

    def compare(self, states: Tensor, targets: Tensor) -> tuple[Tensor, Tensor]:
        known, noise = (
            states.detach(),
            torch.randn(len(states), self.config.hindsight, device=states.device),
        )
        z = self.generator(torch.cat([known, targets * math.sqrt(targets.shape[1]), noise], dim=1))
        z = nn.functional.layer_norm(z, z.shape[1:])
        rebuilt = normalize(self.predictor(torch.cat([states, _QUIET * z], dim=1)), dim=1)
        misses = (rebuilt - targets).square().sum(dim=1) / self.config.balance
        # The same value with its gradient reversed: the critic climbs what the generator descends.
        contrast, expected = self._contrast(known, 2 * z.detach() - z)
        return misses - contrast, misses + expected
