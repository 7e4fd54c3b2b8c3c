"""Estimates from one episode how strongly each action acts, by gradient steps on a learned model.

The policy gradient of a few episodes is too noisy to show that. The paper has nothing like this.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import grad, vmap

from evergym.learning.adam import TrainableModule
from evergym.learning.batch import Batch, masked_mean
from evergym.learning.layers import mlp
from evergym.learning.moments import MomentsModule

_HIDDEN_UNITS = 64
_MODEL_LEARNING_RATE = 3e-3
_STEP_SIZE_LEARNING_RATE = 1e-2  # for the step sizes' logarithms
_ACTION_SCALE = 3  # a policy's actions fill about a third of their range
_GRADIENT_CLIP = 1
_USUAL_GAINS_DECAY = 0.99


class GainEstimator(TrainableModule):
    """Fits a gain to each action, so that a dynamics model explains an episode.

    The model predicts each change of the observation from the action times its gain. It and the
    step sizes are meta-learned: the gains that are fitted to one episode must predict the next.

    Args:
        observation_size: The number of entries in a flat observation.
        low: The lower bound of each action, in the learner's units.
        high: The upper bound of each action, in the learner's units.
        num_steps: The number of gradient steps in a fit.
    """

    low: Tensor
    high: Tensor

    def __init__(
        self, observation_size: int, low: np.ndarray, high: np.ndarray, num_steps: int
    ) -> None:
        super().__init__()
        self.model = mlp(observation_size + low.size, _HIDDEN_UNITS, observation_size)
        # The logarithms of the step sizes, in a module so that they can have a learning rate.
        self.log_steps = nn.ParameterList([torch.zeros(num_steps)])
        self.usual = MomentsModule(low.size, _USUAL_GAINS_DECAY)  # of the fitted log gains
        self.register_buffer("low", torch.tensor(low.ravel()).float(), persistent=False)
        self.register_buffer("high", torch.tensor(high.ravel()).float(), persistent=False)
        self.create_optimiser(
            [(self.model, _MODEL_LEARNING_RATE), (self.log_steps, _STEP_SIZE_LEARNING_RATE)]
        )

    def estimate(self, batch: Batch) -> Tensor:
        """Return each lane's log gains, less the usual ones: the model fixes only differences."""
        return self._fit(batch) - self.usual.mean

    def meta_loss(self, episodes: Batch, next_episodes: Batch) -> Tensor:
        """Return the model's loss on `next_episodes`, with gains that are fitted to `episodes`.

        The fitted gains also update the usual ones.
        """
        log_gains = self._fit(episodes)
        self.usual.update(log_gains.detach())
        return self._model_loss(log_gains, next_episodes).mean()

    def _model_loss(self, log_gains: Tensor, batch: Batch) -> Tensor:
        effects = batch.actions.clamp(self.low, self.high) * log_gains.exp().unsqueeze(-2)
        predicted_changes = self.model(torch.cat([batch.observations, _ACTION_SCALE * effects], -1))
        errors = predicted_changes - batch.observation_changes
        # A pseudo-Huber loss grows only as a large error does, so a few collisions do not rule it.
        return masked_mean((errors.square() + 1).sqrt().sum(-1), batch.mask)

    def _fit(self, batch: Batch) -> Tensor:
        def fit_lane(episode: Batch) -> Tensor:
            log_gains = torch.zeros_like(self.low)
            for step_size in self.log_steps[0].exp():
                gradient = grad(self._model_loss)(log_gains, episode)
                log_gains = log_gains - step_size * gradient.clamp(-_GRADIENT_CLIP, _GRADIENT_CLIP)
            return log_gains

        return vmap(fit_lane)(batch)
