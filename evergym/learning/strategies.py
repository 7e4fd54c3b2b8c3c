"""The strategies of an actor and its critic: no adaptation, tracking, and RL²."""

from abc import abstractmethod
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Space, flatdim
from torch import Tensor

from evergym.core.spaces import flatten_observations
from evergym.core.strategy import Experience, Strategy
from evergym.learning.acting import Acting
from evergym.learning.actor_critic import (
    ActorCritic,
    Batch,
    average,
    clipped_loss,
    joined,
    standardised,
)
from evergym.learning.devices import one_thread
from evergym.wrappers.trial import feedback


class Sampling(Strategy):
    """No adaptation. Actions are drawn as they were in training."""

    needs_steps = False

    def __init__(self, agent: ActorCritic) -> None:
        self.agent = agent

    def reset(self, num_lanes: int, rng: np.random.Generator) -> None:
        self.rng, self.num_lanes = rng, num_lanes
        self._acting = Acting(self.agent.actor, num_lanes)
        self.begin(self.agent.parameters)

    def begin(self, parameters: Tensor) -> None:
        """Play the next episode with these: one row for all lanes, or a row for each."""
        agent, self.parameters = self.agent, parameters.detach()
        weights, log_std = agent.parts(self.parameters.cpu())
        self._deviations = log_std.exp().numpy()
        self._acting.begin(weights.numpy(), agent.normaliser)

    def act(self, observations: Any, rewards: np.ndarray, running: np.ndarray) -> np.ndarray:
        agent, noise = self.agent, not self.deterministic
        rows = self._acting.outputs(observations, running)
        if agent.is_discrete:
            choices = (rows + noise * self.rng.gumbel(size=rows.shape)).argmax(1)
            return np.asarray(choices + agent.space.start)
        rows = rows + noise * self._deviations * self.rng.standard_normal(rows.shape, np.float32)
        return agent.action_scale.to_env(rows).reshape(len(rows), *agent.space.shape)

    def learn(self, episodes: Experience) -> None:
        self.begin(self.parameters)


class Learning(Sampling):
    """Changes its parameters after each round."""

    needs_steps = True
    critic_weights: Tensor

    def reset(self, num_lanes: int, rng: np.random.Generator) -> None:
        super().reset(num_lanes, rng)
        self.critic_weights = self.agent.critic_weights
        self._round: list[Batch] = []

    @abstractmethod
    def adapt(self, batch: Batch) -> Tensor:
        """The parameters for the round after this one."""

    @one_thread()
    def learn(self, episodes: Experience) -> None:
        parameters = self.parameters
        self._round.append(self.agent.digest(episodes, parameters, self.critic_weights))
        if episodes.ends_round:
            parameters, self._round = self.adapt(joined(self._round)), []
        self.begin(parameters)


class Tracking(Learning):
    """PPO goes on learning, in each lane apart."""

    def __init__(self, agent: ActorCritic, rate: float, epochs: int, clip_range: float) -> None:
        super().__init__(agent)
        self.rate, self.epochs, self.clip_range = rate, epochs, clip_range

    def reset(self, num_lanes: int, rng: np.random.Generator) -> None:
        super().reset(num_lanes, rng)
        self._own = [
            part.detach().repeat(num_lanes, 1).requires_grad_()
            for part in (self.agent.parameters, self.agent.critic_weights)
        ]
        # Adam treats each number apart, so this is one optimiser for each lane.
        self._adam = torch.optim.Adam(self._own, self.rate, eps=1e-5, fused=True)
        self.critic_weights = self._own[1]
        self.begin(self._own[0])

    def adapt(self, batch: Batch) -> Tensor:
        agent, (parameters, critic) = self.agent, self._own
        advantages = standardised(batch.advantages, batch.real)
        for _ in range(self.epochs):
            losses = clipped_loss(agent.log_ratios(parameters, batch), advantages, self.clip_range)
            self._adam.zero_grad()
            average(losses + agent.value_errors(critic, batch), batch.real).sum().backward()
            self._adam.step()
        return parameters


class RL2(Sampling):
    """An LSTM that sees what a trial shows, and keeps its memory from episode to episode."""

    needs_steps = True

    def __init__(self, agent: ActorCritic, observation_space: Space[Any]) -> None:
        super().__init__(agent)
        self.observation_space = observation_space

    def reset(self, num_lanes: int, rng: np.random.Generator) -> None:
        super().reset(num_lanes, rng)
        self._actions: np.ndarray | None = None
        self._opening = np.zeros((num_lanes, flatdim(self.agent.space) + 2))

    def act(self, observations: Any, rewards: np.ndarray, running: np.ndarray) -> np.ndarray:
        added = self._opening
        if self._actions is not None:
            added = feedback(self.agent.space, self._actions, rewards, False)
        seen = np.hstack([flatten_observations(self.observation_space, observations)[0], added])
        self._actions = super().act(seen, rewards, running)
        return self._actions

    def learn(self, episodes: Experience) -> None:
        last = np.arange(self.num_lanes), episodes.lengths - 1
        self._opening = feedback(
            self.agent.space, episodes.actions[last], episodes.rewards[last], True
        )
        self._actions = None


def baselines(agent: ActorCritic, config: Any) -> dict[str, Strategy]:
    """`config` has PPO's settings."""
    tracking = Tracking(agent, config.tracking_rate, config.n_epochs, config.clip_range)
    return {"none": Sampling(agent), "tracking": tracking}
