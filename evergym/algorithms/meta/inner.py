"""The inner loop: from the meta-learned parameters θ to the adapted ones, φ."""

from collections import deque
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.func import grad, vmap
from torch.nn.functional import softplus

from evergym.algorithms.meta.config import MetaConfig
from evergym.algorithms.meta.gains import Gains
from evergym.learning.actor_critic import ActorCritic, Batch, average, joined, standardised
from evergym.learning.strategies import Learning

_LARGEST_BOOST = 2.5  # as a logarithm
_MAX_STEPS = 2**16  # whose activations are held at once


@dataclass
class Adapter:
    config: MetaConfig
    agent: ActorCritic
    log_steps: Tensor
    """The logarithm of each inner step's size."""

    gains: Gains | None
    powers: Tensor
    """Each action is divided by its gain to this power."""

    def _loss(self, parameters: Tensor, batch: Batch) -> Tensor:
        """Its gradient is the policy gradient, with each entry of each action weighted by
        2r / (1 + r), where r is how much likelier that entry is now than when it was taken.
        """
        weighted = 2 * softplus(self.agent.log_ratios(parameters, batch)).sum(-1)
        return -average(weighted * standardised(batch.advantages, batch.real), batch.real)

    def _made_up(self, log_gains: Tensor) -> Tensor:
        """θ, with its last layer and its noise scaled to make up for these gains."""
        theta, actor = self.agent.parameters, self.agent.actor
        if not self.gains:
            return theta
        rows, end = actor.matrices[-1][0], actor.num_weights
        boosts = (-self.powers * log_gains).clamp(-_LARGEST_BOOST, _LARGEST_BOOST)
        hidden, last, log_std = theta.tensor_split([end - rows * actor.num_outputs, end])
        return torch.cat([hidden, last * boosts.exp().repeat(rows), log_std + boosts])

    def adapt(self, history: Batch, log_gains: Tensor) -> Tensor:
        """φ for each lane, as a differentiable function of θ, the step sizes and the powers."""
        clip = self.config.inner_clip

        def one(lane: Batch, own_gains: Tensor) -> Tensor:
            phi = self._made_up(own_gains)
            for size in self.log_steps.exp():
                phi = phi - size * grad(self._loss)(phi, lane).clamp(-clip, clip)
            return phi

        lanes_at_once = max(1, _MAX_STEPS // history.real[0].numel())
        return vmap(one, chunk_size=lanes_at_once)(history, log_gains)


class Adapting(Learning):
    """Acts with φ, which it makes afresh from θ and its last few rounds."""

    def __init__(self, adapter: Adapter, adapts: np.ndarray | None = None) -> None:
        """`adapts` says which lanes do; the others keep θ."""
        super().__init__(adapter.agent)
        self.adapter, self.adapts = adapter, adapts

    def reset(self, num_lanes: int, rng: np.random.Generator) -> None:
        super().reset(num_lanes, rng)
        self.history: deque[Batch] = deque(maxlen=self.adapter.config.history)
        self.log_gains = self.adapter.powers.new_zeros(num_lanes, len(self.adapter.powers))
        self.mask = self.agent.tensor(np.ones(num_lanes) if self.adapts is None else self.adapts)

    @torch.no_grad()
    def adapt(self, batch: Batch) -> Tensor:
        if not self.adapter.gains:  # nothing else reads them, and they are a third of the memory
            batch = batch._replace(changes=batch.changes[..., :0].clone())
        self.history.append(batch)
        if not self.mask.any():
            return self.agent.parameters
        if self.adapter.gains:
            self.log_gains = self.adapter.gains.fit(batch) * self.mask[:, None]
        history = joined(self.history)
        history = history._replace(real=history.real * self.mask[:, None])
        return self.adapter.adapt(history, self.log_gains)
