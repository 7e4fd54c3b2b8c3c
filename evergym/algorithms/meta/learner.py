"""The outer loop: PPO on each episode of a pass, through the adaptation that came before it."""

from collections.abc import Iterator
from contextlib import closing
from typing import Any

import numpy as np
import torch
from gymnasium.spaces import Box
from stable_baselines3.common.running_mean_std import RunningMeanStd
from torch import Tensor

from evergym.algorithms.meta.buffer import Passes
from evergym.algorithms.meta.config import MetaConfig
from evergym.algorithms.meta.gains import Gains
from evergym.algorithms.meta.inner import Adapter, Adapting
from evergym.core.strategy import Experience
from evergym.learning.actor_critic import (
    VARIANCE_FLOOR,
    ActorCritic,
    Batch,
    average,
    clipped_loss,
    discounted,
    inherit_moments,
)
from evergym.learning.devices import arrays, check_device, one_thread, tensors
from evergym.learning.functional import critic_network, first_weights
from evergym.learning.layers import adam_state, restore_adam
from evergym.learning.seeding import seeded
from evergym.policies.action_scale import ActionScale
from evergym.policies.network import Network
from evergym.policies.policy import Policy, check_weights
from evergym.rollout.adaptation import begin_pass, require_drift
from evergym.rollout.rollout import Rollout
from evergym.rollout.strategy_loop import play_episodes

_ADAPTATION_PACE = 10  # step sizes and powers learn this many times as fast as the weights
_FIRST_POWER = 0.5


class MetaLearner:
    def __init__(self, config: MetaConfig, rollout: Rollout, rng: np.random.Generator) -> None:
        self.config, self.rollout, self.rng = config, rollout, rng
        self.drift = require_drift(rollout.traits.drift, "meta-ppo")
        check_device(config.device)
        space: Any = rollout.action_space
        actor = Network(
            rollout.observation_space,
            space,
            config.hidden,
            normalised=True,
            lstm=len(config.hidden) - 1 if config.recurrent else None,
            relu=config.relu,
            clipped=True,
            samples=not isinstance(space, Box),
        )
        critic, gains = critic_network(actor, config.hidden, None), None
        continuous = actor.num_outputs * isinstance(space, Box)
        with one_thread(), seeded(rng):
            log_std = torch.full([continuous], config.log_std_init)
            first = {
                "theta": torch.cat([first_weights(actor, 0.01), log_std]),
                "critic": first_weights(critic, 1),
                "log_steps": torch.full([config.inner_steps], config.step_size).log(),
                "powers": torch.full([continuous], _FIRST_POWER),
            }
            if config.gain_steps:
                bounds = np.array([space.low.ravel(), space.high.ravel()])
                low, high = ActionScale(space).to_learner(bounds)
                gains = Gains(actor.num_inputs, low, high, config.gain_steps)
                gains.to(config.device)
        self.learned = {name: own.to(config.device).requires_grad_() for name, own in first.items()}
        theta, critic_weights, log_steps, powers = self.learned.values()
        self.agent = ActorCritic(
            actor, critic, theta, critic_weights, config.gamma, config.gae_lambda
        )
        self.adapter = Adapter(config, self.agent, log_steps, gains, powers)
        groups: Any = [{"params": [theta, critic_weights]}, {"params": [log_steps, powers]}]
        self.adam = torch.optim.Adam(groups, eps=1e-5, fused=True)
        sizes = {"seen": (actor.num_inputs,), "changes": (actor.num_inputs,), "returns": ()}
        self.moments = {name: RunningMeanStd(shape=size) for name, size in sizes.items()}
        self.has_adapted = False
        self._rescale()

    def start_from(self, policy: Policy) -> None:
        policy = policy.fitted_to(self.agent.actor)
        assert policy.normaliser is not None
        self._set_actor(policy.weights)
        inherit_moments(self.moments["seen"], policy.normaliser)
        self._rescale()

    def _set_actor(self, weights: np.ndarray) -> None:
        """Take weights whose outputs are in the environment's units."""
        agent = self.agent
        weights = agent.action_scale.weights_to_learner(agent.actor, weights)
        agent.parts(agent.parameters.detach())[0].copy_(agent.tensor(weights))

    def _rescale(self) -> None:
        seen, changes, returns = (np.sqrt(m.var + VARIANCE_FLOOR) for m in self.moments.values())
        self.agent.normaliser = np.array([self.moments["seen"].mean, seen], np.float32)
        self.agent.reward_scale, self.agent.change_scale = (
            float(returns),
            np.hypot(changes, self.moments["changes"].mean),
        )

    def _measure(self, episodes: Experience) -> None:
        real = np.arange(episodes.rewards.shape[1]) < episodes.lengths[:, None]
        self.moments["seen"].update(episodes.observations[:, :-1][real])
        self.moments["changes"].update(np.diff(episodes.observations, axis=1)[real])
        self.moments["returns"].update(discounted(episodes.rewards, self.config.gamma)[real])

    def gather(self) -> tuple[Passes, dict[str, Any]]:
        """Consecutive episodes in each lane, adapting between them as a test would."""
        config, drift, rollout = self.config, self.drift, self.rollout
        lanes, count = config.num_envs, min(config.horizon, drift.rounds)
        self.has_adapted = rollout.steps >= config.warm_up
        adapts = (np.arange(lanes) >= int(config.unadapted * lanes)) & self.has_adapted
        strategy, batches, log_gains, outcomes = Adapting(self.adapter, adapts), [], [], []
        sequences = self.rng.permutation(max(lanes, len(drift.sequences))) % len(drift.sequences)
        with closing(rollout.env.simulator(lanes, rollout.threads)) as simulator:
            begin_pass(
                simulator, strategy, sequences[:lanes].tolist(), self.rng, drift.rounds - count
            )
            for _ in range(count):
                log_gains.append(strategy.log_gains)
                for number in range(drift.round):
                    self._measure(episodes := play_episodes(simulator, strategy, number))
                    outcomes.append([episodes.returns, episodes.lengths, episodes.successes])
                batches.append(strategy.history[-1])
        returns, lengths, successes = np.array(outcomes).swapaxes(0, 1)
        rollout.steps += int(lengths.sum())
        metrics = {"mean_return": returns.mean(), "episode_length": lengths.mean()}
        if drift.round > 1:
            metrics["success_rate"] = successes.mean()
        returns = returns.reshape(count, drift.round, lanes).sum(axis=1)
        # An episode shapes the next few φ, and so has a part in how well they do.
        surprises = (returns - returns.mean(axis=1, keepdims=True)) * adapts
        later = np.array([surprises[n + 1 :][: config.history].sum(0) for n in range(count)])
        credits = self.agent.tensor(later * config.credit / self.agent.reward_scale)
        return Passes(batches, log_gains, credits, strategy.mask), metrics

    def losses(self, parameters: Tensor, batch: Batch) -> Tensor:
        """PPO's loss for the actor and for the critic, and half the mean squared log ratio."""
        log_ratios = self.agent.log_ratios(parameters, batch)
        steps = [
            clipped_loss(log_ratios, batch.advantages, self.config.clip_range),
            self.agent.value_errors(self.agent.critic_weights, batch),
            log_ratios.detach().sum(-1).square() / 2,
        ]
        return average(torch.stack(steps).flatten(1), batch.real.flatten())

    def meta_losses(self, passes: Passes, numbers: Tensor, lanes: Tensor) -> Tensor:
        history = passes.history(numbers, lanes, self.config.history)
        phi = self.adapter.adapt(history, passes.log_gains[numbers, lanes])
        return self.losses(phi, passes.episodes(numbers, lanes))

    def _minibatch_losses(self, passes: Passes) -> Iterator[Tensor]:
        for _ in range(self.config.n_epochs):
            if self.has_adapted:
                for chosen in passes.shuffled(self.config.batch_episodes, self.rng):
                    yield self.meta_losses(passes, *chosen)
            else:
                for batch in passes.stretches(self.config.batch_episodes, self.rng):
                    yield self.losses(self.agent.parameters, batch)

    def _update(self, passes: Passes) -> dict[str, Any]:
        config, rows = self.config, []
        rate = config.rate_after(self.rollout.steps)
        for group, pace in zip(self.adam.param_groups, (1, _ADAPTATION_PACE), strict=True):
            group["lr"] = pace * rate
        for losses in self._minibatch_losses(passes):
            self.adam.zero_grad()
            losses.sum().backward()
            for own in self.learned.values():
                torch.nn.utils.clip_grad_norm_(own, config.max_grad_norm)
            self.adam.step()
            rows.append(losses.detach())
        _, value_loss, approx_kl = torch.stack(rows).mean(0).tolist()
        metrics: dict[str, Any] = {"value_loss": value_loss, "approx_kl": approx_kl}
        if self.has_adapted and config.inner_steps:
            sizes = self.adapter.log_steps.exp().tolist()
            metrics["step_sizes"] = {f"step {n}": size for n, size in enumerate(sizes, 1)}
        return metrics

    def _update_gains(self, gains: Gains, passes: Passes) -> dict[str, Any]:
        losses = []
        for numbers, lanes in passes.shuffled(self.config.batch_episodes, self.rng, first=2):
            pair = passes.episodes(numbers - 1, lanes), passes.episodes(numbers, lanes)
            gains.descend(loss := gains.meta_loss(*pair))
            losses.append(loss.item())
        return {"model_loss": np.mean(losses), "gain_power": self.adapter.powers.mean().item()}

    @one_thread()
    def learn(self) -> dict[str, Any]:
        is_scaled = self.moments["returns"].count >= 1  # the first pass only measures
        passes, metrics = self.gather()
        if is_scaled:
            metrics |= self._update(passes)
            if self.adapter.gains:
                metrics |= self._update_gains(self.adapter.gains, passes)
        check_weights(arrays(self.agent.parameters))
        self._rescale()
        return metrics

    def policy(self) -> Policy:
        """θ."""
        weights = arrays(self.agent.parts(self.agent.parameters)[0]).copy()
        weights = self.agent.action_scale.weights_to_env(self.agent.actor, weights)
        return Policy(self.agent.actor, weights, self.agent.normaliser)

    def state(self) -> dict[str, Any]:
        gains = self.adapter.gains
        return {
            "learned": arrays(self.learned),
            "adam": arrays(adam_state(self.adam)),
            "gains": gains and arrays(gains.state_dict()),
            "moments": {name: vars(own) for name, own in self.moments.items()},
            "has_adapted": self.has_adapted,
            "scaled_actions": True,
        }

    def restore(self, state: dict[str, Any]) -> None:
        device, self.has_adapted = self.config.device, state["has_adapted"]
        for name, own in self.learned.items():
            own.detach().copy_(tensors(state["learned"][name], device))
        if "scaled_actions" not in state and not self.agent.action_scale.is_identity:
            # Release 0.1 learned in the environment's units.
            weights, log_std = self.agent.parts(self.agent.parameters.detach())
            self._set_actor(arrays(weights))
            log_std -= self.agent.tensor(self.agent.action_scale.radius).log()
        restore_adam(self.adam, tensors(state["adam"], device))
        if self.adapter.gains:
            self.adapter.gains.load_state_dict(tensors(state["gains"], device))
        for name, moments in self.moments.items():
            vars(moments).update(state["moments"][name])
        self._rescale()
