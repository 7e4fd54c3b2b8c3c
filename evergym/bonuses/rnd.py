"""Random network distillation (Burda et al. 2018)."""

from typing import TYPE_CHECKING

import torch
from torch import Tensor

from evergym.bonuses.prediction import PredictionModel
from evergym.core.bonus import Steps
from evergym.learning.layers import mlp
from evergym.learning.moments import MomentsModule

if TYPE_CHECKING:
    from evergym.bonuses.settings import RND

_CLIP = 5  # whitened observations are clipped to this many standard deviations
_MOMENT_SAMPLES = 256  # about this many observations of each batch update their moments


class RNDModel(PredictionModel):
    """A predictor learns to imitate a frozen random network, and fails on novel observations."""

    discounted: Tensor
    """Each environment's discounted sum of errors so far, which runs across episodes."""

    def __init__(self, config: RND, num_envs: int, observation_size: int) -> None:
        super().__init__(observation_size, config.least_deviation)
        self.config = config
        width = config.bonus_width
        self.target = mlp(observation_size, width, config.embedding).requires_grad_(False)
        self.predictor = mlp(observation_size, width, width, config.embedding)
        self.returns = MomentsModule()  # the moments of the discounted sums
        self.register_buffer("discounted", torch.zeros(num_envs))
        self.create_optimiser([(self.predictor, config.bonus_learning_rate)])

    def learn(self, steps: Steps) -> Tensor:
        """Take one gradient step, and return each step's prediction error from before it."""
        observations = steps.next_observations.flatten(0, 1)
        stride = max(1, len(observations) // _MOMENT_SAMPLES)
        self.observation_moments.update(observations[::stride])
        whitened = self._whiten(observations)
        errors = (self.predictor(whitened) - self.target(whitened)).square().mean(dim=1)
        self.gradient_step(errors.mean())
        return errors.detach().view_as(steps.starts)

    def rewards(self, errors: Tensor) -> Tensor:
        """Divide a rollout's errors by the running standard deviation of their discounted sums."""
        discounted_sums = []
        for step_errors in errors.T:
            self.discounted.mul_(self.config.intrinsic_gamma).add_(step_errors)
            discounted_sums.append(self.discounted.clone())
        self.returns.update(torch.cat(discounted_sums))
        return errors / self.returns.std

    def _whiten(self, observations: Tensor) -> Tensor:
        """Return `(observations - mean) / std`, computed in one pass, and clipped."""
        mean = self.observation_moments.mean
        std = self.observation_std()
        return torch.addcmul(-mean / std, observations, 1 / std).clamp_(-_CLIP, _CLIP)
