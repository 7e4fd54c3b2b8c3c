"""Finds from one episode how strongly each action acts, by gradient steps on a learned model.

The policy gradient of a few episodes is too noisy to show that. The paper has nothing like this.
"""

import numpy as np
import torch
from torch import Tensor, nn
from torch.func import grad, vmap

from evergym.learning.actor_critic import Batch, average
from evergym.learning.layers import Learner, Moments, mlp

_UNITS = 64
_RATES = 3e-3, 1e-2  # of the model, and of the step sizes' logarithms
_ACTION_SCALE = 3  # a policy's actions fill about a third of their range
_LONGEST_STEP = 1
_MEMORY = 0.99  # of the usual gains, at each update


class Gains(Learner):
    """The model predicts each change of the observation from the action times its gain.

    It and the step sizes are meta-learned: the gains fitted to one episode must predict the next.
    """

    low: Tensor
    high: Tensor

    def __init__(self, inputs: int, low: np.ndarray, high: np.ndarray, steps: int) -> None:
        super().__init__()
        self.model = mlp(inputs + low.size, _UNITS, inputs)
        self.log_steps = nn.ParameterList([torch.zeros(steps)])
        self.usual = Moments(low.size, _MEMORY)
        for name, bound in ("low", low), ("high", high):
            self.register_buffer(name, torch.tensor(bound.ravel()).float(), persistent=False)
        self.optimise([(self.model, _RATES[0]), (self.log_steps, _RATES[1])])

    def loss(self, log_gains: Tensor, batch: Batch) -> Tensor:
        effects = batch.actions.clamp(self.low, self.high) * log_gains.exp().unsqueeze(-2)
        predicted = self.model(torch.cat([batch.seen, _ACTION_SCALE * effects], -1))
        # Far off, it grows only as the error does, so that a few collisions do not rule it.
        return average(((predicted - batch.changes).square() + 1).sqrt().sum(-1), batch.real)

    def _fit(self, batch: Batch) -> Tensor:
        def one(lane: Batch) -> Tensor:
            log_gains = torch.zeros_like(self.low)
            for size in self.log_steps[0].exp():
                slope = grad(self.loss)(log_gains, lane)
                log_gains = log_gains - size * slope.clamp(-_LONGEST_STEP, _LONGEST_STEP)
            return log_gains

        return vmap(one)(batch)

    def fit(self, batch: Batch) -> Tensor:
        """Each lane's log gains, less the usual ones: the model fixes only their differences."""
        return self._fit(batch) - self.usual.mean

    def meta_loss(self, before: Batch, after: Batch) -> Tensor:
        self.usual.update((log_gains := self._fit(before)).detach())
        return self.loss(log_gains, after).mean()
