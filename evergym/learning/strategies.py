"""How an actor and its critic can meet a drift: with no adaptation, by tracking, or as RL²."""

from abc import abstractmethod
from typing import Any, override

import numpy as np
import torch
from gymnasium.spaces import Space, flatdim
from torch import Tensor

from evergym.core.spaces import flatten_observations
from evergym.core.strategy import Experience, Strategy
from evergym.learning.acting import CompiledActor
from evergym.learning.actor_critic import ActorCritic
from evergym.learning.batch import Batch, concatenate, masked_mean, masked_standardise
from evergym.learning.devices import one_thread
from evergym.learning.losses import clipped_surrogate_loss
from evergym.wrappers.trial import feedback_entries


class SamplingStrategy(Strategy):
    """Samples actions as in training, and does not adapt."""

    needs_steps = False

    def __init__(self, agent: ActorCritic) -> None:
        self.agent = agent

    @override
    def reset(self, num_lanes: int, rng: np.random.Generator) -> None:
        self.rng = rng
        self.num_lanes = num_lanes
        self._actor = CompiledActor(self.agent.actor, num_lanes)
        self.begin_episode(self.agent.parameters)

    def begin_episode(self, parameters: Tensor) -> None:
        """Play the next episode with `parameters`: one row for all lanes, or a row for each."""
        self.parameters = parameters.detach()
        weights, log_std = self.agent.split_parameters(self.parameters.cpu())
        self._std = log_std.exp().numpy()
        self._actor.begin_episode(weights.numpy(), self.agent.normaliser)

    @override
    def act(self, observations: Any, rewards: np.ndarray, running: np.ndarray) -> np.ndarray:
        agent = self.agent
        outputs = self._actor.forward(observations, running)
        noise_scale = 0 if self.deterministic else 1
        if agent.is_discrete:
            # The largest of the logits plus Gumbel noise is a sample from their softmax.
            gumbel_noise = self.rng.gumbel(size=outputs.shape)
            indices = (outputs + noise_scale * gumbel_noise).argmax(1)
            return np.asarray(indices + agent.action_space.start)
        noise = self.rng.standard_normal(outputs.shape, np.float32)
        actions = agent.action_scale.to_env(outputs + noise_scale * self._std * noise)
        return actions.reshape(len(actions), *agent.action_space.shape)

    @override
    def learn(self, episodes: Experience) -> None:
        self.begin_episode(self.parameters)


class LearningStrategy(SamplingStrategy):
    """Changes its parameters after each round of a drift, which is one episode or several."""

    needs_steps = True
    critic_weights: Tensor

    @override
    def reset(self, num_lanes: int, rng: np.random.Generator) -> None:
        super().reset(num_lanes, rng)
        self.critic_weights = self.agent.critic_weights
        self._round_batches: list[Batch] = []

    @abstractmethod
    def adapt(self, batch: Batch) -> Tensor:
        """Return the parameters for the next round, given the experience of the last one."""

    @override
    @one_thread()
    def learn(self, episodes: Experience) -> None:
        parameters = self.parameters
        self._round_batches.append(self.agent.make_batch(episodes, parameters, self.critic_weights))
        if episodes.ends_round:
            parameters = self.adapt(concatenate(self._round_batches))
            self._round_batches = []
        self.begin_episode(parameters)


class TrackingStrategy(LearningStrategy):
    """Goes on training with PPO, with a separate copy of the agent in each lane."""

    def __init__(
        self, agent: ActorCritic, learning_rate: float, n_epochs: int, clip_range: float
    ) -> None:
        super().__init__(agent)
        self.learning_rate = learning_rate
        self.n_epochs = n_epochs
        self.clip_range = clip_range

    @override
    def reset(self, num_lanes: int, rng: np.random.Generator) -> None:
        super().reset(num_lanes, rng)

        def copy_for_each_lane(weights: Tensor) -> Tensor:
            return weights.detach().repeat(num_lanes, 1).requires_grad_()

        self._actor_parameters = copy_for_each_lane(self.agent.parameters)
        self.critic_weights = copy_for_each_lane(self.agent.critic_weights)
        # Adam treats each number separately, so this is as good as one optimiser for each lane.
        self._optimiser = torch.optim.Adam(
            [self._actor_parameters, self.critic_weights], self.learning_rate, eps=1e-5, fused=True
        )
        self.begin_episode(self._actor_parameters)

    @override
    def adapt(self, batch: Batch) -> Tensor:
        advantages = masked_standardise(batch.advantages, batch.mask)
        for _ in range(self.n_epochs):
            log_ratios = self.agent.log_ratios(self._actor_parameters, batch)
            policy_losses = clipped_surrogate_loss(log_ratios, advantages, self.clip_range)
            value_losses = self.agent.value_losses(self.critic_weights, batch)
            loss = masked_mean(policy_losses + value_losses, batch.mask).sum()
            self._optimiser.zero_grad()
            loss.backward()
            self._optimiser.step()
        return self._actor_parameters


class RL2Strategy(SamplingStrategy):
    """Adapts by keeping its LSTM's memory from one episode to the next.

    As in the trials that it trained on, each observation is followed by feedback: the last action,
    the last reward, and whether an episode has just ended.

    Args:
        agent: An agent that was trained on trials.
        observation_space: The environment's observation space, without that feedback.
    """

    needs_steps = True

    def __init__(self, agent: ActorCritic, observation_space: Space[Any]) -> None:
        super().__init__(agent)
        self.observation_space = observation_space

    @override
    def reset(self, num_lanes: int, rng: np.random.Generator) -> None:
        super().reset(num_lanes, rng)
        self._last_actions: np.ndarray | None = None
        feedback_size = flatdim(self.agent.action_space) + 2
        self._first_step_feedback = np.zeros((num_lanes, feedback_size))

    @override
    def act(self, observations: Any, rewards: np.ndarray, running: np.ndarray) -> np.ndarray:
        if self._last_actions is None:
            step_feedback = self._first_step_feedback
        else:
            step_feedback = feedback_entries(
                self.agent.action_space, self._last_actions, rewards, False
            )
        flat_observations = flatten_observations(self.observation_space, observations)[0]
        inputs = np.hstack([flat_observations, step_feedback])
        self._last_actions = super().act(inputs, rewards, running)
        return self._last_actions

    @override
    def learn(self, episodes: Experience) -> None:
        lanes = np.arange(self.num_lanes)
        last_steps = episodes.lengths - 1
        actions = episodes.actions[lanes, last_steps]
        rewards = episodes.rewards[lanes, last_steps]
        self._first_step_feedback = feedback_entries(
            self.agent.action_space, actions, rewards, True
        )
        self._last_actions = None


def baseline_strategies(agent: ActorCritic, config: Any) -> dict[str, Strategy]:
    """Return the strategies that any actor and critic have: no adaptation, and tracking.

    Args:
        agent: The trained actor and critic.
        config: The settings of PPO or of the meta-learner.
    """
    tracking = TrackingStrategy(agent, config.tracking_rate, config.n_epochs, config.clip_range)
    return {"none": SamplingStrategy(agent), "tracking": tracking}
