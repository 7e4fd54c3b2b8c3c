"""The outer loop: PPO on each episode of a pass, through the adaptation that came before it."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from torch import Tensor

from evergym.algorithms.meta.buffer import EpisodeBuffer
from evergym.algorithms.meta.config import MetaConfig
from evergym.algorithms.meta.gains import GainEstimator
from evergym.algorithms.meta.inner import InnerLoop, MetaStrategy
from evergym.algorithms.meta.normalisation import RunningStatistics
from evergym.learning.actor_critic import ActorCritic
from evergym.learning.adam import adam_state, restore_adam
from evergym.learning.batch import Batch, masked_mean
from evergym.learning.devices import check_device, one_thread, to_arrays, to_tensors
from evergym.learning.functional import critic_network, orthogonal_weights
from evergym.learning.losses import clipped_surrogate_loss
from evergym.learning.seeding import seed_globally
from evergym.policies.network import Network
from evergym.policies.policy import Policy, check_weights
from evergym.rollout.adaptation import begin_pass, require_drift
from evergym.rollout.rollout import Rollout
from evergym.rollout.strategy_loop import play_episodes

_INNER_LOOP_RATE_FACTOR = 10  # step sizes and powers learn this many times as fast as the weights
_FIRST_GAIN_POWER = 0.5


class MetaLearner:
    """Trains θ, the critic and the inner loop's step sizes, so that φ earns high returns."""

    def __init__(self, config: MetaConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        self.config = config
        self.rollout = rollout
        self.rng = rng
        self.drift = require_drift(rollout.traits.drift, "meta-ppo")
        self.has_adapted = False
        """Whether the warm-up is over, so that the latest episodes were played with φ."""

        check_device(config.device)
        with one_thread(), seed_globally(rng):
            self.agent = _build_agent(config, rollout)
            self.inner_loop = _build_inner_loop(config, self.agent)
        groups: Any = [
            {"params": [self.agent.parameters, self.agent.critic_weights]},
            {"params": [self.inner_loop.log_step_sizes, self.inner_loop.gain_powers]},
        ]
        self.optimiser = torch.optim.Adam(groups, eps=1e-5, fused=True)
        self.statistics = RunningStatistics(self.agent.actor.num_inputs, config.gamma)
        self.statistics.apply_to(self.agent)

    def named_parameters(self) -> dict[str, Tensor]:
        """Return all that the outer loop trains, under the keys that checkpoints use."""
        return {
            "theta": self.agent.parameters,
            "critic": self.agent.critic_weights,
            "log_steps": self.inner_loop.log_step_sizes,
            "powers": self.inner_loop.gain_powers,
        }

    @one_thread()
    def learn(self) -> dict[str, Any]:
        """Do one iteration: play a pass of the drift in each lane, then train. Return metrics."""
        # The first pass is played with no scales, so it only measures them.
        should_train = self.statistics.has_samples
        buffer, metrics = self.collect_episodes()
        if should_train:
            metrics |= self._update(buffer)
            if self.inner_loop.gain_estimator is not None:
                metrics |= self._update_gain_estimator(self.inner_loop.gain_estimator, buffer)
        check_weights(to_arrays(self.agent.parameters))
        self.statistics.apply_to(self.agent)
        return metrics

    def collect_episodes(self) -> tuple[EpisodeBuffer, dict[str, Any]]:
        """Play consecutive episodes in each lane, adapting between them as a test would.

        Returns:
            The episodes, and their metrics.
        """
        config = self.config
        drift = self.drift
        rollout = self.rollout
        num_lanes = config.num_envs
        num_rounds = min(config.horizon, drift.rounds)
        self.has_adapted = rollout.steps >= config.warm_up
        num_unadapted = int(config.unadapted * num_lanes)
        adapts = (np.arange(num_lanes) >= num_unadapted) & self.has_adapted
        strategy = MetaStrategy(self.inner_loop, adapts)
        sequences = self._draw_sequences()

        batches = []
        log_gains = []
        outcomes = []
        with closing(rollout.env.simulator(num_lanes, rollout.threads)) as simulator:
            latest_first_round = drift.rounds - num_rounds
            begin_pass(simulator, strategy, sequences, self.rng, latest_first_round)
            for _ in range(num_rounds):
                log_gains.append(strategy.log_gains)
                for number_in_round in range(drift.round):
                    episodes = play_episodes(simulator, strategy, number_in_round)
                    self.statistics.update(episodes)
                    outcomes.append([episodes.returns, episodes.lengths, episodes.successes])
                batches.append(strategy.history[-1])

        returns, lengths, successes = np.array(outcomes).swapaxes(0, 1)
        rollout.steps += int(lengths.sum())
        metrics = {"mean_return": returns.mean(), "episode_length": lengths.mean()}
        if drift.round > 1:
            metrics["success_rate"] = successes.mean()
        round_returns = returns.reshape(num_rounds, drift.round, num_lanes).sum(axis=1)
        credits = self._exploration_credits(round_returns, adapts)
        return EpisodeBuffer(batches, log_gains, credits, strategy.adaptation_mask), metrics

    def _draw_sequences(self) -> list[int]:
        """Draw one of the drift's sequences for each lane, as evenly as their numbers allow."""
        num_lanes = self.config.num_envs
        num_sequences = len(self.drift.sequences)
        shuffled = self.rng.permutation(max(num_lanes, num_sequences)) % num_sequences
        sequences: list[int] = shuffled[:num_lanes].tolist()
        return sequences

    def _exploration_credits(self, returns: np.ndarray, adapts: np.ndarray) -> Tensor:
        """Credit each episode with a share of how far the next few beat the other lanes' mean.

        An episode shapes the next few φ, and so has a part in how well they do. The returns and the
        result are indexed by [episode, lane].
        """
        config = self.config
        excess_returns = (returns - returns.mean(axis=1, keepdims=True)) * adapts
        later_returns = np.array(
            [
                excess_returns[episode + 1 : episode + 1 + config.history].sum(0)
                for episode in range(len(returns))
            ]
        )
        return self.agent.to_tensor(later_returns * config.credit / self.agent.reward_scale)

    def meta_losses(self, buffer: EpisodeBuffer, numbers: Tensor, lanes: Tensor) -> Tensor:
        """Adapt θ again as it was before each of these episodes, and return φ's `ppo_losses`."""
        history = buffer.history(numbers, lanes, self.config.history)
        phi = self.inner_loop.adapt(history, buffer.log_gains[numbers, lanes])
        return self.ppo_losses(phi, buffer.episodes(numbers, lanes))

    def ppo_losses(self, parameters: Tensor, batch: Batch) -> Tensor:
        """Return the policy loss, the value loss and the approximate KL divergence, in one tensor.

        The last is only a metric, and has no gradient.
        """
        log_ratios = self.agent.log_ratios(parameters, batch)
        policy_losses = clipped_surrogate_loss(log_ratios, batch.advantages, self.config.clip_range)
        value_losses = self.agent.value_losses(self.agent.critic_weights, batch)
        approx_kls = log_ratios.detach().sum(-1).square() / 2
        by_step = torch.stack([policy_losses, value_losses, approx_kls]).flatten(1)
        return masked_mean(by_step, batch.mask.flatten())

    def _minibatch_losses(self, buffer: EpisodeBuffer) -> Iterator[Tensor]:
        """Yield each minibatch's losses, computed only once the step before it has been taken."""
        size = self.config.batch_episodes
        for _ in range(self.config.n_epochs):
            if self.has_adapted:
                for numbers, lanes in buffer.episode_minibatches(size, self.rng):
                    yield self.meta_losses(buffer, numbers, lanes)
            else:
                for batch in buffer.segment_minibatches(size, self.rng):
                    yield self.ppo_losses(self.agent.parameters, batch)

    def _update(self, buffer: EpisodeBuffer) -> dict[str, Any]:
        """Take the outer loop's gradient steps, and return their metrics."""
        config = self.config
        learning_rate = config.learning_rate_at(self.rollout.steps)
        network_group, inner_loop_group = self.optimiser.param_groups
        network_group["lr"] = learning_rate
        inner_loop_group["lr"] = _INNER_LOOP_RATE_FACTOR * learning_rate

        all_losses = []
        for losses in self._minibatch_losses(buffer):
            self.optimiser.zero_grad()
            losses.sum().backward()
            for parameter in self.named_parameters().values():
                torch.nn.utils.clip_grad_norm_(parameter, config.max_grad_norm)
            self.optimiser.step()
            all_losses.append(losses.detach())

        _, value_loss, approx_kl = torch.stack(all_losses).mean(0).tolist()
        metrics: dict[str, Any] = {"value_loss": value_loss, "approx_kl": approx_kl}
        if self.has_adapted and config.inner_steps:
            sizes = self.inner_loop.log_step_sizes.exp().tolist()
            metrics["step_sizes"] = {f"step {n}": size for n, size in enumerate(sizes, 1)}
        return metrics

    def _update_gain_estimator(
        self, estimator: GainEstimator, buffer: EpisodeBuffer
    ) -> dict[str, Any]:
        """Train the gain estimator on each pair of consecutive episodes, and return metrics."""
        losses = []
        size = self.config.batch_episodes
        for numbers, lanes in buffer.episode_minibatches(size, self.rng, first_number=2):
            previous_episodes = buffer.episodes(numbers - 1, lanes)
            loss = estimator.meta_loss(previous_episodes, buffer.episodes(numbers, lanes))
            estimator.gradient_step(loss)
            losses.append(loss.item())
        gain_power = self.inner_loop.gain_powers.mean().item()
        return {"model_loss": np.mean(losses), "gain_power": gain_power}

    def policy(self) -> Policy:
        """Return a copy of θ, the policy before any adaptation."""
        agent = self.agent
        weights, _ = agent.split_parameters(agent.parameters)
        env_weights = agent.action_scale.weights_to_env(agent.actor, to_arrays(weights).copy())
        return Policy(agent.actor, env_weights, agent.normaliser)

    def start_from(self, policy: Policy) -> None:
        """Take a trained policy's weights as θ, and its normaliser as the observations' moments."""
        policy = policy.fitted_to(self.agent.actor)
        assert policy.normaliser is not None
        self._set_actor_weights(policy.weights)
        self.statistics.observations.inherit(policy.normaliser)
        self.statistics.apply_to(self.agent)

    def _set_actor_weights(self, env_weights: np.ndarray) -> None:
        """Take weights whose outputs are in the environment's units."""
        agent = self.agent
        new_weights = agent.action_scale.weights_to_learner(agent.actor, env_weights)
        weights, _ = agent.split_parameters(agent.parameters.detach())
        weights.copy_(agent.to_tensor(new_weights))

    def state(self) -> dict[str, Any]:
        """Return all that a checkpoint needs."""
        estimator = self.inner_loop.gain_estimator
        return {
            "learned": to_arrays(self.named_parameters()),
            "adam": to_arrays(adam_state(self.optimiser)),
            "gains": None if estimator is None else to_arrays(estimator.state_dict()),
            "moments": self.statistics.state(),
            "has_adapted": self.has_adapted,
            "scaled_actions": True,
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Continue from what `state` gave."""
        device = self.config.device
        agent = self.agent
        self.has_adapted = state["has_adapted"]
        for name, parameter in self.named_parameters().items():
            parameter.detach().copy_(to_tensors(state["learned"][name], device))
        if "scaled_actions" not in state and not agent.action_scale.is_identity:
            # Release 0.1 learned in the environment's units.
            weights, log_std = agent.split_parameters(agent.parameters.detach())
            self._set_actor_weights(to_arrays(weights))
            log_std -= agent.to_tensor(agent.action_scale.radius).log()
        restore_adam(self.optimiser, to_tensors(state["adam"], device))
        if self.inner_loop.gain_estimator is not None:
            self.inner_loop.gain_estimator.load_state_dict(to_tensors(state["gains"], device))
        self.statistics.restore(state["moments"])
        self.statistics.apply_to(agent)


def _build_agent(config: MetaConfig, rollout: Rollout) -> ActorCritic:
    """Create an actor and a feed-forward critic, with weights from torch's global generator."""
    is_continuous = isinstance(rollout.action_space, Box)
    actor = Network(
        rollout.observation_space,
        rollout.action_space,
        config.hidden,
        normalised=True,
        lstm=len(config.hidden) - 1 if config.recurrent else None,
        relu=config.relu,
        clipped=True,
        samples=not is_continuous,
    )
    critic = critic_network(actor, config.hidden, lstm=None)
    log_std = torch.full([actor.num_outputs if is_continuous else 0], config.log_std_init)
    theta = torch.cat([orthogonal_weights(actor, output_gain=0.01), log_std])
    critic_weights = orthogonal_weights(critic, output_gain=1)
    return ActorCritic(
        actor,
        critic,
        parameters=theta.to(config.device).requires_grad_(),
        critic_weights=critic_weights.to(config.device).requires_grad_(),
        gamma=config.gamma,
        gae_lambda=config.gae_lambda,
    )


def _build_inner_loop(config: MetaConfig, agent: ActorCritic) -> InnerLoop:
    """Create the inner loop, with its first step sizes and, if asked for, a gain estimator."""
    gain_estimator = None
    if config.gain_steps:
        space = agent.action_space
        bounds = np.array([space.low.ravel(), space.high.ravel()])
        low, high = agent.action_scale.to_learner(bounds)
        gain_estimator = GainEstimator(agent.actor.num_inputs, low, high, config.gain_steps)
        gain_estimator.to(config.device)
    log_step_sizes = torch.full([config.inner_steps], config.step_size).log()
    num_gains = 0 if agent.is_discrete else agent.actor.num_outputs
    gain_powers = torch.full([num_gains], _FIRST_GAIN_POWER)
    return InnerLoop(
        config,
        agent,
        log_step_sizes=log_step_sizes.to(config.device).requires_grad_(),
        gain_estimator=gain_estimator,
        gain_powers=gain_powers.to(config.device).requires_grad_(),
    )
