"""Random network distillation (Burda et al. 2018)."""

import torch
from torch import Tensor

from evergym.bonuses.settings import RND
from evergym.core.bonus import Steps
from evergym.learning.layers import Learner, Moments, mlp

_CLIP = 5


class Distillation(Learner):
    discounted: Tensor

    def __init__(self, config: RND, num_envs: int, inputs: int, actions: int) -> None:
        super().__init__()
        self.config, width = config, config.bonus_width
        self.target = mlp(inputs, width, config.embedding).requires_grad_(False)
        self.predictor = mlp(inputs, width, width, config.embedding)
        self.seen, self.returns = Moments(inputs), Moments()
        self.register_buffer("discounted", torch.zeros(num_envs))
        self.optimise([(self.predictor, config.bonus_learning_rate)])

    def learn(self, steps: Steps) -> Tensor:
        rows = steps.next_observations.flatten(0, 1)
        self.seen.update(rows[:: max(1, len(rows) // 256)])
        deviation = self.seen.deviation.clamp(min=self.config.least_deviation)
        whitened = torch.addcmul(-self.seen.mean / deviation, rows, 1 / deviation).clamp_(
            -_CLIP, _CLIP
        )
        errors = (self.predictor(whitened) - self.target(whitened)).square().mean(dim=1)
        self.descend(errors.mean())
        return errors.detach().view_as(steps.starts)

    def rewards(self, errors: Tensor) -> Tensor:
        sums = [
            self.discounted.mul_(self.config.intrinsic_gamma).add_(step).clone()
            for step in errors.T
        ]
        self.returns.update(torch.cat(sums))
        return errors / self.returns.deviation
