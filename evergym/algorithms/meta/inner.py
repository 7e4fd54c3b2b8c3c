"""The inner loop: from the meta-learned parameters θ to the adapted ones, φ."""

from collections import deque
from dataclasses import dataclass
from typing import override

import numpy as np
import torch
from torch import Tensor
from torch.func import grad, vmap
from torch.nn.functional import softplus

from evergym.algorithms.meta.config import MetaConfig
from evergym.algorithms.meta.gains import GainEstimator
from evergym.learning.actor_critic import ActorCritic
from evergym.learning.batch import Batch, concatenate, masked_mean, masked_standardise
from evergym.learning.strategies import LearningStrategy

_MAX_LOG_SCALE = 2.5  # bounds how far an action is scaled to make up for its gain
_MAX_STEPS_AT_ONCE = 2**16  # bounds the memory that activations take


@dataclass
class InnerLoop:
    """Adapts θ to each lane's recent episodes, in a way that the outer loop can differentiate.

    Attributes:
        config: The meta-learner's settings.
        agent: The actor and critic, whose parameters are θ.
        log_step_sizes: The logarithm of each inner step's size.
        gain_estimator: What estimates each action's gain, or None if `gain_steps` is 0.
        gain_powers: Each action is divided by its gain to this power.
    """

    config: MetaConfig
    agent: ActorCritic
    log_step_sizes: Tensor
    gain_estimator: GainEstimator | None
    gain_powers: Tensor

    def adapt(self, history: Batch, log_gains: Tensor) -> Tensor:
        """Return each lane's φ, as a differentiable function of θ, the step sizes and the powers.

        Args:
            history: Each lane's recent episodes.
            log_gains: The logarithm of each action's gain, indexed by [lane, action].
        """
        clip = self.config.inner_clip

        def adapt_lane(lane_history: Batch, lane_log_gains: Tensor) -> Tensor:
            phi = self._compensate_gains(lane_log_gains)
            for step_size in self.log_step_sizes.exp():
                gradient = grad(self._policy_gradient_loss)(phi, lane_history)
                phi = phi - step_size * gradient.clamp(-clip, clip)
            return phi

        steps_per_lane = history.mask.shape[1]
        lanes_at_once = max(1, _MAX_STEPS_AT_ONCE // steps_per_lane)
        return vmap(adapt_lane, chunk_size=lanes_at_once)(history, log_gains)

    def _policy_gradient_loss(self, parameters: Tensor, batch: Batch) -> Tensor:
        """Return a loss whose gradient is the policy gradient, with bounded importance weights.

        Each entry of each action is weighted by 2r / (1 + r), where r is how much likelier that
        entry is now than when it was taken.
        """
        surrogate = 2 * softplus(self.agent.log_ratios(parameters, batch)).sum(-1)
        advantages = masked_standardise(batch.advantages, batch.mask)
        return -masked_mean(surrogate * advantages, batch.mask)

    def _compensate_gains(self, log_gains: Tensor) -> Tensor:
        """Return θ, with its last layer and its noise scaled to make up for these gains."""
        theta = self.agent.parameters
        if self.gain_estimator is None:
            return theta
        actor = self.agent.actor
        last_layer_rows, _ = actor.matrices[-1]
        last_layer_start = actor.num_weights - last_layer_rows * actor.num_outputs
        log_scales = (-self.gain_powers * log_gains).clamp(-_MAX_LOG_SCALE, _MAX_LOG_SCALE)
        hidden_layers, last_layer, log_std = theta.tensor_split(
            [last_layer_start, actor.num_weights]
        )
        scaled_last_layer = last_layer * log_scales.exp().repeat(last_layer_rows)
        return torch.cat([hidden_layers, scaled_last_layer, log_std + log_scales])


class MetaStrategy(LearningStrategy):
    """Acts with φ, which it makes afresh after each round from θ and its last few rounds.

    Args:
        inner_loop: What turns θ into φ.
        adapts: Whether each lane adapts; the others keep θ. By default all do.
    """

    def __init__(self, inner_loop: InnerLoop, adapts: np.ndarray | None = None) -> None:
        super().__init__(inner_loop.agent)
        self.inner_loop = inner_loop
        self.adapts = adapts

    @override
    def reset(self, num_lanes: int, rng: np.random.Generator) -> None:
        super().reset(num_lanes, rng)
        self.history: deque[Batch] = deque(maxlen=self.inner_loop.config.history)
        powers = self.inner_loop.gain_powers
        self.log_gains = powers.new_zeros(num_lanes, len(powers))
        adapts = np.ones(num_lanes) if self.adapts is None else self.adapts
        self.adaptation_mask = self.agent.to_tensor(adapts)

    @override
    @torch.no_grad()
    def adapt(self, batch: Batch) -> Tensor:
        gain_estimator = self.inner_loop.gain_estimator
        if gain_estimator is None:
            # Nothing else reads the changes, and they are a third of the memory.
            batch = batch._replace(observation_changes=batch.observation_changes[..., :0].clone())
        self.history.append(batch)
        if not self.adaptation_mask.any():
            return self.agent.parameters
        if gain_estimator is not None:
            self.log_gains = gain_estimator.estimate(batch) * self.adaptation_mask[:, None]
        history = concatenate(self.history)
        history = history._replace(mask=history.mask * self.adaptation_mask[:, None])
        return self.inner_loop.adapt(history, self.log_gains)
