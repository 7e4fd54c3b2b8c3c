"""The inner loop: gradient steps from the meta-learned parameters θ to the adapted ones, φ."""

from collections import deque
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.func import grad, vmap
from torch.nn.functional import softplus

from evergym.algorithms.meta.config import MetaConfig
from evergym.core.network import Network
from evergym.core.strategy import Experience
from evergym.nets.actor_critic import ActorCritic, Batch, average, joined, standardised
from evergym.nets.functional import forward
from evergym.nets.strategies import Sampling


@dataclass
class Adapter:
    config: MetaConfig
    agent: ActorCritic
    log_steps: Tensor
    """For each inner step: the logarithms of the policy's step size and the context's."""

    model: Network
    model_weights: Tensor
    change_scale: Tensor

    def policy_loss(self, own: Tensor, context: Tensor, batch: Batch) -> Tensor:
        """Its gradient is the policy gradient, with each entry of each action weighted by
        2ρ / (1 + ρ), where ρ is how much likelier the entry now is than when it was taken.
        """
        weighted = 2 * softplus(self.agent.log_ratios(torch.cat([own, context]), batch)).sum(-1)
        return -average(weighted * standardised(batch.advantages, batch.real), batch.real)

    def model_loss(self, context: Tensor, batch: Batch) -> Tensor:
        """How badly the model, given this context, predicts each change of the observation."""
        gains = 1 + context.unsqueeze(-2) / 3
        if self.config.context == 12:
            predicted, _ = forward(
                self.model,
                self.model_weights,
                torch.cat([batch.seen, 3 * batch.actions.clamp(-1, 1) * gains], -1),
            )
        else:
            predicted, _ = forward(
                self.model,
                self.model_weights,
                torch.cat([batch.seen, 3 * batch.actions.clamp(-1, 1)], -1),
            )
            predicted = predicted * gains
        errors = (predicted - batch.changes / self.change_scale).square()
        # Far off, it grows only as the error does, so that a few collisions do not rule it.
        return average((errors + 1).sqrt().mean(-1) - 1, batch.real)

    def infer(self, history: Batch) -> Tensor:
        def one(batch: Batch) -> Tensor:
            context = batch.seen.new_zeros(self.config.context)
            for size in self.log_steps[:, 1].exp():
                context = context - size * grad(self.model_loss)(context, batch)
            return context

        return vmap(one)(history) if self.config.context else history.context[:, 0]

    def adapt(self, history: Batch, context: Tensor) -> Tensor:
        """A row of φ for each lane of `history`, as a differentiable function of θ and the rest."""
        config, theta = self.config, self.agent.parameters

        def one(batch: Batch, context: Tensor) -> Tensor:
            own = theta[: len(theta) - config.context]
            for size in self.log_steps[:, 0].exp():
                slope = grad(self.policy_loss)(own, context, batch)
                own = own - size * slope.clamp(-config.inner_clip, config.inner_clip)
            return torch.cat([own, context])

        return vmap(one)(history, context)


class Adapting(Sampling):
    """Acts with φ, which it makes afresh from θ and its last few episodes."""

    needs_steps = True

    def __init__(self, adapter: Adapter) -> None:
        super().__init__(adapter.agent)
        self.adapter = adapter

    def reset(self, num_lanes: int, rng: np.random.Generator) -> None:
        super().reset(num_lanes, rng)
        self.history: deque[Batch] = deque(maxlen=self.adapter.config.history)

    @torch.no_grad()
    def learn(self, episodes: Experience) -> None:
        self.history.append(self.agent.digest(episodes, self.parameters, self.agent.critic_weights))
        context = self.adapter.infer(self.history[-1])
        if self.adapter.config.step_size:
            self.begin(self.adapter.adapt(joined(self.history), context))
        else:
            theta = self.agent.parameters
            self.begin(
                torch.cat(
                    [theta[: len(theta) - context.shape[1]].expand(len(context), -1), context], 1
                )
            )
